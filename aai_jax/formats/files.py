"""Writing results: whole or not at all, and never over an input."""

import contextlib
import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aai_jax.errors import InputError

RUN_RESULTS = (
    "checkpoints",
    "history.csv",
    "metrics.json",
    "scores.csv",
    "report.html",
    "prediction.mp4",
    "figures",
)


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a hidden sibling of `path`, with its suffix, which becomes `path` on success."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    if blocking := [parent for parent in path.parents if parent.is_file()]:
        raise InputError(f"cannot write {path}: {blocking[0]} is a file, not a folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_overwriting(out: Path, inputs: Iterable[Path]) -> None:
    """Stops if `out` is one of `inputs`, under whatever name, or one of a run's own files."""
    if out.name in ("config.json", *RUN_RESULTS) and (out.parent / "checkpoints").is_dir():
        raise InputError(f"{out} belongs to a run and would be overwritten; choose another output")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input and would be overwritten; choose another output")


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Strict JSON: NumPy values become plain ones, and NaN and infinity become null."""
    write_text(path, json.dumps(_plain(content), indent=2, ensure_ascii=False) + "\n")


def write_npy(path: Path, array: np.ndarray) -> None:
    with atomic_write(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def write_npy_blocks(path: Path, shape: tuple[int, ...], blocks: Iterable[np.ndarray]) -> None:
    """A float32 array that need not fit in memory, from its blocks along the first axis."""
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with atomic_write(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, "<f4").data)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """A table in which None and NaN are empty cells, and text cannot become a formula."""
    with atomic_write(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return f"{value:.8g}" if isinstance(value, float) else value
