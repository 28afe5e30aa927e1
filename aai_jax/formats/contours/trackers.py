"""The files of EdgeTrak, GetContours and DeepLabCut, which are all in pixels."""

import fnmatch
import re
from pathlib import Path

import numpy as np

from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.contours.content import Contours, stack_contours
from aai_jax.formats.labels import frame_labels
from aai_jax.formats.matlab import read_structs
from aai_jax.formats.tables import Table

_LEAST_LIKELIHOOD = 0.6  # DeepLabCut's own default cut-off.


def read_getcontours(path: Path) -> Contours:
    frames = [it for it in read_structs(path) if np.shape(it.get("XY", ()))[1:] == (2,)]
    if not frames:
        raise InputError(f"{path} holds no GetContours structure with a field XY.")
    numbers = np.array([frame.get("FRAME", index + 1) for index, frame in enumerate(frames)])
    notes = [note if isinstance(note := frame.get("NOTE"), str) else "" for frame in frames]
    points = stack_contours([frame["XY"] for frame in frames])
    return Contours(points, frame_labels(numbers, notes), in_pixels=True)


def read_edgetrak(rows: Table) -> Contours:
    """A row for each point, and an x and a y column for each frame."""
    values = rows.numbers(rows.columns)
    values = values[:, : np.flatnonzero(~np.isnan(values).all(axis=0)).max(initial=0) + 1]
    if values.shape[1] % 2:
        raise rows.error(0, "an odd number of columns; EdgeTrak has an x and a y for each frame.")
    points = values.reshape(len(values), -1, 2).swapaxes(0, 1).copy()
    points[(points <= 0).all(axis=-1)] = np.nan
    return Contours(points, frame_labels(np.arange(len(points)) + 1), in_pixels=True)


def read_deeplabcut(rows: Table, wanted: str) -> Contours:
    headings = rows.cells.iloc[:5, 0].str.lower().tolist()
    first = headings.index("bodyparts")
    if headings[first + 1 : first + 2] != ["coords"]:
        raise rows.error(first, "DeepLabCut's row of coords should follow its bodyparts.")
    parts, axes = (rows.cells.iloc[row].str.lower().tolist() for row in (first, first + 1))
    if "individuals" in headings and len(set(rows.cells.iloc[first - 1, 1:]) - {""}) > 1:
        raise rows.error(first - 1, "it tracks several individuals; keep the tongue's columns.")
    column = {key: index for index, key in enumerate(zip(parts, axes, strict=True))}
    names = [part for part, axis in column if axis == "x" and (part, "y") in column]
    names = _tongue_parts(rows.name, names, wanted)
    body = rows.rows(slice(first + 2, None))
    points = np.stack([body.numbers([column[name, axis] for name in names]) for axis in "xy"], -1)
    if all((name, "likelihood") in column for name in names):
        likelihoods = body.numbers([column[name, "likelihood"] for name in names])
        points[likelihoods < _LEAST_LIKELIHOOD] = np.nan
    tip = next((end for end in (0, -1) if "tip" in names[end]), None)
    return Contours(points, frame_labels(np.arange(len(points))), in_pixels=True, tip=tip)


def _tongue_parts(name: str, parts: list[str], wanted: str) -> list[str]:
    globs = [it.strip() for it in wanted.lower().split(",")] if wanted else []
    if unknown := [glob for glob in globs if not fnmatch.filter(parts, glob)]:
        raise InputError(f"{name} has no part {unknown[0]!r}, only {', '.join(parts)}.")
    chosen = [part for glob in globs for part in fnmatch.filter(parts, glob)]
    chosen = chosen or [part for part in parts if re.search("tongue|vallecula", part)]
    if len(chosen) < 3:
        raise InputError(
            f"{name} has no three parts that are named as a tongue, only {', '.join(parts)}; if "
            "some are a tongue's, list them in order as data.parts."
        )
    if left := [part for part in parts if part not in chosen]:
        tell(name, f"the tongue is {', '.join(chosen)}; left out: {', '.join(left)}")
    return chosen
