"""The encoders' layers, as matrix products whose operands are `dtype` and whose sums are float32.

On a CPU, bfloat16 operands double a product's speed, and XLA's convolutions are slower than both.
"""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from aai_jax.devices import has_bfloat16

_TAPS_AT_ONCE = 16  # In one product. All 128 at once would copy the input 128 times.

gelu = functools.partial(jax.nn.gelu, approximate=False)


def parameter(
    module: nn.Module, name: str, shape: tuple[int, ...], dtype: Any = "float32"
) -> Array:
    """A parameter that a checkpoint will fill."""
    return module.param(name, lambda _: jnp.zeros(shape, dtype))


def product(subscripts: str, left: Array, right: Array, dtype: Any) -> Array:
    """An einsum of operands rounded to `dtype`."""
    left, right = left.astype(dtype), right.astype(dtype)
    if not has_bfloat16(jax.local_devices()[0]):  # The same products, at 1.5 times the rate.
        left, right = left.astype(jnp.float32), right.astype(jnp.float32)
    return jnp.einsum(
        subscripts,
        left,
        right,
        precision=jax.lax.Precision.HIGHEST if dtype == jnp.float32 else None,
        preferred_element_type=jnp.float32,
    )


def windows(x: Float[Array, "*batch time channels"], size: int, stride: int) -> Array:
    """Each run of `size` steps as one row: `[..., runs, size * channels]`."""
    last = x.shape[-2] - size + 1
    return jnp.concatenate([x[..., tap : tap + last : stride, :] for tap in range(size)], axis=-1)


class Dense(nn.Module):
    features: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch features"]:
        weight = parameter(self, "weight", (self.features, x.shape[-1]), self.dtype)
        bias = parameter(self, "bias", (self.features,))
        return product("...i,oi->...o", x, weight, self.dtype) + bias


class Norm(nn.Module):
    """Layer norm; or, given the `variance` of an `x` that is already centred, any other norm."""

    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: Float[Array, "time width"], variance: Array | None = None) -> Array:
        if variance is None:
            x -= x.mean(axis=-1, keepdims=True)
            variance = jnp.mean(x**2, axis=-1, keepdims=True)
        weight, bias = (parameter(self, name, x.shape[-1:]) for name in ("weight", "bias"))
        return x * jax.lax.rsqrt(variance + self.epsilon) * weight + bias


class Convolution(nn.Module):
    """A strided convolution with no padding."""

    features: int
    size: int
    stride: int
    use_bias: bool
    dtype: Any

    def __call__(self, x: Float[Array, "time inputs"]) -> Float[Array, "fewer features"]:
        kernel, bias = self.parameters(x.shape[-1])
        taps = windows(x.astype(self.dtype), self.size, self.stride)
        return product("ti,oi->to", taps, kernel, self.dtype) + bias

    def centred(self, x: Array, mean: Array, covariance: Array) -> tuple[Array, Array]:
        """The output less its mean, and its variance, given the moments of the input's windows."""
        kernel, _ = self.parameters(x.shape[-1])
        spread = product("oi,ij->oj", kernel, covariance, self.dtype)
        taps = windows(x, self.size, self.stride) - mean
        variance = jnp.maximum(jnp.sum(spread * kernel, axis=1), 0)
        return product("ti,oi->to", taps, kernel, self.dtype), variance

    @nn.compact
    def parameters(self, inputs: int) -> tuple[Array, Array | float]:
        weight = parameter(self, "weight", (self.features, self.size, inputs), self.dtype)
        bias = parameter(self, "bias", (self.features,)) if self.use_bias else 0.0
        return weight.reshape(self.features, -1), bias


class WideConvolution(nn.Module):
    """A long grouped convolution that keeps its input's shape.

    One product applies every run of 16 taps to every run of 16 steps, and the results are shifted
    and summed. A row for all 128 taps would be eight times the size.
    """

    size: int
    groups: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Float[Array, "time width"]) -> Float[Array, "time width"]:
        (time, width), run = x.shape, math.gcd(self.size, _TAPS_AT_ONCE)
        channels, runs = width // self.groups, self.size // run
        weight = parameter(self, "weight", (width, self.size, channels), self.dtype)
        x = jnp.pad(x.astype(self.dtype), ((self.size // 2, (self.size - 1) // 2), (0, 0)))
        taps = windows(x.reshape(-1, self.groups, channels).swapaxes(0, 1), run, 1)
        kernel = weight.reshape(self.groups, channels * runs, run * channels)
        parts = product("gti,goi->gto", taps, kernel, self.dtype)
        parts = parts.reshape(self.groups, -1, channels, runs)
        y = sum(parts[:, index * run : index * run + time, :, index] for index in range(runs))
        return jnp.swapaxes(y, 0, 1).reshape(time, width) + parameter(self, "bias", (width,))
