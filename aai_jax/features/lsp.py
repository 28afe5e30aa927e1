"""Line spectral frequencies of many polynomials at once."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_BISECTIONS = 22  # pi / 2**22 is below 1e-6 rad.
_MIN_GAP = 1e-5  # Radians. Keeps neighbouring frequencies distinct in float32.
_MAX_REFLECTION = 1 - 1e-6  # Below 1, so that the filter is stable.


def line_spectral_frequencies(
    polynomial: Float[Array, "order batch"],
) -> Float[Array, "order batch"]:
    """The LSPs of `1 + sum(polynomial[m - 1] * z**-m)`, in radians and strictly increasing.

    The split Levinson recursion makes the sum and difference polynomials the last members of two
    Sturm sequences in `x = 2 cos(w / 2)`. Their sign changes count the roots below any `w`, so each
    root is bisected by its rank. A search along a grid would miss roots that lie close together.
    """
    order, batch = polynomial.shape
    rank = np.arange(order)[:, None]
    # The two polynomials' roots alternate, and their recursions differ only in a sign.
    sign = np.where(rank % 2 == 0, 1, -1).astype(np.float32)
    reflections = _reflection_coefficients(polynomial)[:, None]
    previous = jnp.concatenate([jnp.ones((1, 1, batch)), reflections[:-1]])
    couplings = (1 + sign * previous) * (1 - sign * reflections)

    def bisect(step: Array, guess: Array) -> Array:
        x = 2 * jnp.cos(guess / 2)
        ratio, below = x, jnp.zeros_like(x)
        for coupling in couplings:
            ratio = x - coupling / ratio
            below += ratio < 0
        return guess + jnp.where(below > rank // 2, -np.pi, np.pi) / 2.0 ** (step + 2)

    roots = jax.lax.fori_loop(0, _BISECTIONS, bisect, jnp.full((order, batch), np.pi / 2))
    spacing = _MIN_GAP * rank.astype(np.float32)
    return jax.lax.cummax(roots - spacing) + spacing


def _reflection_coefficients(
    polynomial: Float[Array, "order batch"],
) -> Float[Array, "order batch"]:
    """Levinson's recursion, run backwards."""
    order = len(polynomial)

    def step_down(coefficients: Array, last: Array) -> tuple[Array, Array]:
        reflection = jnp.clip(coefficients[last], -_MAX_REFLECTION, _MAX_REFLECTION)
        mirrored = coefficients[(last - 1 - jnp.arange(order)) % order]
        return (coefficients - reflection * mirrored) / (1 - reflection**2), reflection

    return jax.lax.scan(step_down, polynomial, jnp.arange(order), reverse=True)[1]
