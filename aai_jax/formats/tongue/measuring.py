"""Fits each speaker's axes, scale and grid on training shapes, and measures all shapes so."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from aai_jax.data.tongue import geometry
from aai_jax.data.tongue.geometry import Geometry
from aai_jax.data.tongue.shapes import LABELS, ShapeCorpus, Shapes
from aai_jax.errors import InputError
from aai_jax.formats.contours import Contours, read_palate
from aai_jax.formats.tongue.reading import Tabulated, Traced
from aai_jax.formats.tongue.sources import Setup

# The traced part of a tongue. Ultrasound may show a third of a woman's 140 mm; X-rays show all of
# a man's 175 mm. A length outside this range means that the unit is wrong.
_POSSIBLE_TONGUE_MM = (45.0, 220.0)
_FEWEST_POINTS = 3  # Two points cannot show which way the tongue arches.


def measure(
    read: Tabulated | Traced,
    lines: int,
    known: Mapping[str, Geometry] | None = None,
    fit_on_all: bool = False,
) -> ShapeCorpus:
    """The shapes that have a distance on every line.

    Speakers in `known` keep their grid. `fit_on_all` ignores the split, and so is not for training.
    """
    labels, notes = read.labels, list(read.notes)
    if fit_on_all:
        read = dataclasses.replace(read, labels=labels.assign(split="train"))
    if isinstance(read, Tabulated):
        mm, grids = read.mm, _implied_grids(read)
    else:
        mm, grids = _measure_contours(read, lines, known or {}, notes)
    lost = np.isnan(mm).any(axis=1)
    if lost.all():
        raise InputError(f"{read.sources[0].path} holds no shape with a value on every grid line.")
    if lost.any():
        notes.append(
            f"{lost.sum()} of {len(lost)} shapes are left out because a grid line has no "
            f"value; the first is {labels['name'][lost].iloc[0]}."
        )
    shapes = Shapes(mm, labels[list(LABELS)]).where(~lost)
    if len(set(shapes.speakers)) > 1 and (nameless := shapes.speakers == "").any():
        name = shapes.labels["name"][nameless].iloc[0]
        raise InputError(f"{name}: no speaker, though other shapes have one; fill it in.")
    return ShapeCorpus(
        shapes, {str(name): grids[name] for name in np.unique(shapes.speakers)}, notes
    )


def _to_fit_on(rows: pd.DataFrame) -> pd.DataFrame:
    """A speaker's training rows; without any, their validation rows, and last their test rows."""
    for split in ("train", "valid"):
        if (rows["split"] == split).any():
            return rows[rows["split"] == split]
    return rows


def _implied_grids(read: Tabulated) -> dict[str, Geometry]:
    grids = {}
    for speaker, rows in read.labels[~np.isnan(read.mm).any(axis=1)].groupby("speaker"):
        fitted = _to_fit_on(rows).index
        grids[speaker] = geometry.implied_by(read.mm[fitted], read.points[fitted])
    return grids


def _measure_contours(
    read: Traced, lines: int, known: Mapping[str, Geometry], notes: list[str]
) -> tuple[Float[np.ndarray, "shapes lines"], dict[str, Geometry]]:
    usable = read.labels[np.sum(~np.isnan(read.contours[..., 0]), axis=1) >= _FEWEST_POINTS]
    has_wall = np.array([bool(read.sources[file].setup.wall) for file in usable["file"]], bool)
    # A speaker who is only tested must not decide how the others are measured.
    use_walls = has_wall[(usable["split"] != "test").to_numpy()].all()
    if not use_walls and has_wall.any():
        notes.append("Some speakers have no wall, so all get a fan and their lines correspond.")
    elif use_walls and not has_wall.all():
        notes.append(
            f"The test speakers {sorted(set(usable['speaker'][~has_wall]))} have no wall and get "
            "a fan. Their lines do not correspond to the others', which makes their scores worse."
        )
    mm, grids = np.full((len(read.labels), lines), np.nan), {}
    for speaker, rows in usable.groupby("speaker"):
        fitted = _to_fit_on(rows)
        first = fitted["file"].iloc[0]
        source, contours = read.sources[first], read.contours[fitted.index]
        earlier = known.get(speaker)
        try:
            if any(read.sources[file].setup != source.setup for file in set(rows["file"])):
                raise InputError("its speaker has two walls or scales; name them differently.")
            to_mm = _to_standard_frame(contours, read.files[first], source.setup, earlier)
            if earlier and earlier.convention in ("wall", "fan"):
                laid = earlier
            elif use_walls and source.setup.wall:
                wall = read_palate(Path(source.setup.wall), source.setup.has_scale) * to_mm
                laid = geometry.along_wall(wall, contours * to_mm, lines)
                if np.mean(laid.measure(contours * to_mm) == 0) > 0.5:
                    raise InputError(
                        "its contours lie beyond the wall; trace both on the same axes."
                    )
            else:
                laid = geometry.polar_fan(contours * to_mm, lines)
        except geometry.TooShortError as error:
            if usable["speaker"].nunique() == 1:
                raise InputError(f"{source.path}: {error}") from error
            notes.append(f"{source.name} is left out: {error}")
            continue
        except InputError as error:
            raise InputError(f"{source.path}: {error}") from error
        notes.append(
            f"{source.name}: the tip is to the {'left' if to_mm[0] > 0 else 'right'}, y points "
            f"{'up' if to_mm[1] > 0 else 'down'}, and one unit is {abs(to_mm[0]):.4g} mm."
        )
        grids[speaker] = laid._replace(to_mm=to_mm)
        mm[rows.index] = laid.measure(read.contours[rows.index] * to_mm)
    return mm, grids


def _to_standard_frame(
    contours: geometry.Contours, file: Contours, setup: Setup, earlier: Geometry | None
) -> Float[np.ndarray, "2"]:
    """The factors for x and y. What was fitted for an `earlier` grid is not fitted again."""
    stored = earlier.to_mm if earlier else None
    tip = setup.tip
    if not tip and file.tip is not None:
        first, last = np.median(geometry.ends(contours)[..., 0], axis=0)
        tip = "left" if (first < last) == (file.tip == 0) else "right"
    signs = geometry.standard_axes(contours, tip) if tip or stored is None else np.sign(stored)
    if stored is not None and setup.tongue_length:
        return signs * np.abs(stored)
    return signs * _scale(geometry.typical_length(contours), file.in_pixels, setup)


def _scale(length: float, in_pixels: bool, setup: Setup) -> float:
    advice = "give data.scale (mm per pixel) or, if the whole tongue shows, data.tongue_length."
    if setup.tongue_length and length:
        return setup.tongue_length / length
    if in_pixels and not setup.scale:
        raise InputError(f"its points are pixels; {advice}")
    scale = setup.scale or 1.0
    if not _POSSIBLE_TONGUE_MM[0] <= length * scale <= _POSSIBLE_TONGUE_MM[1]:
        raise InputError(f"its tongue would be {length * scale:.0f} mm long; {advice}")
    return scale
