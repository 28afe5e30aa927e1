"""Scores that compare pixel with pixel: NMSE, PSNR, RMSE, r2 and Pearson's correlation."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from .batching import Kernel, score_images
from .inputs import AnyArray, as_array, as_images, in_same_units, on_one_scale, working_dtype
from .numerics import safe_divide, safe_sqrt

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

type Axis = int | tuple[int, ...] | None

_IMAGE = (-2, -1)
_COLOUR_IMAGE = (-3, -2, -1)
_CHUNK_PIXELS = 2**17  # So that a chunk's working arrays stay in a CPU's cache.


def nmse(
    a: ArrayLike,
    b: ArrayLike,
    data_range: ArrayLike | None = None,
    *,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """Mean squared error on the 0..1 scale: `mean((a - b)^2) / data_range^2`.

    This is Csapo's (2020) NMSE. Others divide by the variance or the energy of the reference.

    >>> float(nmse(jnp.zeros((8, 8)), jnp.ones((8, 8)), data_range=2.0))
    0.25
    """
    a, b, data_range = on_one_scale(a, b, data_range)
    images = as_images(a, b, channel_axis=channel_axis)
    return score_images(_nmse, images, data_range, chunk_pixels=_CHUNK_PIXELS)


def psnr(
    a: ArrayLike,
    b: ArrayLike,
    data_range: ArrayLike | None = None,
    *,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """Peak signal-to-noise ratio in dB: `-10 log10(nmse)`.

    Identical images score infinity, with a gradient of 0.

    >>> round(float(psnr(jnp.zeros((8, 8)), jnp.ones((8, 8)), data_range=10.0)), 3)
    20.0
    """
    a, b, data_range = on_one_scale(a, b, data_range)
    images = as_images(a, b, channel_axis=channel_axis)
    return score_images(_psnr, images, data_range, chunk_pixels=_CHUNK_PIXELS)


def rmse(
    a: ArrayLike,
    b: ArrayLike,
    *,
    axis: Axis = _IMAGE,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """Root mean squared error, in the units of the inputs.

    One score per image by default; `axis=-1` gives one per vector, `axis=None` one in all.

    >>> rmse(jnp.array([[1.0, 5.0]]), jnp.array([[4.0, 2.0]]), axis=-1).tolist()
    [3.0]
    """
    return _reduce(_rmse, in_same_units(a, b), axis, channel_axis)


def pcc(
    a: ArrayLike,
    b: ArrayLike,
    *,
    axis: Axis = _IMAGE,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """Pearson's correlation coefficient, over `axis` as in `rmse`.

    Where NumPy gives NaN, two flat inputs score 1, and a flat one against any other scores 0.

    >>> round(float(pcc(jnp.array([1, 2, 3]), jnp.array([6, 4, 2]), axis=-1)), 3)
    -1.0
    """
    return _reduce(_pcc, (as_array(a), as_array(b)), axis, channel_axis)


def r2(
    truth: ArrayLike,
    prediction: ArrayLike,
    baseline: ArrayLike | None = None,
    *,
    axis: Axis = _IMAGE,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """The share of the baseline's squared error that the prediction removes.

    `1 - mse(truth, prediction) / mse(truth, baseline)`, over `axis` as in `rmse`. For a whole
    video pass the mean training frame and `axis=None`: a mean of per-frame ratios is another,
    less stable number. The default baseline is the truth's own mean, as in scikit-learn. If the
    baseline is exact, an exact prediction scores 1 and any other 0.

    >>> float(r2(jnp.array([0, 4]), jnp.array([1, 3]), axis=-1))
    0.75
    """
    arrays: tuple[AnyArray, ...] = in_same_units(truth, prediction)
    if baseline is not None:
        arrays += in_same_units(truth, baseline)[1:]
    return _reduce(_r2, arrays, axis, channel_axis)


def _reduce(
    kernel: Kernel, arrays: tuple[AnyArray, ...], axis: Axis, channel_axis: int | None
) -> Float[Array, "..."]:
    if axis == _IMAGE:
        images = as_images(*arrays, channel_axis=channel_axis)
        return score_images(kernel, images, chunk_pixels=_CHUNK_PIXELS, axis=_COLOUR_IMAGE)
    if channel_axis is not None:
        raise ValueError("Pass axis or channel_axis, not both: list the colour axis in axis.")
    full = max((array.shape for array in arrays), key=len)
    if any(array.shape != full[len(full) - array.ndim :] for array in arrays):
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise ValueError(f"Shapes {shapes} do not match: trim them to one shape.")
    return _over_axis(kernel, arrays, axis)


@functools.partial(jax.jit, static_argnums=(0, 2))
def _over_axis(kernel: Kernel, arrays: tuple[Array, ...], axis: Axis) -> Array:
    dtype = working_dtype(*arrays)
    return kernel(*jnp.broadcast_arrays(*(array.astype(dtype) for array in arrays)), axis=axis)


def _nmse(a: Array, b: Array, data_range: Array) -> Array:
    return jnp.mean(((a - b) / data_range) ** 2, _COLOUR_IMAGE)


def _psnr(a: Array, b: Array, data_range: Array) -> Array:
    error = _nmse(a, b, data_range)
    return jnp.where(error == 0, jnp.inf, -10 * jnp.log10(jnp.where(error == 0, 1, error)))


def _rmse(a: Array, b: Array, *, axis: Axis) -> Array:
    return safe_sqrt(jnp.mean((a - b) ** 2, axis))


def _pcc(a: Array, b: Array, *, axis: Axis) -> Array:
    (a, a_is_flat), (b, b_is_flat) = _standardise(a, axis), _standardise(b, axis)
    # Written as a distance, so that identical inputs score exactly 1.
    correlation = jnp.maximum(1 - jnp.mean((a - b) ** 2, axis) / 2, -1)
    by_convention = (a_is_flat | b_is_flat) & ~jnp.isnan(correlation)
    return jnp.where(by_convention, a_is_flat & b_is_flat, correlation)


def _r2(truth: Array, prediction: Array, baseline: Array | None = None, *, axis: Axis) -> Array:
    residual = _centre(truth, axis) if baseline is None else truth - baseline
    error = jnp.mean((truth - prediction) ** 2, axis)
    baseline_error = jnp.mean(residual**2, axis)
    share = safe_divide(error, baseline_error, jnp.where(jnp.isinf(error), error, jnp.sign(error)))
    # Beside an infinitely bad baseline, any prediction would look perfect.
    return jnp.where(jnp.isinf(baseline_error), jnp.nan, 1 - share)


def _centre(x: Array, axis: Axis) -> Array:
    """Removes the mean. What is flat but for rounding becomes exactly 0."""
    top, bottom = (extreme(x, axis, keepdims=True) for extreme in (jnp.max, jnp.min))
    is_flat = top - bottom <= 4 * jnp.finfo(x.dtype).eps * jnp.abs(top)
    x = x - jax.lax.stop_gradient(bottom)
    mean = jnp.mean(x, axis, keepdims=True)
    # An infinite pixel looks flat above, and XLA's maximum can skip a NaN. The mean shows both.
    return jnp.where(is_flat & jnp.isfinite(mean), 0, x - mean)


def _standardise(x: Array, axis: Axis) -> tuple[Array, Array]:
    x = _centre(x, axis)
    deviation = safe_sqrt(jnp.mean(x**2, axis, keepdims=True))
    return safe_divide(x, deviation, 0), jnp.squeeze(deviation, axis) == 0
