"""Matrix products, and their gradients, in the forms that XLA runs at full rate on a CPU.

Only the operands are ever rounded to bfloat16. Sums, results and gradients are float32.

A hand-written gradient rules out forward mode, so these are used only to train on a CPU.
Everywhere else, JAX differentiates the plain product.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from aai_jax.devices import has_bfloat16
from aai_jax.errors import InputError
from aai_jax.metrics.inputs import AnyArray

_HAND_WRITTEN = contextvars.ContextVar("hand_written_gradients", default=False)


@contextlib.contextmanager
def hand_written_gradients(enabled: bool = True) -> Iterator[None]:
    """The layers that are traced within have the quick gradients, and no forward mode."""
    token = _HAND_WRITTEN.set(enabled)
    try:
        yield
    finally:
        _HAND_WRITTEN.reset(token)


def for_this_pass(function: jax.custom_vjp) -> Callable[..., Array]:
    """The function with its hand-written gradient where that is asked for, or else without."""
    return function if _HAND_WRITTEN.get() else function.fun


def operand_dtype(matmul_dtype: str) -> str:
    """Resolves "auto": bfloat16 where the hardware has instructions for it, and else float32."""
    if matmul_dtype not in ("auto", "float32", "bfloat16"):
        raise InputError(
            f"model.matmul_dtype must be auto, float32 or bfloat16, not {matmul_dtype!r}"
        )
    if matmul_dtype != "auto":
        return matmul_dtype
    return "bfloat16" if has_bfloat16(jax.local_devices()[0]) else "float32"


def product(
    x: Float[AnyArray, "*rows k"], kernel: Float[AnyArray, "k n"]
) -> Float[Array, "*rows n"]:
    return jnp.tensordot(x, kernel, 1, preferred_element_type=jnp.float32)


def input_gradient(
    dy: Float[AnyArray, "*rows n"], kernel: Float[AnyArray, "k n"]
) -> Float[Array, "*rows k"]:
    return jnp.tensordot(dy, kernel, (-1, -1), preferred_element_type=jnp.float32)


def kernel_gradient(
    x: Float[AnyArray, "*rows k"], dy: Float[AnyArray, "*rows n"]
) -> Float[Array, "k n"]:
    return jnp.tensordot(_last_axis_first(x), dy, x.ndim - 1, preferred_element_type=jnp.float32)


def _last_axis_first(x: Float[AnyArray, "*rows k"]) -> Float[Array, "k *rows"]:
    """A real copy. XLA would fold it into the product, which then runs at half the float32 rate.

    The extra axis gives the copy a row-major layout, without which it is widened to float32.
    """
    return jax.lax.optimization_barrier(jnp.moveaxis(x, -1, 0)[None])[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(
    x: Float[AnyArray, "*rows k"], kernel: Float[AnyArray, "k n"], dtype: str
) -> Float[Array, "*rows n"]:
    """`x @ kernel` for float32 arrays, with operands of `dtype` here and in both gradients."""
    return _matmul_forward(x, kernel, dtype)[0]


def _matmul_forward(
    x: AnyArray, kernel: AnyArray, dtype: str
) -> tuple[Array, tuple[AnyArray, AnyArray]]:
    operands = x.astype(dtype), kernel.astype(dtype)
    return product(*operands), operands


def _matmul_backward(
    dtype: str, operands: tuple[AnyArray, AnyArray], dy: Array
) -> tuple[Array, Array]:
    (x, kernel), dy = operands, dy.astype(dtype)
    return input_gradient(dy, kernel), kernel_gradient(x, dy)


matmul.defvjp(_matmul_forward, _matmul_backward)


@jax.custom_vjp
def mix_planes(
    kernel: Float[AnyArray, "n k"], planes: Float[AnyArray, "k *plane"]
) -> Float[Array, "n *plane"]:
    """`kernel @ planes`, for a few channels, each of which is a large contiguous plane."""
    return jnp.tensordot(kernel, planes, 1)


def _mix_forward(kernel: Array, planes: Array) -> tuple[Array, tuple[Array, Array]]:
    return mix_planes(kernel, planes), (kernel, planes)


def _mix_backward(operands: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    (kernel, planes), within = operands, list(range(1, dy.ndim))
    return jnp.tensordot(dy, planes, (within, within)), mix_planes(_last_axis_first(kernel), dy)


mix_planes.defvjp(_mix_forward, _mix_backward)
