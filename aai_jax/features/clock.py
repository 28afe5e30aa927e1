"""The frame clock that all front ends share."""

import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int, Real

from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError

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


def fit_length(
    rows: Float[np.ndarray, "given features"], frames: int
) -> Float[np.ndarray, "frames features"]:
    """Cuts the rows, or repeats the last. Sound and picture can round to lengths a frame apart."""
    return np.pad(rows[:frames], ((0, max(0, frames - len(rows))), (0, 0)), mode="edge")


def retime(
    rows: Real[np.ndarray, "given *columns"], rate: float, new_rate: float, count: int
) -> Real[np.ndarray, "count *columns"]:
    """The rows at the times k / new_rate. Where those are fewer, each averages its neighbours.

    A value is NaN where most of what it would average is NaN.
    """
    if rate == new_rate:
        return rows[:count]
    stride = rate / new_rate
    positions, radius = np.minimum(np.arange(count) * stride, len(rows) - 1), max(stride, 1)
    near = positions.astype(int)[:, None] + np.arange(-int(radius), int(radius) + 2)
    weights = np.maximum(1 - abs(near - positions[:, None]) / radius, 0).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)

    def averaged(values: np.ndarray) -> np.ndarray:
        return np.einsum("tn,tn...->t...", weights, values.take(near, axis=0, mode="clip"))

    if (known := np.isfinite(rows)).all():
        return averaged(rows)
    share = averaged(known)
    return averaged(np.where(known, rows, 0)) / np.where(share >= 0.5, share, np.nan)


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
