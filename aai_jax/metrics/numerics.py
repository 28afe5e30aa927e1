"""Small operations whose gradients stay finite where the textbook form's do not."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def safe_sqrt(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The square root, with value and slope 0 at and below 0. NaN stays NaN."""
    vanishes = x <= 0
    return jnp.where(vanishes, 0, jnp.sqrt(jnp.where(vanishes, 1, x)))


def safe_divide(
    top: Float[Array, "*shape"],
    bottom: Float[Array, "*shape"],
    otherwise: Float[Array, "*shape"] | float,
) -> Float[Array, "*shape"]:
    """`top / bottom`, or `otherwise` where `bottom` is 0."""
    vanishes = bottom == 0
    return jnp.where(vanishes, otherwise, top / jnp.where(vanishes, 1, bottom))
