"""Tracks in a table with a time column, such as the one that `shapes` writes."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from aai_jax.data.recording import Channel
from aai_jax.errors import InputError
from aai_jax.formats.files import write_csv
from aai_jax.formats.listing import File
from aai_jax.formats.tables import MISSING, Table, name_and_unit, parse_table
from aai_jax.formats.tracks.content import Tracks

_SECONDS, _MILLISECONDS = r"s|secs?|seconds?", r"ms|msecs?|milliseconds?"
# These patterns match a table's column names, which are in lower case and have spaces for `_`.
TIME = rf"(?:t|times?|time ?stamps?)(?:[ ./]+(?:in )?(?:{_SECONDS}|{_MILLISECONDS}))?|seconds"
_LABELS = r"frame|sample|index|speaker|token|vowel|phone|word|code \d+"
_MARKS_OF_SHAPES = {"frame", "g1", "x1", "y1"}
_PIXELS_OF_SHAPES = r"[xy]\d+"
_MM_OF_SHAPES = r"g\d+|lip aperture|velum opening|alveolar|palatal|velar|pharyngeal"


def read_table_tracks(file: File) -> Tracks:
    """Every column of numbers but the time and the labels is a channel."""
    table = parse_table(str(file.path), file.read()).under_header(TIME)
    if table is None:
        raise InputError(f"{file.path} has no column named time")
    is_infinite = _cells_like(table, r"[+-]?inf(inity)?")
    table = dataclasses.replace(table, cells=table.cells.mask(is_infinite, ""))

    is_shapes = set(table.columns) >= _MARKS_OF_SHAPES
    others = "|".join([TIME, _LABELS, *([_PIXELS_OF_SHAPES] if is_shapes else [])])
    columns = [it for it in _columns_of_numbers(table) if not re.fullmatch(others, it)]
    if not columns:
        raise InputError(f"{file.path} has no column of numbers beside its times")
    channels = []
    for column in columns:
        name, unit = name_and_unit(table.headings[column])
        is_mm = is_shapes and re.fullmatch(_MM_OF_SHAPES, column)
        channels.append(Channel(name, unit or ("mm" if is_mm else "")))

    time = next(it for it in table.columns if re.fullmatch(TIME, it))
    times, values = _seconds(table, time), table.numbers(columns)
    if (untimed := np.isnan(times) & ~np.isnan(values).all(axis=1)).any():
        raise table.error(int(untimed.argmax()), "the row has values but no time.")
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    if (repeated := np.diff(times[order]) == 0).any():
        raise table.error(
            int(order[repeated.argmax() + 1]),
            "an earlier row has the same time; remove one, or write the times with more decimals.",
        )
    unused = [table.headings[it] for it in table.columns if it != time and it not in columns]
    return Tracks(values[order], channels, times[order], unused=unused, follows_video=is_shapes)


def write_tracks(
    path: Path, tracks: Float[np.ndarray, "time channels"], rate: float, channels: Sequence[Channel]
) -> None:
    header = ["time", *(f"{it.name} ({it.unit})" if it.unit else it.name for it in channels)]
    times = np.arange(len(tracks)) / rate
    write_csv(
        path, header, np.column_stack([times.round(6), tracks.astype(float).round(3)]).tolist()
    )


def _columns_of_numbers(table: Table) -> list[str]:
    """Neither a slip nor units in the cells make a column text. `Table.numbers` refuses those."""
    filled = table.cells.apply(lambda cells: ~cells.str.lower().isin(MISSING)).to_numpy(bool)
    measured = table.is_numeric() | _cells_like(table, r"\S*\d\s*(mm|cm|px|deg|°)")
    is_text = 2 * measured.sum(axis=0) < filled.sum(axis=0)
    return [column for column, text in zip(table.columns, is_text, strict=True) if not text]


def _cells_like(table: Table, pattern: str) -> Bool[np.ndarray, "rows columns"]:
    return table.cells.apply(lambda cells: cells.str.fullmatch(pattern, case=False)).to_numpy(bool)


def _seconds(table: Table, column: str) -> Float[np.ndarray, " rows"]:
    heading = table.headings[column]
    ending = re.search(rf"\b({_MILLISECONDS})$", column)
    unit = name_and_unit(heading)[1].lower().removeprefix("in ") or (ending[1] if ending else "s")
    if not re.fullmatch(f"{_SECONDS}|{_MILLISECONDS}", unit):
        raise InputError(f"{table.name}: the column {heading} must be in s or ms")
    return table.numbers([column])[:, 0] / (1000 if re.fullmatch(_MILLISECONDS, unit) else 1)
