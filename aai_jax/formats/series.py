"""Which of a corpus's files are DICOM, and which of those make one recording."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Collection
from pathlib import PurePath, PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aai_jax.formats.listing import File

DICOM = ".dcm"  # The suffix that a series has in a listing, whatever its files are called.
_SUFFIXES = (DICOM, ".dicom", ".ima")


def may_be_dicom(path: PurePath) -> bool:
    """Scanners also write files with no suffix, or with a row of numbers for a name."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    return path.name.upper() != "DICOMDIR" and (not path.suffix or path.suffix[1:].isdigit())


def with_series(files: list[File], sounds: Collection[str], root_name: str) -> list[File]:
    """The listing, with each folder's DICOM files as one file that is named after the folder.

    A file whose name is among the `sounds` is a whole recording, and keeps that name.
    """
    others, folders = [], collections.defaultdict(list)
    for file in files:
        if not may_be_dicom(file.path):
            others.append(file)
        elif file.suffix in _SUFFIXES and file.path.stem.lower() in sounds:
            others.append(_as_series([file], file.path.with_suffix(DICOM)))
        elif file.suffix in _SUFFIXES or file.read(132)[128:] == b"DICM":
            folders[file.path.parent].append(file)
    for folder, parts in folders.items():
        name = folder.name or root_name
        has_own_sound = any(it.path.with_suffix("") == folder / name for it in others)
        place = folder if has_own_sound else folder.parent
        others.append(_as_series(parts, place / f"{name}{DICOM}"))
    return others


def _as_series(parts: list[File], path: PurePosixPath) -> File:
    size = sum(part.size for part in parts)
    return dataclasses.replace(parts[0], path=path, size=size, parts=tuple(parts))
