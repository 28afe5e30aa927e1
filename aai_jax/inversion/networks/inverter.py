"""The network that we recommend: dilated convolutions over time, with context on both sides."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from aai_jax.inversion.networks.layers import Dense
from aai_jax.metrics.inputs import AnyArray
from aai_jax.training.numbers import Number, is_on
from aai_jax.training.sharding import members_in_turn

Features = Float[AnyArray, "batch window features"]


class Inverter(nn.Module):
    """The mean of a few small networks, which learn side by side, each from its own errors."""

    output_shape: tuple[int, ...]
    frame_rate: float
    context_seconds: float = 0.7  # On each side.
    width: int = 192
    depth: int = 8
    noise: Number = 0.0  # Added to the standardised features in training.
    members: int = 3
    matmul_dtype: str = "auto"
    traceable: ClassVar = ("noise",)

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
            self.noise,
            self.matmul_dtype,
        )
        own: dict[str, Any] = {
            "variable_axes": {"params": 0},
            "split_rngs": {"params": True, "dropout": True},
        }
        if members_in_turn():
            in_turn = nn.scan(lambda member, _: (None, member(x)), length=self.members, **own)
            _, each = in_turn(stack, None)
        else:
            each = nn.vmap(lambda member: member(x), in_axes=(), axis_size=self.members, **own)(
                stack
            )
        each = each.reshape(*each.shape[:-1], *self.output_shape)
        return each if self.has_rng("dropout") else each.mean(axis=0)


class ResidualStack(nn.Module):
    """A residual three-tap convolution for each dilation, without padding."""

    outputs: int
    width: int
    dilations: tuple[int, ...]
    noise: Number
    matmul_dtype: str

    @nn.compact
    def __call__(self, x: Features) -> Float[Array, "batch time outputs"]:
        if is_on(self.noise) and self.has_rng("dropout"):
            x += self.noise * jax.random.normal(self.make_rng("dropout"), x.shape)
        x = Dense(self.width, self.matmul_dtype)(x)
        for step in self.dilations:
            y = nn.gelu(nn.LayerNorm()(x))
            taps = jnp.concatenate([y[:, : -2 * step], y[:, step:-step], y[:, 2 * step :]], -1)
            x = x[:, step:-step] + Dense(self.width, self.matmul_dtype)(taps)
        x = nn.gelu(nn.LayerNorm()(x))
        # Starting from zero, the first prediction is the mean frame.
        return Dense(self.outputs, self.matmul_dtype, nn.initializers.zeros)(x)
