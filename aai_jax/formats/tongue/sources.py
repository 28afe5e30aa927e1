"""Which files `data.path` means, and what is known about each: a file, a folder or a manifest."""

import dataclasses
import fnmatch
import logging
import re
from pathlib import Path

import numpy as np

from aai_jax.errors import InputError
from aai_jax.formats.distances import GRID_COLUMN
from aai_jax.formats.labels import read_labels
from aai_jax.formats.listing import SHAPE_SUFFIXES
from aai_jax.formats.tables import Table, read_table

log = logging.getLogger(__name__)

_LITTER = re.compile(r"(^|/)(\.|__MACOSX)")
_FILE_COLUMN = "file|path|file ?name"


@dataclasses.dataclass(frozen=True)
class Setup:
    """How a file's coordinates are to be understood. Empty or zero means not given."""

    wall: str = ""  # The path of a trace, in the same coordinates as the contours.
    scale: float = 0.0  # Millimetres per pixel, or per whichever unit the file has.
    tongue_length: float = 0.0  # Instead of a scale: the paper's 175 or 140 mm.
    tip: str = ""  # "left" (smaller x) or "right".

    def __post_init__(self) -> None:
        if self.tip not in ("", "left", "right"):
            raise InputError(f"The tip is 'left' or 'right', not '{self.tip}'.")
        if not (self.scale >= 0 and self.tongue_length >= 0) or (self.scale and self.tongue_length):
            raise InputError("Give a positive scale or a positive tongue length, but not both.")

    @property
    def has_scale(self) -> bool:
        return bool(self.scale or self.tongue_length)


@dataclasses.dataclass(frozen=True)
class Source:
    """A file, with the labels that a manifest puts on all its shapes."""

    path: Path
    name: str
    setup: Setup
    labels: dict[str, str] = dataclasses.field(default_factory=dict)


def find_sources(path: Path, setup: Setup, include: str = "") -> list[Source]:
    """`setup` holds for every file unless a manifest says otherwise. `include` is a glob."""
    if not path.exists():
        raise InputError(f"{path} does not exist; data.path is a file, a folder or 'phantom'.")
    if (path / "manifest.csv").is_file():
        path /= "manifest.csv"
    if path.is_dir():
        names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*"))
        sources = [Source(path / name, name, setup) for name in names if _holds_tongues(name)]
        visible = (name for name in names if (path / name).is_file() and not _LITTER.search(name))
        if others := [name for name in visible if not _holds_tongues(name)]:
            log.info("Passed over %d files, such as %s.", len(others), ", ".join(others[:3]))
    elif (manifest := _as_manifest(path)) is not None:
        sources = _read_manifest(manifest, path.parent, setup)
    else:
        sources = [Source(path, path.name, setup)]
    sources = [source for source in sources if fnmatch.fnmatch(source.name, include or "*")]
    if not sources:
        raise InputError(f"{path} has no tongue files" + (include and f" that match {include}"))
    for wall in {source.setup.wall for source in sources} - {""}:
        if not Path(wall).is_file():
            raise InputError(f"The wall {wall} does not exist.")
    return sources


def _holds_tongues(name: str) -> bool:
    is_other = re.search(r"(?i)(palates?|wall|readme)(?![a-z])[^/]*$", name)
    return name.lower().endswith(SHAPE_SUFFIXES) and not is_other and not _LITTER.search(name)


def _as_manifest(path: Path) -> Table | None:
    if path.suffix.lower() in (".mat", ".con"):
        return None
    table = read_table(path).under_header(_FILE_COLUMN)
    shape_column = rf"{GRID_COLUMN}|x|x ?\d+( .*)?"
    if table is None or any(re.fullmatch(shape_column, name) for name in table.columns):
        return None
    return table


def _read_manifest(table: Table, folder: Path, default: Setup) -> list[Source]:
    def numbers(*names: str) -> np.ndarray:
        present = [name for name in names if name in table.columns]
        return np.nan_to_num(table.numbers(present)[:, 0]) if present else np.zeros(len(table))

    files = table.text(next(name for name in table.columns if re.fullmatch(_FILE_COLUMN, name)))
    walls, tips = table.text("wall" if "wall" in table.columns else "palate"), table.text("tip")
    scales, lengths = numbers("scale", "mm per pixel"), numbers("tongue length")
    labels = read_labels(table)[["speaker", "vowel", "token", "split"]].to_dict("records")
    sources: list[Source] = []
    for row, file in enumerate(files):
        name, wall = (str(text).replace("\\", "/") for text in (file, walls[row]))
        if not (folder / name).is_file():
            raise table.error(row, f"there is no file '{name}' in {folder}.")
        if any(source.name == name for source in sources):
            raise table.error(row, f"'{name}' is listed twice.")
        size = (float(scales[row]), float(lengths[row]))
        try:
            setup = Setup(
                str(folder / wall) if wall else default.wall,
                *(size if any(size) else (default.scale, default.tongue_length)),
                tip=tips[row].lower() or default.tip,
            )
        except InputError as error:
            raise table.error(row, str(error)) from error
        given = {label: value for label, value in labels[row].items() if value}
        sources.append(Source(folder / name, name, setup, given))
    return sources
