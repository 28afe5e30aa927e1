"""A speaker's outer wall: the palate and the back of the pharynx, as traced points."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from aai_jax.data.tongue.curves import return_point
from aai_jax.data.tongue.landmarks import Landmarks
from aai_jax.errors import InputError
from aai_jax.formats.files import write_csv
from aai_jax.formats.tables import Table, read_table

_PARTS = ("wall", *Landmarks._fields)


def read_wall(path: Path | str) -> Float[np.ndarray, "points 2"]:
    """Reads a table of `x,y` (y down), and returns the points from the teeth to the pharynx.

    The header is optional. A trace that climbs from the pharynx to the teeth is turned round.
    Rows whose `part` is `lips` or `velum` are left to `read_landmarks`.
    """
    points, _, table = _read_parts(path)
    if len(np.unique(points, axis=0)) < 3:
        raise InputError(f"{path} has fewer than 3 distinct points; trace the wall with more.")
    if (point := return_point(points)) is not None:
        raise table.error(
            point,
            f"by point {point + 1} the wall has come back on itself. It must be one open line from "
            "the teeth to the pharynx, in order. Mark lips and velum in a column named part.",
        )
    chord = points[-1] - points[0]
    climbs = -chord[1] > 0.3 * np.linalg.norm(chord)
    return points[::-1].copy() if climbs else points


def read_landmarks(path: Path | str) -> Landmarks:
    """The rows of a wall's table whose `part` is `lips` or `velum`."""
    return _read_parts(path)[1]


def write_wall(path: Path, wall: Float[np.ndarray, "points 2"], landmarks: Landmarks) -> None:
    points = [*(("wall", point) for point in wall), *landmarks.given().items()]
    write_csv(path, ("x", "y", "part"), ([*point.round(3), part] for part, point in points))


def _read_parts(path: Path | str) -> tuple[Float[np.ndarray, "points 2"], Landmarks, Table]:
    """The wall's points, the landmarks, and the wall's rows."""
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
    table, points = table.rows(~missing[:, 0]), points[~missing[:, 0]]
    parts = _parts(table)
    landmarks = {}
    for row, part in enumerate(parts):
        if part in landmarks:
            raise table.error(row, f"a second {part} point; keep one.")
        if part != "wall":
            landmarks[part] = points[row]
    is_wall = np.array([part == "wall" for part in parts], bool)
    return points[is_wall], Landmarks(**landmarks), table.rows(is_wall)


def _parts(table: Table) -> list[str]:
    """What each row is a point of. A row that does not say is the wall's."""
    parts = [cell.lower() or "wall" for cell in table.text("part").tolist()]
    for row, part in enumerate(parts):
        if part not in _PARTS:
            raise table.error(row, f"the part {part[:40]!r} is not wall, lips or velum.")
    if "part" not in table.columns:
        # Or the landmarks would be taken for points of the wall.
        for column in table.columns:
            if {cell.lower() for cell in table.text(column)} & set(Landmarks._fields):
                raise InputError(f"{table.name}: name the column {column!r} part.")
    return parts
