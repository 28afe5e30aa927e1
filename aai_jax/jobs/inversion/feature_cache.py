"""Arrays that are slow to compute, kept in the user's cache under a hash of what they depend on."""

import contextlib
import hashlib
import os
import time
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from aai_jax.formats.files import atomic_write

Arrays = dict[str, np.ndarray]

_UNUSED_SECONDS = 30 * 24 * 3600  # After which a file is deleted.


def digest(*parts: object) -> str:
    """Of arrays, of lists and tuples of them, and of anything else by its `repr`."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).ravel().view(np.uint8).data)
        else:
            state.update((digest(*part) if isinstance(part, list | tuple) else repr(part)).encode())
    return state.hexdigest()[:32]


def cached(key: Iterable[object], compute: Callable[[], Arrays]) -> Arrays:
    """A cache that cannot be read or written only costs time."""
    file = _folder() / f"{digest(*key)}.npz"
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        with file.open("rb") as stream:
            arrays = dict(np.load(stream))
        file.touch()
        return arrays
    arrays = compute()
    with contextlib.suppress(OSError), atomic_write(file) as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    return arrays


def forget_unused() -> None:
    for file in _folder().glob("*.npz"):
        with contextlib.suppress(OSError):  # Another process may be doing the same.
            if file.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                file.unlink()


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aai-jax" / "features"
