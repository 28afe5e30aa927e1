"""Files in, labelled distances or contours out. Nothing is fitted here."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from aai_jax.data.tongue import geometry
from aai_jax.data.tongue.grid import LINES
from aai_jax.data.tongue.shapes import LABELS, Shapes
from aai_jax.errors import InputError
from aai_jax.formats.choices import summarised
from aai_jax.formats.contours import Contours, Hints, comes_back, read_contours, stack_contours
from aai_jax.formats.distances import GRID_COLUMN, Distances, read_distances
from aai_jax.formats.tables import read_table
from aai_jax.formats.tongue.sources import Source

# A film without labels is cut into this many tokens: enough to deal, with few cuts at which near
# copies fall on both sides of the split.
_STRETCHES = 10
_LEAST_WHOLE = 0.75  # The share of a contour's points that must lie in one stretch.


@dataclasses.dataclass(frozen=True)
class Choice:
    """Which of the shapes to use, and on how many lines to measure contours."""

    speaker: str = ""
    vowels_only: bool = True  # Of a film whose vowels are marked, leave out the other frames.
    lines: int = LINES
    columns: str = ""  # These two are the readers' `Hints`.
    parts: str = ""


@dataclasses.dataclass(frozen=True)
class Tabulated:
    """The chosen rows of tables of distances. Missing values are NaN."""

    labels: pd.DataFrame
    sources: list[Source]
    notes: list[str]
    mm: Float[np.ndarray, "shapes lines"]
    points: Float[np.ndarray, "shapes lines 2"]
    has_predictions: bool  # Only under split rule 1, which does not skip them.

    @property
    def shapes(self) -> Shapes:
        return Shapes(self.mm, self.labels[list(LABELS)])


@dataclasses.dataclass(frozen=True)
class Traced:
    """The chosen contours, in their own units. The label `file` indexes `sources` and `files`."""

    labels: pd.DataFrame
    sources: list[Source]
    notes: list[str]
    contours: Float[np.ndarray, "shapes points 2"]
    files: list[Contours]


def read_shapes(
    sources: Sequence[Source], choice: Choice, split_rule: int = 2
) -> Tabulated | Traced:
    """Reads and labels every source. Shapes with gaps stay, so that no value decides the split."""
    notes: list[str] = []
    with summarised():
        sources, files = _read_files(sources, choice, notes, keep_predicted=split_rule == 1)
    if len({type(file) for file in files}) > 1:
        raise InputError("Tables of distances and contours do not mix; choose with data.include.")
    labels = pd.concat(
        [
            _label(f.labels, s, len(sources), split_rule)
            for f, s in zip(files, sources, strict=True)
        ],
        keys=range(len(files)),
        names=["file", "row"],
    ).reset_index(level="file")
    chosen = _choose(labels, choice, notes, split_rule)
    if not chosen.any():
        raise InputError(f"{sources[0].path} holds no shape.")
    labels = labels[chosen].reset_index(drop=True)
    if tables := [file for file in files if isinstance(file, Distances)]:
        mm, points = _join_tables(tables, sources)
        has_predictions = split_rule == 1 and any(table.predicted for table in tables)
        return Tabulated(labels, sources, notes, mm[chosen], points[chosen], has_predictions)
    traces = [file for file in files if isinstance(file, Contours)]
    cleaned = (
        geometry.without_strays(file.points, count_padding=split_rule == 1) for file in traces
    )
    contours = stack_contours([contour for file in cleaned for contour in file])[chosen]
    if split_rule > 1:
        seen = np.concatenate([_count_points(file.points) for file in traces])[chosen]
        contours[_broken(contours, seen, labels["name"], notes)] = np.nan
    return Traced(labels, sources, notes, contours, traces)


def _count_points(contours: Float[np.ndarray, "shapes points 2"]) -> np.ndarray:
    return np.sum(~np.isnan(contours).any(axis=-1), axis=1)


def _broken(
    contours: Float[np.ndarray, "shapes points 2"],
    seen: np.ndarray,
    names: pd.Series,
    notes: list[str],
) -> Bool[np.ndarray, " shapes"]:
    """Those that cannot be a whole tongue. `seen` counts each one's points with its strays."""
    tangled = np.array([comes_back(contour) for contour in contours])
    if tangled.mean() > 0.5:
        raise InputError(
            f"{names[tangled].iloc[0]}: this contour, like most, comes back on itself, which a "
            "tongue does not. Give each contour's points in order, from one end to the other."
        )
    torn = _count_points(contours) < _LEAST_WHOLE * seen
    for broken, why in ((tangled, "come back on themselves"), (torn, "are broken by a long gap")):
        if broken.any():
            notes.append(f"{broken.sum()} contours {why}; the first is {names[broken].iloc[0]}.")
    return tangled | torn


def _read_files(
    sources: Sequence[Source], choice: Choice, notes: list[str], keep_predicted: bool
) -> tuple[list[Source], list[Distances | Contours]]:
    """A file that holds only predictions is dropped first, so that it cannot affect the others."""
    kept, files = [], []
    for source in sources:
        file, setup = _read(source, choice, keep_predicted), source.setup
        if isinstance(file, Distances):
            if file.predicted and not keep_predicted:
                notes.append(
                    f"{source.name}: {file.predicted} shapes are skipped because they are marked "
                    "as predicted."
                )
                if not len(file.mm):
                    continue
            if setup.wall or setup.tongue_length or setup.tip:
                raise InputError(
                    f"{source.path} holds distances: a wall, tip or tongue length has no use."
                )
        kept.append(source)
        files.append(file)
    if not files:
        raise InputError(
            f"{sources[0].path} holds only predicted shapes (its column `predicted` is 1), and "
            "there are no others; give shapes that were measured."
        )
    return kept, files


def _read(source: Source, choice: Choice, keep_predicted: bool) -> Distances | Contours:
    if source.path.suffix.lower() == ".mat":
        return read_contours(source.path)
    rows = read_table(source.path)
    if (table := rows.under_header(GRID_COLUMN, choice.columns)) is None:
        hints = Hints(choice.columns, choice.parts, source.setup.has_scale)
        return read_contours(source.path, rows, hints)
    return read_distances(table, source.setup.scale or 1.0, keep_predicted)


def _label(labels: pd.DataFrame, source: Source, files: int, split_rule: int) -> pd.DataFrame:
    """Adds the manifest's labels, and gives every shape a name and a token."""
    labels = labels.assign(**source.labels, name=f"{source.name}, " + labels["place"].astype(str))
    if "token" in source.labels:
        return labels
    frames, vowels = labels["frame"], labels["vowel"]
    if files == 1 and labels["token"].nunique() == 1 and frames.notna().all():
        labels = labels.assign(token="")  # One recording, which must be divided within itself.
    is_one_of_many_clips = split_rule > 1 and len(labels) <= _STRETCHES <= files
    # Neighbouring frames are near copies, so they must share a token even if the file has none.
    if frames.isna().all() or (labels["split"] != "").any():
        starts = pd.Series(True, index=labels.index)
    elif "vowel" in source.labels or (is_one_of_many_clips and not (vowels != "").any()):
        starts = pd.Series(labels.index == 0)
    elif (vowels != "").any():
        # One dropped frame does not end a token.
        starts = (vowels != vowels.shift()) | ~frames.diff().between(0, 2)
        if split_rule > 1:
            starts |= labels["take"] != labels["take"].shift()
    else:
        starts = pd.Series(labels.index * _STRETCHES // len(labels)).diff() != 0
    tokens = labels["token"].mask(labels["token"] == "", labels["place"].where(starts).ffill())
    return labels.assign(token=f"{source.name}, " + tokens.astype(str) if files > 1 else tokens)


def _choose(
    labels: pd.DataFrame, choice: Choice, notes: list[str], split_rule: int
) -> Bool[np.ndarray, " shapes"]:
    chosen = np.ones(len(labels), dtype=bool)
    if choice.speaker:
        chosen = (labels["speaker"].str.lower() == choice.speaker.lower()).to_numpy()
        if not chosen.any():
            known = sorted(set(labels["speaker"]))
            raise InputError(f"There is no speaker '{choice.speaker}' among {known}.")
    marked = chosen & (labels["vowel"] != "").to_numpy()
    between = chosen & ~marked & labels["frame"].notna().to_numpy()
    is_test = (labels["split"] == "test").to_numpy()
    if split_rule > 1 and not (marked & ~is_test).any():
        between &= is_test  # Vowels in the test split must not decide which frames train.
    if choice.vowels_only and between.any() and marked.any():
        notes.append(f"{between.sum()} frames outside vowels are left out (data.vowels_only).")
        return chosen & ~between
    return chosen


def _join_tables(
    tables: list[Distances], sources: Sequence[Source]
) -> tuple[Float[np.ndarray, "shapes lines"], Float[np.ndarray, "shapes lines 2"]]:
    lines = tables[0].mm.shape[1]
    for table, source in zip(tables, sources, strict=True):
        if table.mm.shape[1] != lines:
            raise InputError(f"{source.path} has {table.mm.shape[1]} grid lines, not {lines}.")
    points = [np.full((*t.mm.shape, 2), np.nan) if t.points is None else t.points for t in tables]
    return np.concatenate([table.mm for table in tables]), np.concatenate(points)
