"""The targets: frames on the paper's 0..1 scale, and a low-rank basis for them."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, UInt8

from aai_jax.inversion.subspace import principal_axes, sample

Pixels = UInt8[np.ndarray, "time height width"]

_BLOCK_PIXELS = 2**21


def scale_frames(
    frames: UInt8[Array | np.ndarray, "*batch height width"],
) -> Float[Array | np.ndarray, "*batch height width"]:
    """Stretches each frame to 0..1 on its own. A blank frame becomes black."""
    low = frames.min(axis=(-2, -1), keepdims=True)
    span = frames.max(axis=(-2, -1), keepdims=True) - low
    return (frames - low).astype(np.float32) / span.clip(min=1).astype(np.float32)


def scaled_blocks(frames: Pixels) -> Iterator[Float[np.ndarray, "block height width"]]:
    """`scale_frames`, a few megabytes at a time."""
    size = max(1, _BLOCK_PIXELS // math.prod(frames.shape[1:]))
    for first in range(0, len(frames), size):
        yield np.asarray(scale_frames(frames[first : first + size]))


def mean_frame(videos: Iterable[Pixels]) -> Float[np.ndarray, "height width"]:
    sums = [(block.sum(axis=0), len(block)) for video in videos for block in scaled_blocks(video)]
    totals, counts = zip(*sums, strict=True)
    return np.asarray(np.sum(totals, axis=0, dtype=np.float64) / sum(counts), np.float32)


class Basis(NamedTuple):
    """Principal components of the training frames, sharing one scale.

    With one scale, squared error in the coefficients is squared error in the pixels.
    """

    mean: Float[np.ndarray, "height width"]
    components: Float[np.ndarray, "components height width"]  # Orthonormal.
    scale: Float[np.ndarray, ""]  # Gives the coefficients a mean square of 1.

    @classmethod
    def fit(cls, videos: list[Pixels], count: int) -> "Basis":
        mean = mean_frame(videos)
        centred = np.asarray(scale_frames(sample(videos))) - mean
        axes, scale = principal_axes(centred.reshape(len(centred), -1), count)
        return cls(mean, axes.reshape(count, *mean.shape), np.array(scale, np.float32))

    def encode(
        self, video: Pixels
    ) -> tuple[Float[np.ndarray, "time components"], Float[np.ndarray, " time"]]:
        """Each frame's coefficients, and the mean squared error that no coefficients can remove."""
        flat = self.components.reshape(len(self.components), -1)
        coefficients, residuals = [], []
        for block in scaled_blocks(video):
            centred = (block - self.mean).reshape(len(block), -1)
            projected = centred @ flat.T
            coefficients.append(projected / self.scale)
            residuals.append(np.vecdot(centred, centred) - np.vecdot(projected, projected))
        return np.concatenate(coefficients), np.concatenate(residuals) / self.mean.size

    def decode(
        self, coefficients: Float[Array, "*batch components"]
    ) -> Float[Array, "*batch height width"]:
        flat = (coefficients * self.scale) @ self.components.reshape(len(self.components), -1)
        return self.mean + flat.reshape(*flat.shape[:-1], *self.mean.shape)
