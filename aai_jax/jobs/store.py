"""What the trials of a sweep have in common, computed once."""

import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock

from aai_jax.formats.files import atomic_write


class Store:
    """Remembers the latest value of each kind. With a `folder`, it shares them between processes.

    The folder's files are pickles that only the running code can read, so they last for one sweep.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._latest: dict[str, tuple[str, Any]] = {}

    def remember[Value](self, kind: str, inputs: object, compute: Callable[[], Value]) -> Value:
        """`compute()`, unless this process just did so for `inputs` with the same `repr`."""
        key = repr(inputs)
        if kind not in self._latest or self._latest[kind][0] != key:
            self._latest.pop(kind, None)  # First, so that two are never in memory at once.
            self._latest[kind] = key, compute()
        return self._latest[kind][1]

    def share[Value](self, kind: str, inputs: object, compute: Callable[[], Value]) -> Value:
        """As `remember`, but the first process to ask computes it, and the others wait for that."""
        if self._folder is None:
            return self.remember(kind, inputs, compute)
        file = self._folder / f"{kind}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"
        return self.remember(kind, inputs, lambda: _read_or_compute(file, compute))


def _read_or_compute[Value](file: Path, compute: Callable[[], Value]) -> Value:
    file.parent.mkdir(exist_ok=True)
    with filelock.FileLock(file.with_suffix(".lock")):
        if not file.exists():
            value = compute()
            with atomic_write(file) as partial, partial.open("wb") as stream:
                pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
            return value
    with file.open("rb") as stream:
        return pickle.load(stream)
