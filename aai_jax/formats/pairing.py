"""Which sound and labels belong to each video or file of tracks, told from names and places."""

import collections
import dataclasses
import re
import unicodedata
from typing import NamedTuple

from aai_jax.formats.listing import (
    AUDIO_SUFFIXES,
    LABEL_SUFFIXES,
    TARGET_SUFFIXES,
    VIDEO,
    VIDEO_SUFFIXES,
    File,
    is_kind_folder,
)

_KIND_ENDING = re.compile(r"[_ -](video|audio|withaudio)$", re.IGNORECASE)


class Skipped(NamedTuple):
    """A recording, or a part of one, that could not be used."""

    name: str
    reason: str


@dataclasses.dataclass(frozen=True)
class Take:
    """The files of one recording. Without `audio`, the sound is inside the video.

    Where the target is tracks, `video` is their file, and `film` is a video of the same name.
    """

    name: str
    video: File
    audio: File | None
    labels: File | None
    film: File | None = None
    spares: tuple[File, ...] = ()  # Other sounds and labels of the same name.

    @property
    def files(self) -> list[File]:
        return [file for file in (self.video, self.audio, self.labels) if file]


def pair_files(files: list[File], target: str = VIDEO) -> tuple[list[Take], list[File]]:
    """A take for each video, in natural order, and the sound files that no video claims."""
    namesakes = collections.defaultdict(list)
    for file in files:
        namesakes[_shared_name(file, target)].append(file)
    video_folders = {file.path.parent for file in files if file.suffix in TARGET_SUFFIXES[target]}

    takes, orphans = [], []
    for group in namesakes.values():
        videos = _distinct_videos(group, target)
        by_home = {home_of(video, target): video for video in videos}
        partners = collections.defaultdict(list)
        for file in group:
            if own := by_home.get(home_of(file, target)):  # Spares a search through everyone's.
                partners[own].append(file)
                continue
            # A file among other videos belongs with those, even if its own is missing.
            near = [
                video
                for video in videos
                if video.path.parent == file.path.parent
                or (file.path.parent not in video_folders and _is_next_door(video, file))
            ]
            if near:
                partners[max(near, key=lambda it: _closeness(it, file, target))].append(file)
            elif file.suffix in AUDIO_SUFFIXES:
                orphans.append(file)
        for video in videos:
            home = home_of(video, target) if videos[1:] else ()
            audio, labels, film = (
                _best(video, partners[video], suffixes, target)
                for suffixes in (AUDIO_SUFFIXES, LABEL_SUFFIXES, VIDEO_SUFFIXES)
            )
            name = "/".join((*home, stem_of(video)))
            others = (file for file in partners[video] if file not in (audio, labels))
            spares = tuple(it for it in others if it.suffix in AUDIO_SUFFIXES + LABEL_SUFFIXES)
            takes.append(
                Take(name, video, audio, labels, None if target == VIDEO else film, spares)
            )
    return sorted(takes, key=lambda take: _natural_order(take.name)), orphans


def stem_of(file: File) -> str:
    """`x` for `x.avi`, `x_video.mp4` and `x_audio.wav`, with accents in one form."""
    return _KIND_ENDING.sub("", unicodedata.normalize("NFC", file.path.stem))


def home_of(file: File, target: str = VIDEO) -> tuple[str, ...]:
    """The file's folders, less those such as `avi` and `wav`."""
    return tuple(part for part in file.path.parent.parts if not is_kind_folder(part, target))


def _shared_name(file: File, target: str) -> str:
    name = stem_of(file).lower()
    if target != VIDEO and file.suffix == ".trans" and "EMA" in file.path.parts:
        return name.replace("usctimit_mri_", "usctimit_ema_")  # USC-TIMIT misnames M3's.
    return name


def _distinct_videos(namesakes: list[File], target: str) -> list[File]:
    """One of the copies in each home: `x.avi` before `x_withaudio.avi` and `x.mp4`."""
    suffixes = TARGET_SUFFIXES[target]
    videos = sorted(
        (file for file in namesakes if file.suffix in suffixes),
        key=lambda file: (len(file.path.stem), suffixes.index(file.suffix)),
        reverse=True,
    )
    return list({home_of(video, target): video for video in videos}.values())


def _shared_depth(a: File, b: File) -> int:
    return len(set(a.path.parents) & set(b.path.parents)) - 1


def _is_next_door(video: File, file: File) -> bool:
    depth = max(len(video.path.parent.parts), len(file.path.parent.parts))
    return _shared_depth(video, file) >= depth - 1


def _closeness(video: File, file: File, target: str) -> tuple[bool, int]:
    return home_of(video, target) == home_of(file, target), _shared_depth(video, file)


def _best(video: File, partners: list[File], suffixes: tuple[str, ...], target: str) -> File | None:
    return max(
        (file for file in partners if file.suffix in suffixes),
        key=lambda file: (_closeness(video, file, target), -suffixes.index(file.suffix)),
        default=None,
    )


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())]
