"""The phantom's true tracks, as if sensors were glued to it."""

import numpy as np
from jaxtyping import Float32

from aai_jax.data.recording import Channel, Recording
from aai_jax.phantom import anatomy, tract
from aai_jax.phantom.people import person
from aai_jax.phantom.speaker import rehearse, say

SENSOR_RATE = 100.0
_SENSORS = ("UL", "LL", "JAW", "TT", "TB", "TD")
_NAMES = [f"{sensor}_{axis}" for sensor in _SENSORS for axis in "xy"]
CHANNELS = tuple(Channel(name, "mm") for name in [*_NAMES, "lip_aperture", "velum_opening"])


def tracks(index: int, seconds: float, seed: int = 0, speaker: str | int = "") -> Recording:
    """The sound and phones of that `recording`, with tracks in place of its frames."""
    who = person(speaker)
    audio, phones, _, _ = say(index, seconds, seed, who)
    return Recording(
        name=f"{who.name}_{index:03d}",
        audio=audio,
        frames=positions(index, seconds, seed, speaker),
        frame_rate=SENSOR_RATE,
        phones=phones,
        speaker="" if speaker == "" else who.name,
        channels=CHANNELS,
    )


def positions(
    index: int, seconds: float, seed: int = 0, speaker: str | int = ""
) -> Float32[np.ndarray, "time channels"]:
    """The `CHANNELS` alone. From the middle of the tongue, x is forwards and y is up."""
    who = person(speaker)
    _, gestures, _ = rehearse(index, seconds, seed, who)
    times = np.arange(round(seconds * SENSOR_RATE)) / SENSOR_RATE
    mm = {
        name: (tract.CENTRE - who.reshape(pixels)) * tract.MM_PER_PIXEL
        for name, pixels in anatomy.flesh_points(gestures.at(times)).items()
    }
    # Soft tissues overlap as they press together.
    lip_aperture = np.maximum(mm["UL"][:, 1] - mm["LL"][:, 1], 0)
    velum_opening = np.maximum(mm["velum"][:, 0] - mm["rear wall"][:, 0], 0)
    columns = [*(mm[sensor] for sensor in _SENSORS), lip_aperture, velum_opening]
    return np.column_stack(columns).astype(np.float32)
