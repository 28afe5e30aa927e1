"""Shrinking and moving frames."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
from jaxtyping import Float, Shaped

from aai_jax.inversion.audit.findings import HeadMove
from aai_jax.inversion.images import Video

_BLOCK = 64  # Frames at a time.


def shrinkage(frames: Video, side: int) -> int:
    """The whole factor that brings frames nearest to `side` pixels across."""
    return max(1, min(round(max(frames.shape[1:]) / side), *frames.shape[1:]))


def shrink(frames: Shaped[np.ndarray, "time height width"], factor: int) -> np.ndarray:
    """The means of `factor` x `factor` pixels, as float32."""
    height, width = (side - side % factor for side in frames.shape[1:])
    rows = frames[:, :height:factor].astype(np.float32)
    for row in range(1, factor):
        rows += frames[:, row:height:factor]
    pixels = rows[:, :, :width:factor]
    for column in range(1, factor):
        pixels = pixels + rows[:, :, column:width:factor]
    return pixels / factor**2


def moved_grid(shape: Sequence[int], pose: Sequence[float]) -> Float[np.ndarray, "2 height width"]:
    """The row and column at which each pixel lands under `pose`: right, down and degrees."""
    right, down, degrees = pose
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    middle_y, middle_x = (np.array(shape) - 1) / 2
    y, x = np.arange(shape[0])[:, None] - middle_y, np.arange(shape[1]) - middle_x
    return np.array([middle_y + down + sin * x + cos * y, middle_x + right + cos * x - sin * y])


def hold_still(frames: Video, frame_rate: float, moves: Sequence[HeadMove]) -> Video:
    """A copy of the frames with each move undone; the frames themselves if there is none."""
    still = frames.copy() if moves else frames
    for move in moves:
        sampler = _bicubic(moved_grid(frames.shape[1:], (move.right, move.down, move.degrees)))
        stretch = still[round(move.start * frame_rate) : round(move.end * frame_rate)]
        for first in range(0, len(stretch), _BLOCK):
            block = stretch[first : first + _BLOCK]
            values = sampler @ np.ascontiguousarray(block.reshape(len(block), -1).T, np.float32)
            block[:] = (values + 0.5).clip(0, 255).astype(np.uint8).T.reshape(block.shape)
    return still


def _bicubic(grid: Float[np.ndarray, "2 height width"]) -> scipy.sparse.csr_array:
    """Keys' interpolation as a matrix, made once for all the frames that share a pose."""
    _, height, width = grid.shape
    points = grid.reshape(2, -1, 1)
    taps = np.floor(points).astype(int) + np.arange(-1, 3)
    d = abs(points - taps)
    along_y, along_x = np.where(d < 1, (1.5 * d - 2.5) * d**2 + 1, (2 - d) ** 2 * (1 - d) / 2)
    sources = taps[0].clip(0, height - 1)[:, :, None] * width + taps[1].clip(0, width - 1)[:, None]
    weights = (along_y[:, :, None] * along_x[:, None]).astype(np.float32)
    starts = np.arange(0, weights.size + 1, 16)
    return scipy.sparse.csr_array((weights.ravel(), sources.ravel(), starts), (height * width,) * 2)
