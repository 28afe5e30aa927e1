"""The label file that belongs to a single file of sound."""

from pathlib import Path, PurePosixPath

from aai_jax.formats.listing import LABEL_SUFFIXES, File, is_kind_folder
from aai_jax.formats.pairing import stem_of


def labels_beside(sound: Path) -> Path | None:
    """It has the sound's name, and lies in its folder or in one such as `trans/` next to it."""
    folder = sound.absolute().parent
    root = folder.parent if is_kind_folder(folder.name) else folder
    for near in (folder, root, *(it for it in sorted(root.glob("*/")) if is_kind_folder(it.name))):
        labels = [it for it in near.glob("*") if it.suffix.lower() in LABEL_SUFFIXES]
        if namesakes := [it for it in labels if _stem(it) == _stem(sound) and it.is_file()]:
            return min(namesakes, key=lambda it: LABEL_SUFFIXES.index(it.suffix.lower()))
    return None


def _stem(path: Path) -> str:
    return stem_of(File(PurePosixPath(path.name), path, 0)).lower()
