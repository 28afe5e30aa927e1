"""The network that we recommend: dilated convolutions over time, heard on both sides."""

import math

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from aai_jax.inversion.networks.layers import Dense

Features = Float[Array, "batch heard features"]


class Inverter(nn.Module):
    """The mean of a few small networks, which learn side by side, each from its own errors."""

    output_shape: tuple[int, ...]
    frame_rate: float
    context_seconds: float = 0.7  # On each side.
    width: int = 192
    depth: int = 8
    dropout: float = 0.07
    members: int = 3
    matmul_dtype: str = "auto"

    @property
    def dilations(self) -> tuple[int, ...]:
        """1, 1, 2, 4, 1, 2, 4, 1, ..., stretched to fill the context."""
        shares = [1] + [2 ** (block % 3) for block in range(self.depth - 1)]
        frames = self.context_seconds * self.frame_rate
        return tuple(max(1, round(frames * share / sum(shares))) for share in shares)

    @property
    def context(self) -> tuple[int, int]:
        return sum(self.dilations), sum(self.dilations)

    @nn.compact
    def __call__(self, x: Features) -> Float[Array, "..."]:
        """`[batch, time, *output]`, and in training `[members, batch, time, *output]`."""
        stack = ResidualStack(
            math.prod(self.output_shape),
            self.width,
            self.dilations,
            self.dropout,
            self.matmul_dtype,
        )
        _, each = nn.scan(  # A loop that is compiled once, with new weights for each member.
            lambda member, _: (None, member(x)),
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
            length=self.members,
        )(stack, None)
        each = each.reshape(*each.shape[:-1], *self.output_shape)
        return each if self.has_rng("dropout") else each.mean(axis=0)


class ResidualStack(nn.Module):
    """A residual three-tap convolution for each dilation, without padding.

    Dropout removes a channel for a whole clip, or a frame in all channels: neighbouring frames
    are so alike that dropping single values would hide nothing.
    """

    outputs: int
    width: int
    dilations: tuple[int, ...]
    dropout: float
    matmul_dtype: str

    @nn.compact
    def __call__(self, x: Features) -> Float[Array, "batch time outputs"]:
        resting = not self.has_rng("dropout")
        drop_channels = nn.Dropout(self.dropout, broadcast_dims=(1,), deterministic=resting)
        drop_frames = nn.Dropout(self.dropout / 2, broadcast_dims=(2,), deterministic=resting)
        x = drop_frames(Dense(self.width, self.matmul_dtype)(x))
        for step in self.dilations:
            y = drop_channels(nn.relu(nn.LayerNorm()(x)))
            taps = jnp.concatenate([y[:, : -2 * step], y[:, step:-step], y[:, 2 * step :]], -1)
            x = x[:, step:-step] + Dense(self.width, self.matmul_dtype)(taps)
        x = drop_channels(nn.relu(nn.LayerNorm()(x)))
        # Starting from zero, the first prediction is the mean frame.
        return Dense(self.outputs, self.matmul_dtype, nn.initializers.zeros)(x)
