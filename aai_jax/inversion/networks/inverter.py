"""The network that we recommend: dilated convolutions over time, heard on both sides."""

import math

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from aai_jax.inversion.networks.layers import Dense


class Inverter(nn.Module):
    """Residual blocks whose reach doubles, up to `context_seconds` on each side in all.

    Dropout removes a channel for a whole clip, or a frame in all channels: neighbouring frames
    are so alike that dropping single values would hide nothing.
    """

    output_shape: tuple[int, ...]
    frame_rate: float
    context_seconds: float = 0.35
    width: int = 128
    depth: int = 4
    dropout: float = 0.25
    matmul_dtype: str = "auto"

    @property
    def dilations(self) -> list[int]:
        """1, 2, 4, ... and 1 again to smooth the result, scaled to the context."""
        shares = [2**block for block in range(self.depth - 1)] + [1]
        frames = self.context_seconds * self.frame_rate
        return [max(1, round(frames * share / sum(shares))) for share in shares]

    @property
    def context(self) -> tuple[int, int]:
        return sum(self.dilations), sum(self.dilations)

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch heard features"]
    ) -> Float[Array, "batch time *output"]:
        def drop(x: Array, whole: int) -> Array:
            return nn.Dropout(self.dropout, (whole,), not self.has_rng("dropout"))(x)

        x = drop(Dense(self.width, self.matmul_dtype)(x), whole=2)
        for step in self.dilations:
            y = drop(nn.relu(nn.LayerNorm()(x)), whole=1)
            taps = jnp.concatenate([y[:, : -2 * step], y[:, step:-step], y[:, 2 * step :]], -1)
            x = x[:, step:-step] + Dense(self.width, self.matmul_dtype)(taps)
        x = drop(nn.relu(nn.LayerNorm()(x)), whole=1)
        # Starting from zero, the first prediction is the mean frame.
        x = Dense(math.prod(self.output_shape), "float32", nn.initializers.zeros)(x)
        return x.reshape(*x.shape[:2], *self.output_shape)
