"""Tongue contours as trackers save them: AAA, EdgeTrak, GetContours, DeepLabCut, MTracker.

The points keep the file's units, axes and order; `tongue.geometry` standardises them.
"""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.contours import aaa, long_form, trackers
from aai_jax.formats.contours.content import NO_HINTS, Contours, Hints, comes_back, stack_contours
from aai_jax.formats.tables import Table, read_table
from aai_jax.formats.walls import read_wall

__all__ = ["Contours", "Hints", "comes_back", "read_contours", "read_palate", "stack_contours"]


def read_contours(path: Path, rows: Table | None = None, hints: Hints = NO_HINTS) -> Contours:
    """Tells the format from the suffix and the header. `rows` saves reading a table twice."""
    if path.suffix.lower() == ".mat":
        return trackers.read_getcontours(path)
    rows = read_table(path) if rows is None else rows
    if path.suffix.lower() == ".con":
        return trackers.read_edgetrak(rows)
    if "bodyparts" in rows.cells.iloc[:4, 0].str.lower().tolist():
        return trackers.read_deeplabcut(rows, hints.parts)
    if (header := rows.header_row(aaa.BLOCK)) is not None:
        return aaa.read_blocks(rows, header, hints)
    if (table := rows.under_header("x", hints.columns)) is not None and "y" in table.columns:
        return long_form.read_points(table, hints)
    if (table := rows.under_header("x (px|mm)", hints.columns)) is not None:
        unit = "px" if "x px" in table.columns else "mm"
        return long_form.read_points(table.with_names(f"x=x {unit},y=y {unit}"), hints)
    if (table := rows.under_header(long_form.COORDINATE, hints.columns)) is not None:
        return long_form.read_points(long_form.with_a_row_per_point(table), hints)
    if (table := rows.under_header(aaa.POINT, hints.columns)) is not None:
        found = aaa.read_named_points(table, hints)
        is_bare = len(table.columns) == 2 * found.points.shape[1]
        if not (is_bare and _are_tangled(found)):
            return found
        rows = rows.rows(np.isin(rows.cells.index, table.cells.index))  # EdgeTrak's, with a header.
    numbers = rows.without_header()
    if numbers is not None and (columns := _as_edgetrak(numbers)):
        tell(str(path), "each pair of columns is a contour, as in EdgeTrak")
        return columns
    if numbers is None and len(rows.columns) > aaa.FAN_COLUMNS:
        return aaa.read_fan(rows)
    raise InputError(
        f"{path} has no header that names g1, g2, ... (distances), x and y (contours) or file "
        "(a manifest), and is no AAA, EdgeTrak, GetContours or DeepLabCut export. If its columns "
        "have other names, give them as in data.columns=x=NAME,y=NAME."
    )


def _as_edgetrak(numbers: Table) -> Contours | None:
    """None unless the columns make tongues, since bare numbers could be anything."""
    if (numbers.cells != "").any().sum() % 2 or len(numbers) < 3:
        return None
    found = trackers.read_edgetrak(numbers)
    return None if _are_tangled(found) else found


def _are_tangled(contours: Contours) -> bool:
    return 2 * sum(map(comes_back, contours.points)) > len(contours.points)


def read_palate(path: Path, has_scale: bool = False) -> Float[np.ndarray, "points 2"]:
    """A wall, from a table of `x,y` or as the longest contour in a tracker's own file."""
    if path.suffix.lower() not in (".mat", ".con") and len(read_table(path).columns) < 8:
        return read_wall(path)
    contours = read_contours(path, hints=Hints(parts="*", has_scale=has_scale)).points
    traces = [trace[~np.isnan(trace).any(axis=1)] for trace in contours]
    longest = max(traces, key=len, default=np.empty((0, 2)))
    if len(longest) < 3 or comes_back(longest):
        raise InputError(f"{path} holds no open trace of 3 points or more.")
    return longest
