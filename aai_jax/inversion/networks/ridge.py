"""The baseline to beat: ridge regression on a window of features, solved in closed form."""

import math

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int, PyTree

from aai_jax.errors import InputError
from aai_jax.inversion import regression
from aai_jax.inversion.clips import Clips
from aai_jax.metrics.inputs import AnyArray
from aai_jax.training.loop import Data

_TAP_SECONDS = 0.05  # About the shortest phone.
_CLIPS_AT_A_TIME = 32  # So that the taps of a long corpus need not fit in memory.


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
    def taps(
        self, x: Float[AnyArray, "batch window features"]
    ) -> Float[Array, "batch time inputs"]:
        window = len(self.smoothing)
        windows = x[:, np.arange(x.shape[1] - window + 1)[:, None] + np.arange(window)]
        taps = jnp.einsum("btwf,wk->btkf", windows, self.smoothing)
        return taps.reshape(*taps.shape[:2], -1)

    @nn.compact
    def __call__(
        self, x: Float[AnyArray, "batch window features"]
    ) -> Float[Array, "batch time *output"]:
        y = nn.Dense(math.prod(self.output_shape), use_bias=False, name="map")(self.taps(x))
        return y.reshape(*y.shape[:2], *self.output_shape)

    @nn.nowrap
    def solve(self, data: Data) -> PyTree:
        """The parameters, at the penalty that does best on the validation split and any folds."""
        if len(self.output_shape) != 1:
            raise InputError("ridge predicts an image basis, so components must be above 0")
        train, valid = data.train.arrays, data.valid.arrays
        folds = np.ones((1, len(train.start)), bool) if data.held_out is None else data.held_out

        def solve_for(columns: Int[np.ndarray, " columns"]) -> np.ndarray:
            parts = [self._moments(train, np.flatnonzero(fold), columns) for fold in folds]
            held_out = self._moments(valid, np.arange(len(valid.start)), columns)
            return regression.solve(parts, held_out)

        targets = [each.encoded["coefficients"] for each in (train, valid)]
        return {"map": {"kernel": regression.around_gaps(targets, solve_for)}}

    @nn.nowrap
    def _moments(
        self, clips: Clips, chosen: Int[np.ndarray, " clips"], columns: Int[np.ndarray, " columns"]
    ) -> regression.Moments:
        total = np.zeros(())
        for first in range(0, len(chosen), _CLIPS_AT_A_TIME):
            some = jnp.asarray(chosen[first : first + _CLIPS_AT_A_TIME])
            inside = np.asarray(clips.mask(some))
            x = np.asarray(self.taps(clips.gather(clips.features, some, self.context)))[inside]
            y = np.asarray(clips.gather(clips.encoded["coefficients"], some))[inside]
            total = total + regression.moments(x, y[:, columns])
        return total
