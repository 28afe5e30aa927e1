"""The frame clock that all front ends share, and the waveform that it runs on."""

import math
from collections.abc import Iterator

import numpy as np
import soxr
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from aai_jax.errors import InputError
from aai_jax.recording import SAMPLE_RATE

PAPER_FRAME_RATE = SAMPLE_RATE / 863


def frame_count(samples: int, sample_rate: float, frame_rate: float) -> int:
    """How many frames a sound has: one for each time k / frame_rate that falls inside it."""
    if not 1 <= frame_rate <= SAMPLE_RATE:
        raise InputError(f"the frame rate must be between 1 and {SAMPLE_RATE}, not {frame_rate}")
    # Rounding error must not add a frame to a sound that is a whole number of frames long.
    return math.ceil(samples * frame_rate / sample_rate - 1e-6)


def frame_centres(count: int, frame_rate: float) -> Int[np.ndarray, " frames"]:
    """The sample at the middle of each frame, each rounded on its own so that none drifts."""
    return np.rint(np.arange(count) * SAMPLE_RATE / frame_rate).astype(np.int64)


def check_format(shape: tuple[int, ...], dtype: np.dtype, sample_rate: float) -> None:
    """Refuses what is not a mono floating-point waveform."""
    if not shape:
        raise InputError("give the sound as an array of samples, and then its sample rate")
    if len(shape) != 1:
        raise InputError(f"sound must be mono, [samples], not {list(shape)}: average its channels")
    if dtype.kind in "iub":
        raise InputError(f"sound must be floats in -1..1, not {dtype}: divide by its full scale")
    if not 1000 <= sample_rate < math.inf:
        raise InputError(f"the sample rate must be in Hz, such as 16000, not {sample_rate}")


def as_waveform(audio: ArrayLike, sample_rate: float) -> Float[np.ndarray, " samples"]:
    """Checks a caller's sound, and gives it as float32, or as float64 if it came so."""
    audio = np.asarray(audio)
    check_format(audio.shape, audio.dtype, sample_rate)
    if not np.isfinite([audio.min(initial=0), audio.max(initial=0)]).all():
        raise InputError("the sound holds NaN or infinite samples: replace them with zeros")
    return audio if audio.dtype == np.float64 else audio.astype(np.float32, copy=False)


def resample(
    audio: Float[np.ndarray, " samples"], sample_rate: float, new_rate: float = SAMPLE_RATE
) -> Float[np.ndarray, " resampled"]:
    """The same sound at `new_rate`, with no delay."""
    return audio if sample_rate == new_rate else soxr.resample(audio, sample_rate, new_rate)


def excerpt(audio: Float[np.ndarray, " samples"], start: int, stop: int) -> Float[np.ndarray, " n"]:
    """`audio[start:stop]`, with silence before the sound's start and after its end."""
    piece = np.zeros(stop - start, audio.dtype)
    inside = audio[max(start, 0) : max(stop, 0)]
    piece[max(-start, 0) :][: len(inside)] = inside
    return piece


def frame_blocks(
    audio: Float[np.ndarray, " samples"], centres: Int[np.ndarray, " frames"], width: int, size: int
) -> Iterator[Float[np.ndarray, "block width"]]:
    """The frames around `centres`, `size` at a time, so that memory does not grow with length."""
    for first in range(0, len(centres), size):
        starts = centres[first : first + size] - width // 2
        piece = excerpt(audio, starts[0], starts[-1] + width)
        yield np.lib.stride_tricks.sliding_window_view(piece, width)[starts - starts[0]]
