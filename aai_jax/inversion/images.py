"""Frames on the paper's 0..1 scale."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Array, Float, UInt8

from aai_jax import metrics
from aai_jax.data.spool import streamed

Video = UInt8[np.ndarray, "_time _height _width"]
Images = Float[np.ndarray, "_time _height _width"]

_BLOCK_PIXELS = 2**21  # 8 MB of floats, which stay in a CPU's cache.


def scale_frames(
    frames: UInt8[Array | np.ndarray, "*batch height width"],
) -> Float[Array | np.ndarray, "*batch height width"]:
    """Stretches each frame to 0..1 on its own. A blank frame becomes black."""
    low = frames.min(axis=(-2, -1), keepdims=True)
    span = frames.max(axis=(-2, -1), keepdims=True) - low
    return (frames - low).astype(np.float32) / span.clip(min=1).astype(np.float32)


def scaled_blocks(frames: Video) -> Iterator[Images]:
    """`scale_frames`, a few megabytes at a time."""
    size = max(1, _BLOCK_PIXELS // math.prod(frames.shape[1:]))
    for first in range(0, len(frames), size):
        yield np.asarray(scale_frames(frames[first : first + size]))


def mean_frame(videos: Iterable[Video]) -> Float[np.ndarray, "height width"]:
    total, count = np.zeros(()), 0
    for video in streamed(videos):
        for block in scaled_blocks(video):
            total, count = total + block.sum(axis=0).astype(np.float64), count + len(block)
    return np.asarray(total / count, np.float32)


def cw_ssim_levels(image_shape: tuple[int, ...]) -> int:
    """Four, or fewer where the coarsest band would not hold CW-SSIM's 7x7 window."""
    return min(4, metrics.max_levels(image_shape))
