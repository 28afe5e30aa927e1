"""The paper's ways to corrupt a shape: snake deformation (its Eq. 2), and dropout."""

import numpy as np
from jaxtyping import Float

Rows = Float[np.ndarray, "shapes lines"]

TENSION, RIGIDITY = 1.0, 1.0  # Of the internal energy, against an edge energy of 1.
_MOST_FORCES = 4  # Under a third of 13 points, so that a deformed shape still resembles its source.
# The front of the tongue moves most freely, so it is pushed most often.
_FRONT_SHARE, _FRONT_ODDS = 6 / 13, 4.0


def snake_response(lines: int) -> Float[np.ndarray, "lines lines"]:
    """Row i is how every point moves when a force pushes point i by 1.

    With u the displacements along the lines, D their differences and f the forces, Eq. 2 is

        E(u) = (TENSION |D u|^2 + RIGIDITY |D D u|^2) / 2  +  |u|^2 / 2  -  f . u
                             internal                          edge      constraint

    It is quadratic, so its minimum is one linear solve, the same for all shapes.
    """
    identity = np.eye(lines)
    slope, bend = np.diff(identity, axis=0), np.diff(identity, 2, axis=0)
    response = np.linalg.inv(TENSION * slope.T @ slope + RIGIDITY * bend.T @ bend + identity)
    return response / np.diag(response)[:, None]


def deform(mm: Rows, size_mm: float, rng: np.random.Generator) -> Rows:
    """Pushes one to four points of each shape, mostly at the front, and never through the wall.

    `size_mm` is the standard deviation of the distance by which a force moves its own point.
    """
    count, lines = mm.shape
    odds = np.where(np.arange(lines) < round(_FRONT_SHARE * lines), _FRONT_ODDS, 1.0)
    # Ranking Gumbel noise draws points without replacement, in proportion to their odds.
    ranks = np.argsort(np.argsort(-np.log(odds) - rng.gumbel(size=mm.shape), axis=1), axis=1)
    pushed = ranks < rng.integers(1, _MOST_FORCES + 1, size=(count, 1))
    forces = pushed * rng.normal(0, size_mm, mm.shape)
    return np.maximum(mm + forces @ snake_response(lines), 0)


def drop_out(mm: Rows, rate: float, rng: np.random.Generator) -> Rows:
    """Vincent et al.'s masking noise: each distance becomes 0 with probability `rate`."""
    return mm * (rng.random(mm.shape) >= rate)
