"""Tables with a row for each point or coordinate, such as MTracker and GetContours write."""

import dataclasses
import fnmatch
import itertools

import numpy as np
import pandas as pd

from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.contours.content import Contours, Hints, comes_back, stack_contours
from aai_jax.formats.labels import TAKE_COLUMNS, label_columns, read_labels, tell_columns
from aai_jax.formats.tables import Table, name_and_unit

COORDINATE = "coord|coordinate|axis"
_CONTOUR_COLUMNS = ("contour", "id", "frame", "uniqueframe", "time", "seconds", *TAKE_COLUMNS)
_VALUE_COLUMNS = ("mm", "value", "position", "px", "pixels")
_GETCONTOURS = {"frame", "time", "note", "point"}
_SPLINE_COLUMNS = ("spline", "structure", "part")
_FEW = 0.03  # The share of contours that a tracker may tangle.
_SAMPLE = 200  # Contours: enough to tell whether a table's rows were grouped rightly.


def read_points(table: Table, hints: Hints) -> Contours:
    """Rows with the same labels are a contour, until a `point` comes again."""
    table, has_scale = _tongues_rows(table, hints.parts), hints.has_scale
    has_mm = {"mmx", "mmy"} <= set(table.columns) and (table.text("mmx") != "").any()
    axes = ["mmx", "mmy"] if has_mm and not has_scale else ["x", "y"]
    labels, points = read_labels(table), table.numbers(axes)
    keys = labels[["speaker", "vowel", "token", "split"]].assign(
        **{name: table.text(name) for name in _CONTOUR_COLUMNS}
    )
    order = np.arange(len(table), dtype=float)
    if "point" in table.columns:
        order = table.numbers(["point"])[:, 0]
        keys["again"] = keys.assign(point=order).groupby([*keys, "point"], dropna=False).cumcount()

    def rows_by(keys: pd.DataFrame) -> list[np.ndarray]:
        members = sorted(keys.groupby(list(keys)).indices.values(), key=lambda rows: rows[0])
        return [rows[np.argsort(order[rows])] for rows in members]

    def tangled(members: list[np.ndarray]) -> float:
        some = members[:: len(members) // _SAMPLE + 1]
        return float(np.mean([len(it) < 3 or comes_back(points[it]) for it in some] or 0))

    used = [*axes, "point", *_CONTOUR_COLUMNS, *_SPLINE_COLUMNS, *label_columns(table).values()]
    share = tangled(members := rows_by(keys))
    if share > _FEW:  # One or two columns of the lab's own naming may tell the contours apart.
        others = [it for it in table.columns if it not in used]
        tried = {
            own: rows_by(keys.assign(**{f"own {it}": table.text(it) for it in own}))
            for count in (0, 1, 2)
            for own in itertools.combinations(others, count)
        }
        shares = {own: tangled(rows) for own, rows in tried.items()}
        best = [own for own in tried if shares[own] <= min(shares.values()) + _FEW]
        own = min(best, key=lambda it: len(tried[it]))
        members, share, used = tried[own], shares[own], [*used, *own]
        for column in own:  # It may count a film's frames, whose neighbours must share a split.
            numbers = pd.to_numeric(table.text(column), errors="coerce")
            labels["frame"] = labels["frame"].fillna(pd.Series(numbers, dtype=float))
    if share > 0.5:
        raise InputError(
            f"{table.name}: its rows do not make tongues, but lines that come back on themselves. "
            "Give the points in order, and name the column that tells the contours apart, as in "
            "data.columns=contour=NAME."
        )
    tell_columns(table, used)
    first_rows = labels.iloc[[rows[0] for rows in members]].reset_index(drop=True)
    contours = stack_contours([points[rows] for rows in members])
    return Contours(contours, first_rows, in_pixels=axes[0] == "x" and _has_pixels(table))


def with_a_row_per_point(table: Table) -> Table:
    """From a table in which a column says whether each row's number is an x or a y."""
    column = next(name for name in COORDINATE.split("|") if name in table.columns)
    value = next((name for name in _VALUE_COLUMNS if name in table.columns), table.columns[-1])
    axis = table.cells[column].str.lower()
    if (others := ~axis.isin(["x", "y"]).to_numpy()).any():
        raise table.error(int(others.argmax()), f"column {column} should say x or y.")
    keys = [name for name in table.columns if name not in (column, value)]
    rows = table.cells.assign(nth=table.cells.groupby([*keys, axis]).cumcount())
    xs, ys = (rows[axis == it].rename(columns={value: it}).drop(columns=column) for it in "xy")
    paired = xs.merge(ys, "left", on=[*keys, "nth"]).set_index(xs.index).drop(columns="nth")
    if len(xs) != len(ys) or paired["y"].isna().any():
        raise table.error(int(paired["y"].isna().argmax()), "every x needs a y with its labels.")
    headings = {it: f"{it} ({value})" for it in "xy"}
    return dataclasses.replace(table, cells=paired, headings={**table.headings, **headings})


def _tongues_rows(table: Table, wanted: str) -> Table:
    """A column may say which rows are of the tongue, and which of the palate."""
    for column in _SPLINE_COLUMNS:
        names = np.char.lower(table.text(column))
        kinds = np.unique(names).tolist()
        if len(kinds) > 1 and (chosen := fnmatch.filter(kinds, wanted.lower() or "*tongue*")):
            if left := [kind for kind in kinds if kind not in chosen]:
                tell(table.name, f"rows whose {column} is {left} are left out (see data.parts)")
            return table.rows(np.isin(names, chosen))
    return table


def _has_pixels(table: Table) -> bool:
    heading = table.headings.get("x", "").lower()
    unit = name_and_unit(heading)[1] or heading.removeprefix("x").strip(" _")
    is_a_trackers = "uniqueframe" in table.columns or set(table.columns) >= _GETCONTOURS
    return unit.startswith(("px", "pix")) or (is_a_trackers and unit != "mm")
