"""What every reader of tracks returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aai_jax.data.recording import Channel, Phone


class Tracks(NamedTuple):
    """One file's tracks. They have `times` or, if the file only states a rate, a `rate`."""

    values: np.ndarray  # [rows, channels], with NaN in gaps.
    channels: Sequence[Channel]
    times: np.ndarray | None = None  # Seconds on the sound's clock, [rows].
    rate: float = 0.0
    unused: Sequence[str] = ()  # What else the file holds, for the log.
    audio: np.ndarray | None = None  # The sound inside the file, at SAMPLE_RATE.
    phones: tuple[Phone, ...] = ()
    follows_video: bool = False  # Whether time 0 is a video's first frame, which may come late.


def axes_of(sensors: Sequence[str], axes: str, unit: str = "") -> list[Channel]:
    """`TT_x`, `TT_y` and so on, for one sensor after another."""
    return [Channel(f"{sensor}_{axis}", unit) for sensor in sensors for axis in axes]
