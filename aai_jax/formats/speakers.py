"""Whose each video is, told from names and places alone."""

import collections
import dataclasses
import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from aai_jax.data.splits import is_split_folder
from aai_jax.data.texts import is_repetition_mark, names_of_texts
from aai_jax.formats.listing import File, is_kind_folder
from aai_jax.formats.pairing import Take, stem_of

_SPEAKER_IN_NAME = re.compile(r"usctimit_(?:mri|ema)_([fm]\d+)_|(sub-?\d+)_", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Roster:
    """The takes of a folder by speaker. A video that is not `is_recorded` makes no speaker."""

    takes: list[Take]
    is_recorded: Callable[[File], bool]

    @functools.cached_property
    def owners(self) -> dict[File, str]:
        """Each video's speaker: by USC's names, else by folder, else by prefix, else ""."""
        videos = [take.video for take in self.takes]
        videos = [video for video in videos if named_in(video) or self.is_recorded(video)]
        folders, prefixes = _by_folder(videos), _by_prefix(videos)
        return {
            video: named_in(video) or folder or prefix
            for video, folder, prefix in zip(videos, folders, prefixes, strict=True)
        }

    def takes_of(self, speaker: str) -> list[Take]:
        """The takes that answer to a name in lower case. Any folder or prefix will do."""
        if takes := self._answering.get(speaker):
            return self._without_others(takes, speaker)
        # A folder of files with USC's names, such as `pilot/sub001_*`, if they are one speaker's.
        takes = [take for take in self.takes if speaker in _folders(take.video)]
        is_one = len({named_in(take.video) for take in takes}) == 1
        return takes if is_one and not re.fullmatch(r"[fm]\d", speaker) else []

    @functools.cached_property
    def _answering(self) -> dict[str, list[Take]]:
        takes = collections.defaultdict(list)
        for take in self.takes:
            named = named_in(take.video)
            for name in {named} if named else {*_folders(take.video), _prefix(take.video)}:
                takes[name].append(take)
        return dict(takes)

    def _without_others(self, takes: list[Take], speaker: str) -> list[Take]:
        """Among the folders `s1` and `s2`, the file `s2/s1.avi` is named after its text."""
        in_folder = [speaker in _folders(take.video) for take in takes]
        if all(in_folder) or not any(in_folder) or speaker not in self.owners.values():
            return takes
        chosen = {take.video for take in takes}
        others = {name for video, name in self.owners.items() if name and video not in chosen}
        return [take for take in takes if self.owners.get(take.video) not in others]


def named_in(file: File) -> str:
    """The speaker in a file name of USC's corpora, and otherwise nothing."""
    match = _SPEAKER_IN_NAME.match(file.path.name)
    return (match[1] or match[2]).lower() if match else ""


def folder_name(path: Path) -> str:
    """The name that a path may give its speaker: `ann` for `ann.zip` or `ann/test/avi/a.avi`."""
    path = Path(os.path.normpath(path.absolute()))
    if path.is_file():
        path = path.with_suffix("") if path.suffix.lower() == ".zip" else path.parent
    return next(filter(_may_be_a_speaker, reversed(path.parts)), "").lower()


def _folders(video: File) -> list[str]:
    return [part.lower() for part in video.path.parent.parts]


def _prefix(video: File) -> str:
    return stem_of(video).lower().partition("_")[0]


def _may_be_a_speaker(name: str) -> bool:
    return not (is_kind_folder(name) or is_split_folder(name) or is_repetition_mark(name))


def _by_folder(videos: Sequence[File]) -> list[str]:
    """The outermost folder that tells the videos apart, if that makes several speakers."""
    homes = [list(filter(_may_be_a_speaker, _folders(video))) for video in videos]
    levels = list(zip(*homes, strict=False))
    shared = next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))
    folders = ["".join(home[shared : shared + 1]) for home in homes]
    names = {named_in(video) or folder for video, folder in zip(videos, folders, strict=True)}
    return folders if len(names - {""}) > 1 else [""] * len(videos)


def _by_prefix(videos: Sequence[File]) -> list[str]:
    """What comes before each name's first `_`, if that seems to be a speaker and not a text.

    A speaker says several texts. `rainbow_r1` and `rainbow_r2` are one, and so is a file alone.
    """
    stems = [stem_of(video) for video in videos]
    texts = collections.defaultdict(set)
    for video, text in zip(videos, names_of_texts(stems), strict=True):
        texts[named_in(video) or _prefix(video)].add(text)
    is_likely = (
        len(texts) > 1
        and all("_" in stem for stem in stems)
        and all(map(_may_be_a_speaker, texts))
        and 2 * sum(len(own) > 1 for own in texts.values()) >= len(texts)
    )
    return [_prefix(video) if is_likely else "" for video in videos]
