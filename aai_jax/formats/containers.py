"""Opening sound and video files, which PyAV reads whatever their container."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import av
from av.container import InputContainer

from aai_jax.data.limits import MAX_SECONDS
from aai_jax.errors import InputError

Source = Path | IO[bytes]


def name_of(source: Source) -> str:
    return str(source if isinstance(source, Path) else source.name)


@contextlib.contextmanager
def open_container(source: Source) -> Iterator[InputContainer]:
    """The opened file. A failure to decode it, at any point, becomes an `InputError`."""
    name = name_of(source)
    if not isinstance(source, Path):
        source.seek(0)
    try:
        # A playlist must not make FFmpeg fetch what it lists.
        with av.open(
            str(source.absolute()) if isinstance(source, Path) else source,
            mode="r",
            container_options={"protocol_whitelist": "file"},
        ) as container:
            check_duration(name, (container.duration or 0) / av.time_base)
            yield container
    except MemoryError as error:
        raise InputError(
            f"{name} does not fit in memory; cut it, or crop it to the head"
        ) from error
    except av.FFmpegError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from error


def start_of(container: InputContainer) -> float:
    """The time stamp at which the file's earliest stream begins, in seconds."""
    return (container.start_time or 0) / av.time_base


def check_duration(name: str, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(f"{name} is longer than the limit of {MAX_SECONDS // 3600} hours; cut it")
