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
from aai_jax.formats.contours import Contours, read_contours, stack_contours
from aai_jax.formats.distances import GRID_COLUMN, Distances, read_distances
from aai_jax.formats.tables import read_table
from aai_jax.formats.tongue.sources import Source

# A film without labels is cut into this many tokens: enough to deal, with few cuts at which near
# copies fall on both sides of the split.
_STRETCHES = 10


@dataclasses.dataclass(frozen=True)
class Choice:
    """Which of the shapes to use, and on how many lines to measure contours."""

    speaker: str = ""
    vowels_only: bool = True  # Of a film whose vowels are marked, leave out the other frames.
    lines: int = LINES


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
    sources, files = _read_files(sources, notes, keep_predicted=split_rule == 1)
    if len({type(file) for file in files}) > 1:
        raise InputError("Tables of distances and contours do not mix; choose with data.include.")
    labels = pd.concat(
        [_label(f.labels, s, len(sources) > 1) for f, s in zip(files, sources, strict=True)],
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
    contours = stack_contours([contour for file in cleaned for contour in file])
    return Traced(labels, sources, notes, contours[chosen], traces)


def _read_files(
    sources: Sequence[Source], notes: list[str], keep_predicted: bool
) -> tuple[list[Source], list[Distances | Contours]]:
    """A file that holds only predictions is dropped first, so that it cannot affect the others."""
    kept, files = [], []
    for source in sources:
        file, setup = _read(source, keep_predicted), source.setup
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


def _read(source: Source, keep_predicted: bool) -> Distances | Contours:
    if source.path.suffix.lower() == ".mat":
        return read_contours(source.path)
    rows = read_table(source.path)
    if (table := rows.under_header(GRID_COLUMN)) is None:
        return read_contours(source.path, rows)
    return read_distances(table, source.setup.scale or 1.0, keep_predicted)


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
        # One dropped frame does not end a token.
        starts = (vowels != vowels.shift()) | ~frames.diff().between(0, 2)
    else:
        starts = pd.Series(labels.index * _STRETCHES // len(labels)).diff() != 0
    tokens = labels["token"].mask(labels["token"] == "", labels["place"].where(starts).ffill())
    return labels.assign(token=f"{source.name}, " + tokens.astype(str) if among_others else tokens)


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
