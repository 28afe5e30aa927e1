"""Array operations that the scores share, each with a finite gradient everywhere."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from .inputs import AnyArray

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def safe_sqrt(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The square root, with value and slope 0 at and below 0. NaN stays NaN."""
    vanishes = x <= 0
    return jnp.where(vanishes, 0, jnp.sqrt(jnp.where(vanishes, 1, x)))


def safe_divide(
    top: Float[Array, "*shape"],
    bottom: Float[Array, "#*shape"],
    otherwise: Float[Array, "#*shape"] | float,
) -> Float[Array, "*shape"]:
    """`top / bottom`, or `otherwise` where `bottom` is 0."""
    vanishes = bottom == 0
    return jnp.where(vanishes, otherwise, top / jnp.where(vanishes, 1, bottom))


def at_least(x: Float[Array, "*shape"], bound: float) -> Float[Array, "*shape"]:
    """`maximum(x, bound)`, keeping the whole slope of `x` where the two are equal.

    Used on a filter's result, it also keeps XLA's CPU backend from pulling the filter into a
    following sum, where it would run several times slower.
    """
    return jnp.where(x < bound, bound, x)


def window_means(
    planes: Float[AnyArray, "*batch height width"], taps: Sequence[float]
) -> Float[AnyArray, "*batch rows columns"]:
    """Filters with a symmetric, separable window of odd size, wherever it fits whole.

    Shifted sums cost the same for each pixel at any image size, and unlike a convolution they
    keep full precision on every device. Stack planes before the call: XLA fuses that far better.
    NumPy input stays NumPy.
    """
    return (_differentiable_sums if isinstance(planes, jax.Array) else _shifted_sums)(planes, taps)


def _shifted_sums(planes: AnyArray, taps: Sequence[float]) -> AnyArray:
    last, centre = len(taps) - 1, len(taps) // 2
    rows, columns = (size - last for size in planes.shape[-2:])

    def weigh(shifted: list[AnyArray]) -> AnyArray:
        pairs = (taps[i] * (shifted[i] + shifted[last - i]) for i in range(centre))
        return sum(pairs, start=taps[centre] * shifted[centre])

    planes = weigh([planes[..., i : i + rows, :] for i in range(last + 1)])
    return weigh([planes[..., i : i + columns] for i in range(last + 1)])


_differentiable_sums = jax.custom_jvp(_shifted_sums, nondiff_argnums=(1,))


@_differentiable_sums.defjvp
def _shifted_sums_jvp(
    taps: Sequence[float], primals: tuple[Array], tangents: tuple[Array]
) -> tuple[AnyArray, Array]:
    # Reverse mode turns slices into pads, which are slow, and pads into slices. So the same
    # filter is written here with pads.
    (slope,), last = tangents, len(taps) - 1
    for axis in slope.ndim - 2, slope.ndim - 1:
        margins = np.eye(slope.ndim, dtype=int)[axis, :, None]
        padded = (tap * jnp.pad(slope, margins * (i, last - i)) for i, tap in enumerate(taps))
        slope = functools.reduce(jnp.add, padded)
    return window_means(primals[0], taps), slope[..., last:-last, last:-last]
