"""Keeps recordings' sound and frames on disk, so that memory does not grow with a corpus.

A spooled array is a read-only view of a mapped file that has no name, and that goes when its last
view does. What has been read from it counts as the process's memory until `release` is called.
"""

import contextlib
import dataclasses
import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from aai_jax.data.recording import Recording
from aai_jax.data.waveforms import SAMPLE_RATE, as_waveform
from aai_jax.errors import InputError

_ALIGNMENT = 64  # Bytes: a cache line, and enough for any vector instruction.
_NOTHING = np.empty(0)
_live: "weakref.WeakSet[mmap.mmap]" = weakref.WeakSet()


class _Place(NamedTuple):
    """Where an array lies in the file."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def view(self, mapping: mmap.mmap) -> np.ndarray:
        flat = np.frombuffer(mapping, self.dtype, math.prod(self.shape), self.offset)
        return flat.reshape(self.shape)


def spooled(recordings: Iterable[Recording]) -> list[Recording]:
    """The same recordings with their arrays on disk. They are taken one at a time."""
    folder, written = _folder(), []
    with _open_in(folder) as file:
        for each in streamed(recordings):
            as_waveform(each.audio, SAMPLE_RATE)  # Checked now, while it is in memory anyway.
            with _writing_in(folder):
                places = _append(file, each.audio), _append(file, each.frames)
            written.append((dataclasses.replace(each, audio=_NOTHING, frames=_NOTHING), *places))
        if not written:
            return []
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _live.add(mapping)
    return [
        dataclasses.replace(each, audio=audio.view(mapping), frames=frames.view(mapping))
        for each, audio, frames in written
    ]


def release() -> None:
    """Gives back the memory of all that was read from spools. The arrays stay valid."""
    if hasattr(mmap, "MADV_DONTNEED"):  # Windows trims mapped pages by itself.
        for mapping in list(_live):
            mapping.madvise(mmap.MADV_DONTNEED)


def streamed[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The items, with a `release` after each."""
    for item in items:
        yield item
        release()


def is_spooled(array: np.ndarray) -> bool:
    """Whether the array is a view of a spool, and so cannot have changed since it was written."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    return isinstance(owner, mmap.mmap) and owner in _live


def _append(file: IO[bytes], array: np.ndarray) -> _Place:
    place = _Place(file.tell(), array.shape, array.dtype)
    padding = bytes(_ALIGNMENT - array.nbytes % _ALIGNMENT)
    for rest in (np.ascontiguousarray(array).ravel().view(np.uint8).data, memoryview(padding)):
        while rest:  # One call writes at most 2 GB.
            rest = rest[file.write(rest) :]
    return place


def _folder() -> Path:
    """The user's cache comes first, because /tmp is often kept in memory."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aai-jax"
    with contextlib.suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    usable = (it for it in (cache, Path("/var/tmp")) if it.is_dir() and os.access(it, os.W_OK))
    return next(usable, None) or Path(tempfile.gettempdir())


def _open_in(folder: Path) -> IO[bytes]:
    """Unbuffered, so that a full disk shows at the write and not again at the close."""
    with _writing_in(folder):
        return tempfile.TemporaryFile(buffering=0, dir=folder)


@contextlib.contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"the decoded recordings cannot be kept in {folder}: {error.strerror}; make room "
            "there, or set XDG_CACHE_HOME to a folder on a larger disk"
        ) from error
