"""The baseline to beat: ridge regression on a window of features, solved in closed form."""

import math
from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, PyTree

from aai_jax.errors import InputError
from aai_jax.inversion.clips import Clips

_TAP_SECONDS = 0.05
_PENALTIES = np.logspace(-6, 0, 13)  # As shares of the inputs' total variance.
_CLIPS_AT_A_TIME = 32


class Ridge(nn.Module):
    """A linear map from smoothed features, tapped every 50 ms on both sides."""

    output_shape: tuple[int, ...]
    frame_rate: float
    context_seconds: float = 0.2

    @property
    def smoothing(self) -> Float[np.ndarray, "window taps"]:
        """A triangle around each tap. The far ones count for less, so they are penalised more."""
        step = max(1, round(_TAP_SECONDS * self.frame_rate))
        reach = round(self.context_seconds * self.frame_rate / step) * step
        taps, times = np.arange(-reach, reach + 1, step), np.arange(1 - reach - step, reach + step)
        triangles = np.maximum(step - np.abs(times[:, None] - taps), 0) / step**2
        return (triangles * np.exp(-np.abs(taps) / max(reach, 1))).astype(np.float32)

    @property
    def context(self) -> tuple[int, int]:
        return len(self.smoothing) // 2, len(self.smoothing) // 2

    @nn.nowrap
    def taps(self, x: Float[Array, "batch heard features"]) -> Float[Array, "batch time inputs"]:
        window = len(self.smoothing)
        windows = x[:, np.arange(x.shape[1] - window + 1)[:, None] + np.arange(window)]
        taps = jnp.einsum("btwf,wk->btkf", windows, self.smoothing)
        return taps.reshape(*taps.shape[:2], -1)

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch heard features"]
    ) -> Float[Array, "batch time *output"]:
        y = nn.Dense(math.prod(self.output_shape), use_bias=False, name="map")(self.taps(x))
        return y.reshape(*y.shape[:2], *self.output_shape)

    @nn.nowrap
    def solve(self, train: Clips, valid: Clips) -> PyTree:
        """The parameters, at the penalty that does best on the validation split."""
        gram, cross = self._moments(train)
        valid_gram, valid_cross = self._moments(valid)
        variances, axes = np.linalg.eigh(gram)
        kernels = [
            axes @ (axes.T @ cross / (variances + penalty * variances.sum())[:, None])
            for penalty in _PENALTIES
        ]
        best = min(kernels, key=lambda it: np.vdot(it, valid_gram @ it - 2 * valid_cross))
        return {"map": {"kernel": best.astype(np.float32)}}

    @nn.nowrap
    def _moments(self, clips: Clips) -> tuple[np.ndarray, np.ndarray]:
        """X'X and X'Y, summed a few clips at a time."""
        gram = cross = np.float64(0)
        for x, y in self._rows(clips):
            gram, cross = gram + x.T @ x, cross + x.T @ y
        return np.asarray(gram), np.asarray(cross)

    @nn.nowrap
    def _rows(self, clips: Clips) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if clips.coefficients is None:
            raise InputError("ridge predicts an image basis, so components must be above 0")
        for first in range(0, len(clips.start), _CLIPS_AT_A_TIME):
            chosen = jnp.arange(first, min(first + _CLIPS_AT_A_TIME, len(clips.start)))
            inside = np.asarray(clips.mask(chosen))
            x = self.taps(clips.gather(clips.features, chosen, self.context))
            yield (
                np.asarray(x)[inside],
                np.asarray(clips.gather(clips.coefficients, chosen))[inside],
            )
