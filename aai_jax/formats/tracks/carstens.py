"""Carstens' `.pos` files, which hold positions in mm and number their sensors from 1."""

import re

import numpy as np

from aai_jax.errors import InputError
from aai_jax.formats.listing import File
from aai_jax.formats.tracks.content import Tracks, axes_of

_VALUES = 7  # Of a sensor: x, y, z, two angles, the error of the fit, and a spare.
_AG500 = 0, 12, 200.0  # It writes no header, and always has these sensors and this rate.


def read_carstens(file: File) -> Tracks:
    data = file.read()
    start, sensors, rate = _header(file, data) if data.startswith(b"AG50") else _AG500
    frames, rest = divmod(len(data) - start, 4 * _VALUES * sensors)
    if rest or frames < 1:
        raise InputError(
            f"{file.path} is truncated or damaged: it does not hold whole frames of "
            f"{sensors} sensors"
        )
    rows = np.frombuffer(data, "<f4", offset=start).reshape(frames, sensors, _VALUES)
    positions = rows[..., :3].copy()
    positions[(positions == 0).all(axis=-1)] = np.nan  # What a socket without a sensor gives.
    channels = axes_of([str(number) for number in range(1, sensors + 1)], "xyz", "mm")
    return Tracks(positions.reshape(frames, -1), channels, rate=rate)


def _header(file: File, data: bytes) -> tuple[int, int, float]:
    """An AG501 header's own length, the number of sensors, and the rate."""
    length = re.match(rb"AG50\w+\s+(\d+)", data)
    header = data[: int(length[1])] if length else b""
    sensors = re.search(rb"NumberOfChannels=([1-9]\d*)", header)
    rate = re.search(rb"SamplingFrequencyHz=(\d+\.?\d*)", header)
    if not (length and sensors and rate):
        raise InputError(f"{file.path} has a damaged header, without its sensors or its rate")
    return int(length[1]), int(sensors[1]), float(rate[1])
