"""Speakers' names, and the settings that choose them."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from aai_jax.errors import InputError

ALL = "all"

# What every common file system takes as a folder's name, and does not hide.
_FOLDER_NAME = re.compile(r'(?![. ])[^/\\<>:"|?*\x00-\x1f]{1,60}(?<![. ])')


def checked_name(name: object) -> str:
    """In lower case. A run has a folder for each speaker, so it must be fit for one."""
    if not isinstance(name, str) or not _FOLDER_NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a speaker, because it cannot name a folder")
    if name.lower() == ALL:
        raise InputError(f"{name!r} cannot name a speaker, because it means every speaker")
    return name.lower()


def names_in(setting: str | Sequence[str]) -> list[str]:
    """The distinct names in `"F1, m1"` or in a list, in lower case."""
    parts = setting.split(",") if isinstance(setting, str) else map(str, setting)
    return list(dict.fromkeys(name for part in parts if (name := part.strip().lower())))


def asks_for_several(setting: str | Sequence[str]) -> bool:
    """Whether a value of `data.speaker` is `all` or a list."""
    return not isinstance(setting, str) or "," in setting or names_in(setting) == [ALL]


def listed(names: Sequence[str], most: int = 12) -> str:
    """For a message, which must stay short however many names there are."""
    return ", ".join(names if len(names) <= most else [*names[:2], "...", names[-1]])


@contextlib.contextmanager
def naming(speaker: str) -> Iterator[None]:
    """Adds the speaker's name to any InputError, so that the user knows where to look."""
    try:
        yield
    except InputError as error:
        if not speaker:
            raise
        raise InputError(f"speaker {speaker}: {error}") from error
