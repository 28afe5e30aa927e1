"""Tables with a row for each point or coordinate, such as MTracker and GetContours write."""

import dataclasses

import numpy as np
import pandas as pd

from aai_jax.errors import InputError
from aai_jax.formats.contours.content import Contours, comes_back, stack_contours
from aai_jax.formats.labels import TAKE_COLUMNS, label_columns, read_labels, tell_columns
from aai_jax.formats.tables import Table, name_and_unit

COORDINATE = "coord|coordinate|axis"
_CONTOUR_COLUMNS = ("contour", "id", "frame", "uniqueframe", "time", *TAKE_COLUMNS)
_VALUE_COLUMNS = ("mm", "value", "position", "px", "pixels")
_GETCONTOURS = {"frame", "time", "note", "point"}
_SAMPLE = 50  # Contours: enough to tell whether a table's rows were grouped rightly.


def read_points(table: Table, has_scale: bool) -> Contours:
    """Rows with the same labels are a contour, until a `point` comes again."""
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

    def are_tongues(members: list[np.ndarray]) -> bool:
        some = members[:: len(members) // _SAMPLE + 1]
        return 2 * sum(len(it) < 3 or comes_back(points[it]) for it in some) <= len(some)

    used = [*axes, "point", *_CONTOUR_COLUMNS, *label_columns(table).values()]
    if not are_tongues(members := rows_by(keys)):
        # Some column of the lab's own naming may tell the contours apart.
        tried = {it: rows_by(keys.assign(own=table.text(it))) for it in table.columns}
        if not (fitting := [it for it in tried if it not in used and are_tongues(tried[it])]):
            raise InputError(
                f"{table.name}: its rows do not make tongues, but lines that come back on "
                "themselves. Give the points in order, and name the column that tells the "
                "contours apart, as in data.columns=contour=NAME."
            )
        column = min(fitting, key=lambda it: len(tried[it]))
        members, used = tried[column], [*used, column]
        # It may count a film's frames, whose neighbours must not fall on both sides of a split.
        numbers = pd.to_numeric(table.text(column), errors="coerce")
        labels["frame"] = labels["frame"].fillna(pd.Series(numbers, dtype=float))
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


def _has_pixels(table: Table) -> bool:
    unit = name_and_unit(table.headings.get("x", ""))[1].lower()
    is_a_trackers = "uniqueframe" in table.columns or set(table.columns) >= _GETCONTOURS
    return unit.startswith(("px", "pix")) or (is_a_trackers and unit != "mm")
