"""The splines that Articulate Assistant Advanced exports, in each of its layouts."""

import fnmatch
import re
from collections.abc import Collection

import numpy as np
from jaxtyping import Float

from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.contours.content import Contours, Hints
from aai_jax.formats.labels import label_columns, read_labels, tell_columns
from aai_jax.formats.tables import Table

POINT = r"x ?(\d+)( .*)?"
BLOCK = r"(x,y|r mm|r%|angle|confidence) values of spline (.*)"
FAN_COLUMNS = 2 * 42
_COUNT = r"number of points of spline (.*)"


def read_named_points(table: Table, hints: Hints) -> Contours:
    """Columns such as `X0 DLC_Tongue`, where other splines may stand beside the tongue's."""
    splines: dict[str, list[str]] = {}
    for name in table.columns:
        if (match := re.fullmatch(POINT, name)) and f"y{name[1:]}" in table.columns:
            splines.setdefault((match[2] or "").strip(), []).extend([name, f"y{name[1:]}"])
    columns = splines[_tongue_among(table.name, splines, hints.parts)]
    of_splines = [name for name in table.columns if re.fullmatch(r"[xyc] ?\d+( .*)?", name)]
    tell_columns(table, label_columns(table).values(), unsaid=of_splines)
    points = table.numbers(columns).reshape(len(table), len(columns) // 2, 2)
    return Contours(points, read_labels(table), in_pixels=False)


def read_blocks(rows: Table, header: int, hints: Hints) -> Contours:
    """One heading, such as `R mm values of spline "Tongue"`, stands for a cell for each point."""
    headings = [
        it.lower().replace("_", " ").replace('"', "") for it in rows.cells.iloc[header] if it
    ]
    body = rows.rows(slice(header + 1, None))
    body = body.rows((body.cells.iloc[:, 0] != rows.cells.iloc[header, 0]).to_numpy())
    blocks: dict[tuple[str, str], range] = {}
    singles: dict[str, int] = {}
    counts: dict[str, int] = {}
    place = 0
    for heading in headings:
        if block := re.fullmatch(BLOCK, heading):
            count = counts.get(block[2]) or _points_per_block(body, headings)
            blocks[block[1], block[2]] = range(place, place + count * _cells_per_point(heading))
            place = blocks[block[1], block[2]].stop
            continue
        if counted := re.fullmatch(_COUNT, heading):
            numbers = body.numbers([place])[:, 0]
            if (differs := numbers != numbers[:1]).any():
                raise body.error(int(differs.argmax()), "the number of points changes.")
            counts[counted[1]] = int(numbers.max(initial=0))
        else:
            singles["time" if heading == "time of sample in recording" else heading] = place
        place += 1
    if place > len(rows.columns):
        raise rows.error(header, "the rows are too short for these headings; export them again.")
    tongue = _tongue_among(rows.name, dict.fromkeys(name for _, name in blocks), hints.parts)
    values = {kind: body.numbers(it) for (kind, name), it in blocks.items() if name == tongue}
    points = _points(rows.name, values)
    cells = body.cells[list(singles.values())].set_axis(list(singles), axis=1)
    table = Table(rows.name, cells).with_names(hints.columns)
    tell_columns(table, label_columns(table).values())
    return Contours(points, read_labels(table), in_pixels=False)


def read_fan(rows: Table) -> Contours:
    """No header: speaker, time, date, prompt, label and any others, then the 42 fan lines."""
    leading = _widest(rows) - FAN_COLUMNS
    dated = rows.cells.iloc[0, :leading].str.contains(r"\d+[/.-]\d+[/.-]\d+").tolist()
    if leading < 5 or dated[:3] != [False, False, True]:
        raise rows.error(
            0, "without a header, AAA's columns must start: speaker, time, date, prompt, label."
        )
    points = rows.numbers(range(leading, leading + FAN_COLUMNS)).reshape(len(rows), -1, 2)
    named = rows.cells[[0, 2, 4]].set_axis(["speaker", "token", "vowel"], axis=1)
    tell(rows.name, "columns 1, 3 and 5 are the speaker, token and vowel, and the last 84 the fan")
    return Contours(points, read_labels(Table(rows.name, named)), in_pixels=False)


def _tongue_among(name: str, splines: Collection[str], wanted: str) -> str:
    pattern = wanted.lower().replace("_", " ") or "*tongue*"
    found = fnmatch.filter(splines, pattern)
    if len(found) > 1:
        found = fnmatch.filter(found, "*tongue*")
    if not (found or wanted):  # A spline that is called something else could be the palate.
        found = fnmatch.filter(splines, "")
    if len(found) != 1:
        raise InputError(
            f"{name} should hold one tongue spline, but has {list(splines)}; "
            "say which with data.parts."
        )
    if others := [it for it in splines if it not in found]:
        tell(name, f"the spline {found[0]!r} is the tongue, not {others} (see data.parts)")
    return found[0]


def _points(name: str, values: dict[str, np.ndarray]) -> Float[np.ndarray, "contours points 2"]:
    if "x,y" in values:
        points = values["x,y"].reshape(len(values["x,y"]), -1, 2).copy()
    elif "r mm" in values and "angle" in values:
        angles = values["angle"]
        angles = np.radians(angles) if np.nanmax(np.abs(angles)) > 2 * np.pi else angles
        if np.nanmin(angles) < 0:  # They count from straight up, and not from the x axis.
            angles = np.pi / 2 - angles
        points = values["r mm"][..., None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    else:
        raise InputError(f"{name} needs the spline's X,Y values, or its R mm and Angle values.")
    points[(points == 0).all(axis=-1) | (values.get("confidence", 1) == 0)] = np.nan
    return points


def _points_per_block(body: Table, headings: list[str]) -> int:
    """Without a column that gives it, it follows from the length of the rows."""
    widths = [_cells_per_point(heading) for heading in headings]
    count, spare = divmod(_widest(body) - widths.count(0), sum(widths))
    if spare or count < 3:
        raise InputError(f"{body.name}: export it with the number of points of each spline.")
    return count


def _cells_per_point(heading: str) -> int:
    return 0 if not re.fullmatch(BLOCK, heading) else 2 if heading.startswith("x,y") else 1


def _widest(rows: Table) -> int:
    return int(np.flatnonzero((rows.cells != "").any()).max(initial=-1)) + 1
