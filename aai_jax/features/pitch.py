"""Fundamental frequency, through SPTK."""

import functools
import importlib
import sys
import types

import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from aai_jax.data import waveforms
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.features import clock

_FINE_HOP = 100  # 5 ms
_PIECE = 20 * SAMPLE_RATE  # Long sound is analysed in pieces, to bound memory.
_MARGIN = SAMPLE_RATE // 2  # Longer than SWIPE's longest window.


def f0(
    audio: ArrayLike,
    sample_rate: float,
    frame_rate: float = clock.PAPER_FRAME_RATE,
    *,
    lowest_hz: float = 60,
    highest_hz: float = 500,
) -> Float[np.ndarray, " frames"]:
    """Each frame's F0 in Hz by SPTK's SWIPE', and 0 where it is unvoiced."""
    pysptk = import_pysptk()
    audio = waveforms.as_waveform(audio, sample_rate)
    count = clock.frame_count(len(audio), sample_rate, frame_rate)
    centres = clock.frame_centres(count, frame_rate)
    audio = waveforms.resample(audio, sample_rate)
    # SPTK steps by whole samples. Where our clock does not, the nearest of many steps stands in.
    steps = np.unique(np.diff(centres))
    hop = int(steps[0]) if len(steps) == 1 else _FINE_HOP
    margin = _MARGIN + -_MARGIN % hop
    pitch = np.zeros(count, np.float32)
    frames_per_piece = clock.frame_count(_PIECE, SAMPLE_RATE, frame_rate)
    for first in range(0, count, frames_per_piece):
        frames = slice(first, first + frames_per_piece)
        start, stop = centres[first] - margin, centres[frames][-1] + margin
        sound = clock.excerpt(audio, start, stop).astype(np.float64) * 32768
        track = pysptk.swipe(sound, SAMPLE_RATE, hop, min=lowest_hz, max=highest_hz)
        pitch[frames] = track[np.rint((centres[frames] - start) / hop).astype(int)]
    return pitch


@functools.cache
def import_pysptk() -> types.ModuleType:
    """Imports pysptk, whatever the version of setuptools.

    pysptk imports `pkg_resources`, which setuptools first deprecated and then removed, only to
    find an example file. An empty module stands in for the length of the import.
    """
    stand_in = types.ModuleType("pkg_resources")
    sys.modules.setdefault("pkg_resources", stand_in)
    try:
        return importlib.import_module("pysptk")
    finally:
        if sys.modules["pkg_resources"] is stand_in:
            del sys.modules["pkg_resources"]
