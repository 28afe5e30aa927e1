"""A ReLU LSTM over short windows, with its gradient written out.

Automatic differentiation would add a small product to each weight gradient at every step. Here a
step multiplies only what depends on the step before, and all the rest is a few large products.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from aai_jax.inversion.networks.products import input_gradient, kernel_gradient, product
from aai_jax.metrics.inputs import AnyArray


class Weights(NamedTuple):
    """The gates are in Keras's order: input, forget, candidate, output."""

    kernel: Float[Array, "features gates"]
    recurrent_kernel: Float[Array, "width gates"]
    bias: Float[Array, " gates"]


class _Tape(NamedTuple):
    x: Array
    weights: Weights
    logits: list[Array]
    cells: list[Array]  # These and the outputs begin with the zero state.
    outputs: list[Array]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def relu_lstm(
    x: Float[AnyArray, "time *batch features"], weights: Weights, window: int | None, dtype: str
) -> Float[Array, "steps *sequences width"]:
    """The output at each step, from a zero state. `dtype` is that of the products' operands.

    With a `window`, every run of so many frames is a sequence: `[window, runs, *batch, width]`.
    """
    return jnp.stack(_unroll(jnp.asarray(x), weights, window, dtype).outputs[1:], dtype=jnp.float32)


def _unroll(x: Array, weights: Weights, window: int | None, dtype: str) -> _Tape:
    kernel, recurrent_kernel, bias = weights
    x, weights = (
        x.astype(dtype),
        Weights(kernel.astype(dtype), recurrent_kernel.astype(dtype), bias),
    )
    # Overlapping windows share this product.
    projected = _steps(product(x, weights.kernel), window)
    zero = jnp.zeros((*projected[0].shape[:-1], len(recurrent_kernel)), jnp.float32)
    tape = _Tape(x, weights, [], [zero], [zero.astype(dtype)])
    for step, logits in enumerate(projected):
        logits += bias
        if step:
            logits += product(tape.outputs[-1], weights.recurrent_kernel)
        i, f, g, o = _gates(logits)
        cell = f * tape.cells[-1] + i * g
        tape.logits.append(logits)
        tape.cells.append(cell)
        tape.outputs.append((o * jax.nn.relu(cell)).astype(dtype))
    return tape


def _forward(x: Array, weights: Weights, window: int | None, dtype: str) -> tuple[Array, _Tape]:
    tape = _unroll(x, weights, window, dtype)
    return _stack(tape.outputs[1:]).astype(jnp.float32), tape


def _backward(window: int | None, dtype: str, tape: _Tape, dy: Array) -> tuple[Array, Weights]:
    kernel, recurrent_kernel, _ = tape.weights
    d_logits: list[Array] = []
    d_cell = jnp.zeros_like(dy[0])
    for step, logits in reversed(list(enumerate(tape.logits))):
        d_output = dy[step]
        if d_logits:
            d_output += input_gradient(d_logits[0], recurrent_kernel)
        i, f, g, o = _gates(logits)
        before, cell = tape.cells[step : step + 2]
        d_cell += jnp.where(cell > 0, d_output * o, 0)
        d_gates = (
            d_cell * g * i * (1 - i),
            d_cell * before * f * (1 - f),
            jnp.where(g > 0, d_cell * i, 0),
            d_output * jax.nn.relu(cell) * o * (1 - o),
        )
        d_logits.insert(0, _concatenate([each.astype(dtype) for each in d_gates], -1))
        # Times f. XLA keeps a quotient, but would redo a chain of products at each earlier step.
        d_cell /= 1 + jnp.exp(-jnp.split(logits, 4, -1)[1])

    d_all = _stack(d_logits)
    frames, previous = _stack(_steps(tape.x, window)), _stack(tape.outputs[:-1])
    inputs = _concatenate([frames, previous, jnp.ones_like(frames[..., :1])], -1)
    dw, dx = kernel_gradient(inputs, d_all), input_gradient(d_all, kernel)
    d_weights = Weights(dw[: len(kernel)], dw[len(kernel) : -1], dw[-1])
    return _overlap_add(dx) if window else dx, d_weights


relu_lstm.defvjp(_forward, _backward)


def _gates(logits: Array) -> tuple[Array, Array, Array, Array]:
    i, f, g, o = jnp.split(logits, 4, -1)
    return _sigmoid(i), _sigmoid(f), jax.nn.relu(g), _sigmoid(o)


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # XLA's tanh is quicker than its exp.


def _steps(x: Array, window: int | None) -> list[Array]:
    if window is None:
        return list(x)
    return [x[step : step + len(x) - window + 1] for step in range(window)]


def _overlap_add(steps: Float[Array, "window runs *rest"]) -> Float[Array, "time *rest"]:
    """The transpose of cutting windows."""
    window, runs, *rest = steps.shape
    if runs == 1:
        return steps[:, 0]
    times = jnp.arange(window)[:, None] + jnp.arange(runs)
    return jnp.zeros((window + runs - 1, *rest), steps.dtype).at[times].add(steps)


def _stack(arrays: Sequence[Array]) -> Array:
    return _concatenate([each[None] for each in arrays], 0)


def _concatenate(arrays: Sequence[Array], axis: int) -> Array:
    """As integers: XLA would widen bfloat16 to float32 to move it, and round it again."""
    dtype = arrays[0].dtype
    bits = [each.view(f"uint{8 * dtype.itemsize}") for each in arrays]
    return jax.lax.optimization_barrier(jnp.concatenate(bits, axis)).view(dtype)
