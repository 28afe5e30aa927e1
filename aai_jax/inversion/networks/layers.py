"""Quick layers that compute what the usual ones do, with parameters of the usual shapes.

`matmul_dtype` is the type of the operands of a layer's matrix products: "float32", "bfloat16" or
"auto". Parameters, sums and outputs are float32 whichever it is.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax import traverse_util
from jaxtyping import Array, ArrayLike, Float, PyTree

from aai_jax.inversion.networks.products import for_this_pass, matmul, mix_planes, operand_dtype
from aai_jax.inversion.networks.recurrence import Weights, relu_lstm
from aai_jax.metrics.inputs import AnyArray

Initializer = nn.initializers.Initializer


@functools.partial(jax.jit, static_argnums=(0, 3, 4))
def _traced_once(
    lstm: Callable, x: Array, weights: Weights, window: int | None, dtype: str
) -> Array:
    return lstm(x, weights, window, dtype)


class Dense(nn.Module):
    """`nn.Dense`, with a quicker gradient and a choice of operands."""

    features: int
    matmul_dtype: str = "auto"
    kernel_init: Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, x: Float[AnyArray, "*batch inputs"]) -> Float[Array, "*batch features"]:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        dtype = operand_dtype(self.matmul_dtype)
        return for_this_pass(matmul)(*_float32((x, kernel)), dtype) + bias


class ReluLSTM(nn.Module):
    """Keras's `LSTM(features, activation="relu", return_sequences=True)`, with time first.

    With a `window`, each run of so many frames is taken as a sequence of its own, and the result
    is `[window, runs, *batch, features]`. The steps are unrolled, so sequences should be short.
    """

    features: int
    matmul_dtype: str = "auto"
    kernel_init: Initializer = nn.initializers.glorot_uniform()
    window: int | None = None

    @nn.compact
    def __call__(
        self, x: Float[AnyArray, "time *batch inputs"]
    ) -> Float[Array, "steps *sequences features"]:
        gates = 4 * self.features
        weights = Weights(
            self.param("kernel", self.kernel_init, (x.shape[-1], gates)),
            self.param("recurrent_kernel", nn.initializers.orthogonal(), (self.features, gates)),
            self.param("bias", lambda _: jnp.float32([0, 1, 0, 0]).repeat(self.features)),
        )
        dtype = operand_dtype(self.matmul_dtype)
        return _traced_once(for_this_pass(relu_lstm), *_float32((x, weights)), self.window, dtype)


class UpsampleConv(nn.Module):
    """Doubles an image's size by repeating its pixels, then convolves it, 3x3 with zero padding.

    The nine taps are applied before the repeat, to a quarter of the pixels. The batch is last, so
    that every shift moves whole vectors.
    """

    features: int

    @nn.compact
    def __call__(
        self, x: Float[AnyArray, "channels height width *batch"]
    ) -> Float[Array, "features 2*height 2*width *batch"]:
        shape = (3, 3, len(x), self.features)
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        taps = for_this_pass(mix_planes)(kernel.swapaxes(2, 3).reshape(-1, len(x)), x)
        taps = taps.reshape(3, 3, self.features, *x.shape[1:])
        rows_summed = _upsample_and_sum(taps, axis=2)
        return _upsample_and_sum(rows_summed, axis=2) + jnp.expand_dims(bias, range(1, x.ndim))


def _upsample_and_sum(taps: Float[Array, "3 ..."], axis: int) -> Array:
    """Sums three taps of neighbouring pixels, as if each pixel along `axis` stood there twice."""
    before, centre, after = (tap[0] for tap in jnp.split(taps, 3))
    even = _shift(before, 1, axis) + centre + after
    odd = before + centre + _shift(after, -1, axis)
    return jax.lax.collapse(jnp.stack([even, odd], axis + 1), axis, axis + 2)


def _shift(x: Array, by: int, axis: int) -> Array:
    padding = [(by, -by, 0) if each == axis else (0, 0, 0) for each in range(x.ndim)]
    return jax.lax.pad(x, jnp.zeros((), x.dtype), padding)


def _float32(arrays: PyTree) -> PyTree:
    return jax.tree.map(lambda each: jnp.asarray(each, jnp.float32), arrays)


def round_kernels(
    network: nn.Module,
    params: PyTree,
    x: Float[ArrayLike, "..."],
    apply: Callable[..., Any] = nn.Module.apply,
) -> PyTree:
    """`params` for predicting: rounds once the kernels that every call on `x` would round.

    `apply(network, {"params": params}, x)` is how the network is called.
    """
    dtypes = {}

    def note(call: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
        if isinstance(layer := context.module, Dense | ReluLSTM):
            dtypes[layer.path] = operand_dtype(layer.matmul_dtype)
        return call(*args, **kwargs)

    def rounded(path: tuple, leaf: Array) -> Array:
        return leaf.astype(dtypes[path[:-1]]) if path[:-1] in dtypes and leaf.ndim == 2 else leaf

    with nn.intercept_methods(note):
        jax.eval_shape(lambda params: apply(network, {"params": params}, x), params)
    return traverse_util.path_aware_map(rounded, params)
