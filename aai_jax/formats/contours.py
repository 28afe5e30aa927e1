"""Tongue contours as trackers save them: AAA, EdgeTrak, GetContours, DeepLabCut, long-form CSV.

The points keep the file's units, axes and order; `tongue.geometry` standardises them.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from aai_jax.errors import InputError
from aai_jax.formats.labels import frame_labels, read_labels
from aai_jax.formats.matlab import read_structs
from aai_jax.formats.tables import Table, read_table
from aai_jax.formats.walls import read_wall

_AAA_FAN_COLUMNS = 2 * 42
_AAA_POINT = r"x ?(\d+)( .*)?"
_LEAST_LIKELIHOOD = 0.6  # DeepLabCut's own default cut-off.
_CONTOUR_NAMES = ("contour", "id", "frame", "time", "repetition", "rep", "trial", "word", "file")


class Contours(NamedTuple):
    """Missing points are NaN, and so are those that pad a short contour."""

    points: Float[np.ndarray, "contours points 2"]
    labels: pd.DataFrame
    in_pixels: bool  # Whether the format is known not to be in millimetres.
    tip: int | None = None  # The tip's end, 0 or -1, where the file names its points.


def read_contours(path: Path, rows: Table | None = None) -> Contours:
    """Tells the format from the suffix and the header. `rows` saves reading a table twice."""
    if path.suffix.lower() == ".mat":
        return _read_getcontours(path)
    rows = read_table(path) if rows is None else rows
    if path.suffix.lower() == ".con":
        return _read_edgetrak(rows)
    if "bodyparts" in rows.cells.iloc[:4, 0].str.lower().tolist():
        return _read_deeplabcut(rows)
    if (table := rows.under_header("x")) is not None and "y" in table.columns:
        return _read_long_form(table)
    if (table := rows.under_header(_AAA_POINT)) is not None:
        return _read_aaa(table)
    if len(rows.columns) > _AAA_FAN_COLUMNS and not rows.rows(slice(1)).is_numeric().all():
        return _read_aaa_fan(rows)
    raise InputError(
        f"{path} has no header that names g1, g2, ... (distances), x and y (contours) or file "
        "(a manifest), and is no AAA, EdgeTrak, GetContours or DeepLabCut export."
    )


def read_palate(path: Path) -> Float[np.ndarray, "points 2"]:
    """A wall, from a table of `x,y` or as the longest contour in a tracker's own file."""
    if path.suffix.lower() not in (".mat", ".con") and len(read_table(path).columns) < 8:
        return read_wall(path)
    traces = [trace[~np.isnan(trace).any(axis=1)] for trace in read_contours(path).points]
    longest = max(traces, key=len, default=np.empty((0, 2)))
    if len(longest) < 3:
        raise InputError(f"{path} holds no trace of 3 points or more.")
    return longest


def stack_contours(contours: Sequence[np.ndarray]) -> Float[np.ndarray, "contours points 2"]:
    """Pads contours of unequal lengths with NaN."""
    stacked = np.full((len(contours), max(map(len, contours), default=0), 2), np.nan)
    for padded, contour in zip(stacked, contours, strict=True):
        padded[: len(contour)] = contour
    return stacked


def _read_getcontours(path: Path) -> Contours:
    frames = [it for it in read_structs(path) if np.shape(it.get("XY", ()))[1:] == (2,)]
    if not frames:
        raise InputError(f"{path} holds no GetContours structure with a field XY.")
    numbers = np.array([frame.get("FRAME", index + 1) for index, frame in enumerate(frames)])
    notes = [note if isinstance(note := frame.get("NOTE"), str) else "" for frame in frames]
    points = stack_contours([frame["XY"] for frame in frames])
    return Contours(points, frame_labels(numbers, notes), in_pixels=True)


def _read_edgetrak(rows: Table) -> Contours:
    values = rows.numbers(rows.columns)
    values = values[:, : np.flatnonzero(~np.isnan(values).all(axis=0)).max(initial=0) + 1]
    if values.shape[1] % 2:
        raise rows.error(0, "an odd number of columns; EdgeTrak has an x and a y for each frame.")
    points = values.reshape(len(values), -1, 2).swapaxes(0, 1).copy()
    points[(points <= 0).all(axis=-1)] = np.nan
    return Contours(points, frame_labels(np.arange(len(points)) + 1), in_pixels=True)


def _read_deeplabcut(rows: Table) -> Contours:
    headings = rows.cells.iloc[:5, 0].str.lower().tolist()
    first = headings.index("bodyparts")
    if headings[first + 1 : first + 2] != ["coords"]:
        raise rows.error(first, "DeepLabCut's row of coords should follow its bodyparts.")
    parts, axes = (rows.cells.iloc[row].str.lower().tolist() for row in (first, first + 1))
    column = {key: index for index, key in enumerate(zip(parts, axes, strict=True))}
    names = [part for part, axis in column if axis == "x" and (part, "y") in column]
    names = [name for name in names if re.search("tongue|vallecula", name)] or names
    body = rows.rows(slice(first + 2, None))
    points = np.stack([body.numbers([column[name, axis] for name in names]) for axis in "xy"], -1)
    if all((name, "likelihood") in column for name in names):
        likelihoods = body.numbers([column[name, "likelihood"] for name in names])
        points[likelihoods < _LEAST_LIKELIHOOD] = np.nan
    tip = next((end for end in (0, -1) if "tip" in names[end]), None)
    return Contours(points, frame_labels(np.arange(len(points))), in_pixels=True, tip=tip)


def _read_long_form(table: Table) -> Contours:
    """A row per point. Rows with the same labels are a contour, until a `point` comes again."""
    labels = read_labels(table)
    keys = labels[["speaker", "vowel", "token", "split"]].assign(
        **{name: table.text(name) for name in _CONTOUR_NAMES}
    )
    order = np.arange(len(table), dtype=float)
    if "point" in table.columns:
        order = table.numbers(["point"])[:, 0]
        keys["again"] = keys.assign(point=order).groupby([*keys, "point"], dropna=False).cumcount()
    members = sorted(keys.groupby(list(keys)).indices.values(), key=lambda rows: rows[0])
    points = table.numbers(["x", "y"])
    contours = stack_contours([points[rows[np.argsort(order[rows])]] for rows in members])
    first_rows = labels.iloc[[rows[0] for rows in members]].reset_index(drop=True)
    return Contours(contours, first_rows, in_pixels=False)


def _read_aaa(table: Table) -> Contours:
    """Columns such as `X0 DLC_Tongue`, where other splines may stand beside the tongue's."""
    splines: dict[str, list[str]] = {}
    for name in table.columns:
        if (match := re.fullmatch(_AAA_POINT, name)) and f"y{name[1:]}" in table.columns:
            splines.setdefault(match[2] or "", []).extend([name, f"y{name[1:]}"])
    tongues = [spline for spline in splines if "tongue" in spline] or list(splines)
    if len(tongues) != 1:
        raise InputError(f"{table.name} should hold one tongue spline, but has {tongues}.")
    points = table.numbers(splines[tongues[0]])
    shape = (len(table), len(splines[tongues[0]]) // 2, 2)
    return Contours(points.reshape(shape), read_labels(table), in_pixels=False)


def _read_aaa_fan(rows: Table) -> Contours:
    """No header: speaker, time, date, prompt, label and any others, then the 42 fan lines."""
    widths = len(rows.columns) - (rows.cells != "").to_numpy()[:, ::-1].argmax(axis=1)
    leading = int(widths.max()) - _AAA_FAN_COLUMNS
    dated = rows.cells.iloc[0, :leading].str.contains(r"\d+[/.-]\d+[/.-]\d+").tolist()
    if leading < 5 or dated[:3] != [False, False, True]:
        raise rows.error(
            0, "without a header, AAA's columns must start: speaker, time, date, prompt, label."
        )
    points = rows.numbers(range(leading, leading + _AAA_FAN_COLUMNS)).reshape(len(rows), -1, 2)
    named = rows.cells[[0, 2, 4]].set_axis(["speaker", "token", "vowel"], axis=1)
    return Contours(points, read_labels(Table(rows.name, named)), in_pixels=False)
