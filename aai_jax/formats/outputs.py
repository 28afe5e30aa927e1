"""The one rule for writing an output.

Outside a run's own results, an existing file is replaced only with `--overwrite`, and an input is
never replaced. Every job applies the rule to all of its outputs before it starts to work.
"""

from collections.abc import Iterable
from pathlib import Path

from aai_jax.errors import InputError

SCORES = ("metrics.json", "scores.csv")
_FIGURES = ("frames", "scores_over_time", "loss", "shapes", "speakers", "consonants", "tracks")
_TONGUE_FIGURES = ("figure4_structures", "figure5_models", "figure6_maps")
REPORT = (
    "report.html",
    "prediction.mp4",
    "figures/example.npz",
    *(f"figures/{name}.pdf" for name in (*_FIGURES, *_TONGUE_FIGURES)),
)
SPEAKERS = "speakers"  # In a run of several, it has a folder of scores and a report for each.
RUN_RESULTS = (
    "checkpoints",
    "history.csv",
    *SCORES,
    "report.html",
    "prediction.mp4",
    "figures",
    SPEAKERS,
)
_RUN_FILES = ("config.json", "audit.json", "encoder", *RUN_RESULTS)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Raises an InputError unless every one of the files may be written."""
    sources = {_identity(path) for path in inputs if path.exists()}
    planned = set()
    for path in outputs:
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the name of a file to write")
        check_parents(path)
        if path.exists() and _identity(path) in sources:
            raise InputError(f"{path} is an input and would be overwritten; choose another output")
        if run := owning_run(path):
            raise InputError(f"{path} belongs to the run {run}; choose another output")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists already; choose another output, or add --overwrite")
        # Some file systems do not tell the case of letters apart.
        if (name := str(path.resolve()).lower()) in planned:
            raise InputError(f"two outputs would have one name, {path}; give each its own --out")
        planned.add(name)


def check_folder(path: Path, inputs: Iterable[Path], overwrite: bool, is_replaceable: bool) -> None:
    """The same for an output that is a whole folder.

    Replacing one deletes all that it holds, so that must be known to be an earlier output.
    """
    check_parents(path)
    if run := owning_run(path):
        raise InputError(f"{path} belongs to the run {run}; choose another output")
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if any(each.resolve().is_relative_to(path.resolve()) for each in inputs):
        raise InputError(f"{path} is an input and would be overwritten; choose another output")
    if not is_replaceable:
        raise InputError(f"{path} exists already, and is no earlier output; choose another output")
    if not overwrite:
        raise InputError(f"{path} exists already; choose another output, or add --overwrite")


def check_parents(path: Path) -> None:
    if blocking := [parent for parent in path.parents if parent.is_file()]:
        raise InputError(f"cannot write {path}: {blocking[0]} is a file, not a folder")


def owning_run(path: Path) -> Path | None:
    """The run or export that has this path as one of its own files, if any."""
    path = path.resolve()
    for place in (path, *path.parents):
        if place.name in _RUN_FILES and is_run(place.parent):
            return place.parent
    return None


def is_run(folder: Path) -> bool:
    """Whether the folder holds a run or an export."""
    return (folder / "config.json").is_file() and (folder / "checkpoints").is_dir()


def is_export(folder: Path) -> bool:
    """An export has a model, and no trace of its training."""
    trained = (folder / "history.csv").exists() or (folder / "checkpoints" / "latest").exists()
    return is_run(folder) and (folder / "checkpoints" / "best").is_dir() and not trained


def _identity(path: Path) -> tuple[int, int]:
    """The same under every name and link of a file."""
    status = path.stat()
    return status.st_dev, status.st_ino
