"""Files in, labelled shapes in millimetres out."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aai_jax.errors import InputError
from aai_jax.formats.contours import Contours, read_contours, read_palate, stack_contours
from aai_jax.formats.distances import GRID_COLUMN, Distances, read_distances
from aai_jax.formats.tables import read_table
from aai_jax.tongue import geometry
from aai_jax.tongue.geometry import Geometry
from aai_jax.tongue.grid import LINES, normal_grid
from aai_jax.tongue.shapes import LABELS, Dataset, Shapes
from aai_jax.tongue.sources import Setup, Source

_POSSIBLE_TONGUE_MM = (45.0, 220.0)  # The traced part, which ultrasound keeps short.
_STRETCHES = 10  # A film without labels is divided into this many tokens.

Measured = tuple[np.ndarray, dict[str, Geometry]]


@dataclasses.dataclass(frozen=True)
class Choice:
    """Which of the shapes to use, and on how many lines to measure contours."""

    speaker: str = ""
    vowels_only: bool = True  # Of a film whose vowels are marked, leave out the other frames.
    lines: int = LINES


def read_dataset(
    sources: Sequence[Source], choice: Choice, grids: Mapping[str, Geometry] | None = None
) -> Dataset:
    """Reads and measures every source. Speakers who are in `grids` keep the grid that they have."""
    files = [_read(source) for source in sources]
    if len({type(file) for file in files}) > 1:
        raise InputError("Tables of distances and contours do not mix; choose with data.include.")
    labels = pd.concat(
        [_label(f.labels, s, len(sources) > 1) for f, s in zip(files, sources, strict=True)],
        keys=range(len(files)),
        names=["file", "row"],
    ).reset_index(level="file")
    labels = labels.reset_index(drop=True)
    notes: list[str] = []
    chosen = _choose(labels, choice, notes)
    tables = [file for file in files if isinstance(file, Distances)]
    if tables:
        mm, laid = _join_tables(tables, sources, labels, chosen)
        if choice.lines not in (LINES, mm.shape[1]) and not grids:
            raise InputError(
                f"{sources[0].path} has {mm.shape[1]} grid lines; data.lines={choice.lines} is "
                "for contours, and cannot change a table."
            )
    else:
        contours = [file for file in files if isinstance(file, Contours)]
        traces = _Traces(contours, sources, labels, chosen)
        mm, laid = traces.measure(choice.lines, grids or {}, notes)
    whole = ~np.isnan(mm).any(axis=1)
    if (lost := chosen & ~whole).any():
        notes.append(
            f"{lost.sum()} of {chosen.sum()} shapes are left out because a grid line has no "
            f"value; the first is {labels['name'][lost].iloc[0]}."
        )
    shapes = Shapes(mm, labels[list(LABELS)]).where(chosen & whole)
    if not len(shapes):
        raise InputError(f"{sources[0].path} holds no shape with a value on every grid line.")
    if len(set(shapes.speakers)) > 1 and (nameless := shapes.speakers == "").any():
        name = shapes.labels["name"][nameless].iloc[0]
        raise InputError(f"{name}: no speaker, though other shapes have one; fill it in.")
    return Dataset(shapes, {str(name): laid[name] for name in np.unique(shapes.speakers)}, notes)


def phantom_dataset(lines: int = LINES) -> Dataset:
    """240 simulated shapes of five vowels, as many as the paper has."""
    from aai_jax import phantom

    vowels = phantom.vowel_contours()
    to_mm = phantom.MM_PER_PIXEL * geometry.standard_axes(vowels.contours)
    wall = phantom.wall() * to_mm
    laid = Geometry("wall", normal_grid(wall, lines), wall)
    names = [f"phantom {index + 1}" for index in range(len(vowels.tokens))]
    columns = (names, "phantom", vowels.vowels, vowels.tokens, "")
    labels = pd.DataFrame(dict(zip(LABELS, columns, strict=True)))
    shapes = Shapes(laid.measure(vowels.contours * to_mm), labels)
    return Dataset(shapes, {"phantom": laid}, notes=[], simulated=True)


def _read(source: Source) -> Distances | Contours:
    if source.path.suffix.lower() == ".mat":
        return read_contours(source.path)
    rows = read_table(source.path)
    if (table := rows.under_header(GRID_COLUMN)) is None:
        return read_contours(source.path, rows)
    if source.setup.wall or source.setup.tongue_length or source.setup.tip:
        raise InputError(f"{source.path} holds distances: a wall, tip or tongue length has no use.")
    return read_distances(table, source.setup.scale or 1.0)


def _label(labels: pd.DataFrame, source: Source, among_others: bool) -> pd.DataFrame:
    """Adds the manifest's labels, and gives every shape a name and a token."""
    labels = labels.assign(**source.labels, name=f"{source.name}, " + labels["place"].astype(str))
    if "token" in source.labels:
        return labels
    frames, vowels = labels["frame"], labels["vowel"]
    # Neighbouring frames are near copies, so they must share a token even if the file has none.
    if frames.isna().all() or (labels["split"] != "").any():
        starts = pd.Series(True, index=labels.index)
    elif "vowel" in source.labels:
        starts = pd.Series(labels.index == 0)
    elif (vowels != "").any():
        starts = (vowels != vowels.shift()) | ~frames.diff().between(0, 2)
    else:
        starts = pd.Series(labels.index * _STRETCHES // len(labels)).diff() != 0
    tokens = labels["token"].mask(labels["token"] == "", labels["place"].where(starts).ffill())
    return labels.assign(token=f"{source.name}, " + tokens.astype(str) if among_others else tokens)


def _choose(labels: pd.DataFrame, choice: Choice, notes: list[str]) -> np.ndarray:
    chosen = np.ones(len(labels), dtype=bool)
    if choice.speaker:
        chosen = (labels["speaker"].str.lower() == choice.speaker.lower()).to_numpy()
        if not chosen.any():
            known = sorted(set(labels["speaker"]))
            raise InputError(f"There is no speaker '{choice.speaker}' among {known}.")
    marked = (labels["vowel"] != "").to_numpy()
    between = chosen & ~marked & labels["frame"].notna().to_numpy()
    if choice.vowels_only and between.any() and (chosen & marked).any():
        notes.append(f"{between.sum()} frames outside vowels are left out (data.vowels_only).")
        return chosen & ~between
    return chosen


def _join_tables(
    tables: list[Distances], sources: Sequence[Source], labels: pd.DataFrame, chosen: np.ndarray
) -> Measured:
    lines = tables[0].mm.shape[1]
    for table, source in zip(tables, sources, strict=True):
        if table.mm.shape[1] != lines:
            raise InputError(f"{source.path} has {table.mm.shape[1]} grid lines, not {lines}.")
    mm = np.concatenate([table.mm for table in tables])
    points = np.concatenate(
        [np.full((*t.mm.shape, 2), np.nan) if t.points is None else t.points for t in tables]
    )
    usable = labels[chosen & ~np.isnan(mm).any(axis=1)]
    speakers = usable.groupby("speaker").groups.items()
    return mm, {name: geometry.implied_by(mm[rows], points[rows]) for name, rows in speakers}


@dataclasses.dataclass(frozen=True)
class _Traces:
    """The contours of all files, to be measured one speaker at a time."""

    files: list[Contours]
    sources: Sequence[Source]
    labels: pd.DataFrame
    chosen: np.ndarray

    def measure(self, lines: int, grids: Mapping[str, Geometry], notes: list[str]) -> Measured:
        points = stack_contours([c for f in self.files for c in geometry.without_strays(f.points)])
        usable = self.labels[self.chosen & (np.sum(~np.isnan(points[..., 0]), axis=1) >= 3)]
        setups = [self.sources[file].setup for file in set(usable["file"])]
        walled = all(setup.wall for setup in setups)
        if not walled and any(setup.wall for setup in setups):
            notes.append("Some speakers have no wall, so all get a fan and their lines correspond.")
        mm, laid = np.full((len(points), lines), np.nan), {}
        for speaker, rows in usable.groupby("speaker"):
            own = sorted(set(rows["file"]))
            source, contours = self.sources[own[0]], points[rows.index]
            try:
                if any(self.sources[file].setup != source.setup for file in own):
                    raise InputError("its speaker has two walls or scales; name them differently.")
                to_mm = _to_standard_frame(contours, self.files[own[0]], source, notes)
                if speaker in grids and grids[speaker].convention in ("wall", "fan"):
                    laid[speaker] = grids[speaker]
                elif walled:
                    wall = read_palate(Path(source.setup.wall)) * to_mm
                    laid[speaker] = geometry.along_wall(wall, contours * to_mm, lines)
                else:
                    laid[speaker] = geometry.polar_fan(contours * to_mm, lines)
            except InputError as error:
                raise InputError(f"{source.path}: {error}") from error
            mm[rows.index] = laid[speaker].measure(contours * to_mm)
        return mm, laid


def _to_standard_frame(
    contours: np.ndarray, file: Contours, source: Source, notes: list[str]
) -> np.ndarray:
    """The factors for x and y."""
    tip = source.setup.tip
    if not tip and file.tip is not None:
        first, last = np.median(geometry.ends(contours)[..., 0], axis=0)
        tip = "left" if (first < last) == (file.tip == 0) else "right"
    signs = geometry.standard_axes(contours, tip)
    scale = _scale(geometry.typical_length(contours), file.in_pixels, source.setup)
    notes.append(
        f"{source.name}: the tip is to the {'left' if signs[0] > 0 else 'right'}, y points "
        f"{'up' if signs[1] > 0 else 'down'}, and one unit is {scale:.4g} mm."
    )
    return signs * scale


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
