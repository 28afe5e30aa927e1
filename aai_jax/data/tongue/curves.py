"""Whether a trace can be a wall or a tongue at all: one open curve that never comes back."""

import numpy as np
from jaxtyping import Float

from aai_jax.data.tongue.grid import arc_lengths, resample

_SAMPLES = 96
# A trace comes back if it covers this share of its length, about 16 mm of a wall, and ends up
# within a small part of that distance from where it was. A shaky hand's kinks are shorter.
_SHORTEST_DETOUR, _NEAREST = 0.12, 0.15
_APART = np.abs(np.subtract.outer(*[np.linspace(0, 1, _SAMPLES)] * 2))


def return_point(curve: Float[np.ndarray, "points 2"]) -> int | None:
    """The first point by which the curve has crossed, retraced or closed on itself, if any."""
    if not np.any(curve != curve[:1]):
        return None
    lengths = arc_lengths(curve)
    x, y = resample(curve, _SAMPLES).T / lengths[-1]
    gaps = np.hypot(np.subtract.outer(x, x), np.subtract.outer(y, y))
    is_back = np.tril((_APART > _SHORTEST_DETOUR) & (gaps < _NEAREST * _APART)).any(axis=1)
    if not is_back.any():
        return None
    reached = is_back.argmax() / (_SAMPLES - 1) * lengths[-1]
    return min(int(np.searchsorted(lengths, reached)), len(curve) - 1)
