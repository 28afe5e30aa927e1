"""A speaker's outer wall: the palate and the back of the pharynx, as traced points."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from aai_jax.errors import InputError
from aai_jax.formats.tables import read_table


def read_wall(path: Path | str) -> Float[np.ndarray, "points 2"]:
    """Reads a table of `x,y` (y down), and returns the points from the teeth to the pharynx.

    The header is optional. A trace that climbs from the pharynx to the teeth is turned round.
    """
    rows = read_table(path)
    table = rows.under_header("x")
    if table is not None and "y" in table.columns:
        points = table.numbers(["x", "y"])
    elif len(rows.columns) == 2 and rows.is_numeric()[0].all():
        table, points = rows, rows.numbers([0, 1])
    else:
        raise InputError(f"{path} has no columns named x and y; a wall needs both.")
    missing = np.isnan(points)
    if (halved := missing[:, 0] != missing[:, 1]).any():
        raise table.error(int(halved.argmax()), "a point needs both x and y.")
    points = points[~missing[:, 0]]
    if len(np.unique(points, axis=0)) < 3:
        raise InputError(f"{path} has fewer than 3 distinct points; trace the wall with more.")
    chord = points[-1] - points[0]
    climbs = -chord[1] > 0.3 * np.linalg.norm(chord)
    return points[::-1].copy() if climbs else points
