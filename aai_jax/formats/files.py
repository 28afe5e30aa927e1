"""Writing files, whole or not at all. `outputs` decides beforehand whether one may be written."""

import contextlib
import csv
import errno
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aai_jax.errors import InputError

_LONGEST_COMMENT = 4096


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a hidden sibling of `path`, with its suffix, which becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(f"cannot write {path}: {os.strerror(error.errno)}") from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(as_json(content), indent=2, ensure_ascii=False) + "\n")


def write_npy(path: Path, array: np.ndarray) -> None:
    with atomic_write(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def write_npy_blocks(
    path: Path, shape: tuple[int, ...], blocks: Iterable[np.ndarray], comment: str = ""
) -> None:
    """A float32 array that need not fit in memory, from its blocks along the first axis.

    The comment follows the array, where `np.load` does not look.
    """
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with atomic_write(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, "<f4").data)
        file.write(comment.encode())


def read_npy(path: Path) -> tuple[np.ndarray, str]:
    """The array, mapped into memory, and any comment that `write_npy_blocks` gave it."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"{path} is not a whole NumPy array of numbers ({error})") from None
    with path.open("rb") as file:
        file.seek(array.offset + array.nbytes)
        return array, file.read(_LONGEST_COMMENT).decode(errors="replace")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """A table in which None and NaN are empty cells, and text cannot become a formula."""
    with atomic_write(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def as_json(value: Any) -> Any:
    """As it would come back from a file: plain Python, with None for NaN and infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any) -> Any:
    value = as_json(value)
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return f"{value:.8g}" if isinstance(value, float) else value
