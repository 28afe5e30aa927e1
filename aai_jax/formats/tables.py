"""The one reader of users' delimited text, whatever spreadsheet or script saved it."""

from __future__ import annotations

import csv
import dataclasses
import io
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

import chardet
import clevercsv
import numpy as np
import pandas as pd
from jaxtyping import Float, Shaped

from aai_jax.errors import InputError

MISSING = ("", "*", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]
_ROLES = [
    "speaker",
    "vowel",
    "token",
    "split",
    "frame",
    "time",
    "contour",
    "point",
    "spline",
    "coord",
    "value",
    "x",
    "y",
]
_DELIMITERS = [",", ";", "\t", "|", " "]


def decode_text(data: bytes) -> str:
    """Text in whichever encoding it was saved in, without a byte-order mark."""
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return data.decode(found["encoding"] or "utf-8", errors="replace")


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells as stripped text. The index holds each row's line in the file, for messages."""

    name: str
    cells: pd.DataFrame
    headings: Mapping[str, str] = dataclasses.field(default_factory=dict)  # As they were written.

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list:
        return list(self.cells.columns)

    def error(self, row: int, cause: str) -> InputError:
        """An error that points at the file's line for a row, counted from 0."""
        return InputError(f"{self.name}, line {self.cells.index[row]}: {cause}")

    def rows(self, chosen: slice | np.ndarray) -> Table:
        return dataclasses.replace(self, cells=self.cells.iloc[chosen])

    def under_header(self, pattern: str, roles: str = "") -> Table | None:
        """The rows below the first one with a cell that matches, named by that row; else None.

        Names are compared and returned in lower case, with single spaces and no `(unit)`.
        `roles` renames columns first, as in `with_names`.
        """
        own = [re.escape(it) for role, it in _roles(roles).items() if re.fullmatch(pattern, role)]
        row = self.header_row("|".join([pattern, *own]))
        return None if row is None else self._named_by(row).with_names(roles)

    def with_names(self, roles: str) -> Table:
        """With `vowel=target`, the column `target` becomes `vowel`. With `vowel=`, none is."""
        table = self
        for role, name in _roles(roles).items():
            if name and name not in self.columns:
                raise InputError(f"{self.name} has no column {name!r}, only {self.columns}.")
            cells = table.cells.assign(**{role: self.cells[name] if name else ""})
            headings = {**table.headings, role: self.headings.get(name, name)}
            table = Table(self.name, cells, headings)
        renamed = set(_roles(roles).values()) & set(self.columns) - set(_roles(roles))
        return dataclasses.replace(table, cells=table.cells.drop(columns=list(renamed)))

    def header_row(self, pattern: str) -> int | None:
        # A row of numbers is no header, even if its speaker is called G1.
        for row in np.flatnonzero(self.rows(slice(50)).is_numeric().sum(axis=1) < 2).tolist():
            if any(re.fullmatch(pattern, _column_name(cell)) for cell in self.cells.iloc[row]):
                return row
        return None

    def _named_by(self, row: int) -> Table:
        names = [_column_name(cell) for cell in self.cells.iloc[row]]
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise self.error(row, f"two columns are named {repeated[0]!r}; rename one.")
        below = self.cells.iloc[row + 1 :]
        # Files that were joined end to end repeat their header.
        body = Table(self.name, below[(below != self.cells.iloc[row]).any(axis=1)])
        width = max(i for i, name in enumerate(names) if name) + 1
        if (overfull := (body.cells.iloc[:, width:] != "").any(axis=1).to_numpy()).any():
            raise body.error(
                int(overfull.argmax()),
                f"more cells than the header's {width}. If commas mark decimals, "
                "separate the columns with semicolons.",
            )
        named = [i for i, name in enumerate(names) if name]
        headings = {names[i]: self.cells.iloc[row, i] for i in named}
        return Table(self.name, body.cells.iloc[:, named].set_axis([*headings], axis=1), headings)

    def text(self, column: Hashable) -> Shaped[np.ndarray, " rows"]:
        """A column's labels; empty where the cell, or the whole column, is missing."""
        if column not in self.cells:
            return np.full(len(self), "")
        cells = self.cells[column].str.normalize("NFC")
        # A leading apostrophe only keeps a spreadsheet from running the label as a formula.
        cells = cells.str.replace(r"^'([=+\-@])", r"\1", regex=True)
        return cells.mask(cells.str.lower().isin(MISSING), "").to_numpy(dtype=str)

    def numbers(self, columns: Sequence[Hashable]) -> Float[np.ndarray, "rows columns"]:
        """Columns as numbers, with decimal points or decimal commas; NaN where missing."""
        cells = pd.Series(self.cells[list(columns)].to_numpy().ravel(), dtype="str")
        values = _to_numbers(cells)

        def refuse(faulty: np.ndarray, cause: Callable[[str], str]) -> None:
            if faulty.any():
                row, column = divmod(int(faulty.argmax()), len(columns))
                name = columns[column]
                place = f"column {name + 1 if isinstance(name, int) else name}"
                raise self.error(row, f"{place}: {cause(cells[faulty.argmax()])}")

        refuse(
            ~np.isfinite(values) & ~cells.str.lower().isin(MISSING).to_numpy(),
            lambda cell: f"{cell[:40]!r} is not a number; correct it or leave the cell empty.",
        )
        if cells.str.contains(".", regex=False).any():
            refuse(
                cells.str.contains(",", regex=False).to_numpy(),
                lambda cell: f"{cell!r} has a comma where others have a point; use one of them.",
            )
        return values.reshape(len(self), len(columns))

    def without_header(self) -> Table | None:
        """The rows below any title, if they begin with numbers and not with names; else None."""
        top = self.rows(slice(50))
        given = ~top.cells.map(str.lower).isin(MISSING).to_numpy()
        first = int(np.argmax(given.sum(axis=1) > 2))
        numeric = top.is_numeric()[first]
        is_bare = numeric.sum() > 2 and (numeric == given[first]).all()
        return self.rows(slice(first, None)) if is_bare else None

    def is_numeric(self) -> Shaped[np.ndarray, "rows columns"]:
        """Which cells hold a number."""
        cells = pd.Series(self.cells.to_numpy().ravel(), dtype="str")
        return np.isfinite(_to_numbers(cells)).reshape(self.cells.shape)


def name_and_unit(heading: str) -> tuple[str, str]:
    """`TT_x` and `mm`, from `TT_x (mm)` or `TT_x [mm]`."""
    match = re.search(r"[(\[\uff08](.*)[)\]\uff09]$", heading)  # Full-width brackets too.
    return (heading[: match.start()].strip(), match[1].strip()) if match else (heading, "")


def _column_name(cell: str) -> str:
    """`' G1 (mm)'` and `'g1'` name the same column."""
    return " ".join(name_and_unit(cell)[0].lower().replace("_", " ").split())


def _roles(setting: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in setting.split(",") if pair.strip()]
    if not all(role.strip() and equals for role, equals, _ in pairs):
        raise InputError(f"data.columns is like vowel=target,contour=image, not {setting!r}")
    roles = {_column_name(role): _column_name(name) for role, _, name in pairs}
    if unknown := [it for it in roles if it not in _ROLES and not re.fullmatch(r"g\d+", it)]:
        raise InputError(
            f"data.columns has no role {unknown[0]}, only {', '.join(_ROLES)} and g1 on"
        )
    return roles


def read_table(path: Path | str) -> Table:
    """Every row that is not blank or a `#` comment, in columns numbered from 0."""
    try:
        return parse_table(str(path), Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def parse_table(path: str, data: bytes) -> Table:
    """As `read_table`, for a file's content. `path` names it in messages."""
    text = decode_text(data)
    if "\0" in text or text.startswith("PK\x03\x04"):
        raise InputError(f"{path} is not a text table; save it as CSV.")
    lines = io.StringIO(text, newline=None).readlines()
    delimiter = _delimiter(lines)
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("# "):
                rows[reader.line_num] = cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; check its quotes.") from error
    if not rows:
        raise InputError(f"{path} is empty.")
    width = max(map(len, rows.values()))
    padded = [row + [""] * (width - len(row)) for row in rows.values()]
    return Table(path, pd.DataFrame(padded, index=list(rows), dtype="str"))


def _delimiter(lines: list[str]) -> str:
    sample = "".join([line for line in lines if line.strip()][:40])
    dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _to_numbers(cells: pd.Series) -> Float[np.ndarray, " cells"]:
    plain = cells.str.replace(",", ".", regex=False).str.replace("\N{MINUS SIGN}", "-", regex=False)
    return pd.to_numeric(plain, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
