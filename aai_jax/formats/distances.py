"""Tables of wall-to-tongue distances: columns `g1..gN`, from the tongue's tip to its root."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from aai_jax.errors import InputError
from aai_jax.formats.labels import label_columns, read_labels, tell_columns
from aai_jax.formats.tables import Table

GRID_COLUMN = r"g ?(\d+)"
# A tracing may cross the palate a little. No section is much wider than the paper's 45 mm.
_POSSIBLE_MM = (-5.0, 100.0)
_NARROWEST_TRACT_MM = 5.0  # In centimetres, even the widest section (4.5) stays below this.
_PREDICTED_MARK = r"(?i)\+?0*1([.,]0*)?(e\+?0+)?|true|yes"  # A 1, however a spreadsheet saved it.


class Distances(NamedTuple):
    """Missing values are NaN. `points` are the tongue's places on the lines, if they are given."""

    mm: Float[np.ndarray, "shapes lines"]
    labels: pd.DataFrame
    points: Float[np.ndarray, "shapes lines 2"] | None
    predicted: int  # How many of the table's rows are marked as a model's output.


def read_distances(table: Table, scale: float = 1.0, keep_predicted: bool = False) -> Distances:
    """Reads a table under its header. `scale` is the millimetres in one of the table's units.

    Rows with a 1 in the column `predicted` were not measured, and are skipped by default.
    """
    first = table.cells.iloc[:, 0]
    # A spreadsheet's summary row comes once; a speaker with the initials SD comes again.
    is_summary = first.str.fullmatch("(?i)total|sum|mean|average|sd") & ~first.duplicated(
        keep=False
    )
    table = table.rows(~is_summary.to_numpy())
    marks = pd.Series(table.text("predicted"), dtype="str")
    predicted = marks.str.fullmatch(_PREDICTED_MARK).to_numpy(dtype=bool)
    if not keep_predicted:
        table = table.rows(~predicted)
    columns = _grid_columns(table)
    mm = table.numbers(columns) * scale
    mm[(mm == 0).all(axis=1)] = np.nan  # How trackers mark a frame that they lost.
    labels = read_labels(table)
    _question_units(table, columns, mm, labels)
    coordinates = [f"{axis}{line + 1}" for line in range(len(columns)) for axis in "xy"]
    tell_columns(table, label_columns(table).values(), [*columns, *coordinates, "predicted"])
    if not set(coordinates) <= set(table.columns):
        return Distances(mm, labels, None, int(predicted.sum()))
    points = table.numbers(coordinates).reshape(*mm.shape, 2)
    return Distances(mm, labels, points, int(predicted.sum()))


def _grid_columns(table: Table) -> list[str]:
    found = {int(m[1]): name for name in table.columns if (m := re.fullmatch(GRID_COLUMN, name))}
    wanted = range(min(1, *found), max(3, *found) + 1)
    if missing := [number for number in wanted if number not in found]:
        raise InputError(f"{table.name} has no column g{missing[0]}; it needs g1, g2, g3 and on.")
    return [found[number] for number in wanted]


def _question_units(table: Table, columns: list[str], mm: np.ndarray, labels: pd.DataFrame) -> None:
    advice = "Give the millimetres per unit as data.scale (10 for centimetres)."
    if len(mm) and (empty := np.isnan(mm).all(axis=0)).any():
        raise InputError(f"{table.name}: column {columns[empty.argmax()]} holds no values.")
    if (impossible := (mm < _POSSIBLE_MM[0]) | (mm > _POSSIBLE_MM[1])).any():
        row, column = np.argwhere(impossible)[0].tolist()
        raise table.error(
            row,
            f"column {columns[column]}: {mm[row, column]:g} cannot be millimetres from the wall to "
            f"the tongue. Leave a missing value empty. {advice}",
        )
    own = pd.DataFrame(mm).max(axis=1)
    widest = own.groupby(labels["speaker"]).transform("max").to_numpy()
    if (narrow := widest < _NARROWEST_TRACT_MM).any():
        raise table.error(
            narrow.argmax(),
            f"this speaker's largest distance is {widest[narrow.argmax()]:g}, too small for "
            f"millimetres. {advice}",
        )
    # A film may hold a swallow, which does close the tract. A shape that was chosen does not.
    is_chosen = labels["frame"].isna().to_numpy() & ~np.isnan(mm).any(axis=1)
    if (stray := is_chosen & (own < np.minimum(_NARROWEST_TRACT_MM, widest / 5)).to_numpy()).any():
        raise table.error(
            stray.argmax(),
            f"this shape's largest distance is {own[stray.argmax()]:g}, where others reach "
            f"{widest[stray.argmax()]:g}. Give every row in the same unit.",
        )
