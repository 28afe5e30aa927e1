"""Where the two papers join: MRI frames to tongue shapes, and on to a tongue run's vowel map."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Real

from aai_jax.data.recording import Recording
from aai_jax.data.speakers import listed, names_in, naming
from aai_jax.data.spool import streamed
from aai_jax.data.tongue.grid import LINES, normal_grid
from aai_jax.data.tongue.landmarks import NO_LANDMARKS, Landmarks
from aai_jax.data.tongue.motion import Measures
from aai_jax.errors import InputError
from aai_jax.formats.outputs import is_export, is_run
from aai_jax.jobs.export import TONGUE_FOLDER, copy_model
from aai_jax.tongue.measures import measure
from aai_jax.tongue.model import TongueModel, VowelMap
from aai_jax.tongue.tracing import Tongue, Tracing, trace
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_SAMPLED_FRAMES = 4000  # Enough for a mean shape.
_BLOCKS_PER_TRACING = 64  # Tracing sets its levels from the frames, so it needs a good many.


@dataclasses.dataclass(frozen=True)
class Articulation:
    """One speaker's wall and landmarks, and optionally a map with the offset that fits them."""

    wall: Float[np.ndarray, "points 2"]
    mm_per_pixel: float
    tongue: TongueModel | None = None
    offset: Float[np.ndarray, " lines"] | float = 0.0
    landmarks: Landmarks = NO_LANDMARKS

    def follow(self, blocks: Iterable[Real[np.ndarray, "_time height width"]]) -> Tongue:
        """The tongue and the measures through a video of any length, which arrives in blocks."""
        stream, tracings, parts = iter(blocks), [], []
        while group := list(itertools.islice(stream, _BLOCKS_PER_TRACING)):
            frames = np.concatenate(group)
            tracings.append(traced := trace(frames, self.wall, self.mm_per_pixel))
            parts.append(
                measure(frames, traced.distances, self.wall, self.mm_per_pixel, self.landmarks)
            )
        distances, points = Tracing(*map(np.concatenate, zip(*tracings, strict=True)))
        measures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Tongue(distances, points, self._codes(distances), measures)

    def from_columns(self, columns: Measures) -> Tongue:
        """The tongue whose `columns` were predicted, and not traced."""
        distances = np.stack(list(columns.values())[:LINES], axis=1, dtype=float)
        points = normal_grid(self.wall).points(distances / self.mm_per_pixel)
        measures = dict(itertools.islice(columns.items(), LINES, None))
        return Tongue(distances, points, self._codes(distances), measures)

    def _codes(
        self, distances: Float[np.ndarray, "time lines"]
    ) -> Float[np.ndarray, "time 2"] | None:
        return self.tongue.encode(distances + self.offset) if self.tongue else None

    def vowel_map(self) -> VowelMap | None:
        return self.tongue.labels() if self.tongue else None

    def with_map(
        self, tongue: TongueModel, mean_speech_frame: Float[np.ndarray, "height width"]
    ) -> "Articulation":
        """A map of somebody else's vowels is centred on this speaker, as it is in training."""
        offset = tongue.statistics.mean - self.follow([mean_speech_frame[None]]).distances[0]
        if np.sqrt(np.mean(offset**2)) > tongue.statistics.spread:
            log.info("The tongue run's mean shape is not this speaker's, so the map is centred.")
            return dataclasses.replace(self, tongue=tongue, offset=offset)
        return dataclasses.replace(self, tongue=tongue)


def open_wall(wall: str, mm_per_pixel: float, speaker: str = "") -> Articulation:
    """`wall` is a CSV of x,y pixels, or the word phantom for a simulated `speaker`'s own."""
    if wall == "phantom":
        from aai_jax import phantom

        who = speaker if phantom.is_speaker(speaker) else ""
        mm_per_pixel = mm_per_pixel or phantom.MM_PER_PIXEL
        return Articulation(phantom.wall(who), mm_per_pixel, landmarks=phantom.landmarks(who))
    if not mm_per_pixel > 0:
        raise InputError(
            "a wall needs mm_per_pixel too: 2.9 for USC-TIMIT, 2.4 for the 75-speaker corpus"
        )
    from aai_jax.formats.walls import read_landmarks, read_wall

    return Articulation(read_wall(wall), mm_per_pixel, landmarks=read_landmarks(wall))


def open_walls(
    wall: str, mm_per_pixel: float | str, names: Sequence[str]
) -> dict[str, Articulation]:
    """The walls of a run's speakers. A folder holds `NAME.csv` or `NAME_wall.csv` for any of them.

    `mm_per_pixel` is one number, or text such as `f1=2.9,sub001=2.4`.
    """
    if Path(wall).is_dir():
        tables = {
            file.stem.lower().removesuffix("_wall"): file for file in Path(wall).glob("*.csv")
        }
        files = {name: str(tables[name.lower()]) for name in names if name.lower() in tables}
        lacking = [name or "the unnamed speaker" for name in names if name not in files]
        if not files:
            raise InputError(f"{wall} has no NAME.csv or NAME_wall.csv for {listed(lacking)}")
        if lacking:
            log.warning("%s has no wall for %s, so no shapes are scored.", wall, listed(lacking))
    elif len(names) > 1 and wall != "phantom":
        raise InputError(
            "a wall fits one speaker, so shapes.wall must be a folder with a file for each, "
            f"such as {names[0]}.csv"
        )
    else:
        files = dict.fromkeys(names, wall)
    walls = {}
    for name, file in files.items():
        with naming(name if len(names) > 1 else ""):
            walls[name] = open_wall(file, _pixel_size(mm_per_pixel, name), name)
    return walls


def _pixel_size(mm_per_pixel: float | str, speaker: str) -> float:
    if not isinstance(mm_per_pixel, str):
        return mm_per_pixel
    try:
        pairs = (part.split("=") for part in names_in(mm_per_pixel))
        return {name.strip(): float(size) for name, size in pairs}.get(speaker.lower(), 0.0)
    except ValueError as error:
        raise InputError(
            f"shapes.mm_per_pixel is a number, or like f1=2.9,sub001=2.4, not {mm_per_pixel!r}"
        ) from error


def pixel_size_of(run: RunFolder) -> float:
    """In mm, for one speaker's scale bar. It is 0 if the run was never told."""
    if stored := run.facts.get("shapes"):
        return stored["mm_per_pixel"]
    return _pixel_size(run.config.shapes.mm_per_pixel, run.facts["speaker"])


def open_tongue_run(path: str | Path) -> TongueModel:
    run = RunFolder.open(path)
    if run.config.task != "tongue":
        raise InputError(f"{path} is not a tongue run")
    tongue = TongueModel.load(run)
    if tongue.lines != LINES:
        raise InputError(f"{path} models {tongue.lines} grid lines, but tracing gives {LINES}")
    return tongue


def plan_tongue_copy(run: RunFolder) -> Callable[[], None]:
    """Checks that the run may keep a copy of `shapes.tongue_run`, and returns what makes it."""
    if not run.config.shapes.tongue_run:
        return lambda: None
    source, copy = Path(run.config.shapes.tongue_run), run.path / TONGUE_FOLDER
    open_tongue_run(source)
    if source.resolve() == copy.resolve():
        return lambda: None
    if copy.exists() and not _is_own_copy(run, copy):
        raise InputError(
            f"{copy} is where the run would keep its copy of shapes.tongue_run, but holds "
            "something else; move it, or choose another --workdir"
        )
    return lambda: copy_model(RunFolder.open(source), copy)


def _is_own_copy(run: RunFolder, copy: Path) -> bool:
    if not ((run.path / "config.json").exists() and is_export(copy)) or copy.is_symlink():
        return False
    was_given = Path(RunFolder.open(run.path).config.shapes.tongue_run).resolve() == copy.resolve()
    return not was_given and {each.name for each in copy.iterdir()} == {
        "config.json",
        "checkpoints",
    }


def to_facts(articulation: Articulation, train: Sequence[Recording]) -> dict[str, Any]:
    """What a run keeps, so that it traces after the wall's file and the data are gone."""
    stride = -(-sum(len(each.frames) for each in train) // _SAMPLED_FRAMES)
    traced = articulation.follow(
        [np.concatenate([each.frames[::stride].copy() for each in streamed(train)])]
    )
    return {
        "wall": articulation.wall,
        "landmarks": articulation.landmarks.given(),
        "mm_per_pixel": articulation.mm_per_pixel,
        "mean_shape": np.nanmean(traced.distances, axis=0),
    }


def stored_wall(run: RunFolder) -> Articulation | None:
    if not (stored := run.facts.get("shapes")):
        return None
    points = stored.get("landmarks", {})  # Older runs have none.
    landmarks = Landmarks(**{part: np.array(xy, float) for part, xy in points.items()})
    return Articulation(np.array(stored["wall"]), stored["mm_per_pixel"], landmarks=landmarks)


def for_run(
    run: RunFolder,
    mean_speech_frame: Float[np.ndarray, "height width"],
    wall: str = "",
    mm_per_pixel: float = 0.0,
    tongue_run: Path | None = None,
) -> Articulation | None:
    """The run's own wall and map, unless others are given. None where there is no wall."""
    stored = stored_wall(run)
    mm_per_pixel = mm_per_pixel or (stored.mm_per_pixel if stored else 0.0)
    if wall:
        articulation = open_wall(wall, mm_per_pixel, run.facts["speaker"])
    elif stored:
        articulation = dataclasses.replace(stored, mm_per_pixel=mm_per_pixel)
    elif tongue_run:
        raise InputError("a tongue run needs a wall too: give --wall and --mm_per_pixel")
    else:
        return None
    if not tongue_run and is_run(run.path / TONGUE_FOLDER):
        tongue_run = run.path / TONGUE_FOLDER
    if not tongue_run:
        return articulation
    return articulation.with_map(open_tongue_run(tongue_run), mean_speech_frame)
