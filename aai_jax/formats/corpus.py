"""Each speaker's files, found in a folder or zip. `decoding` turns them into recordings."""

import dataclasses
import fnmatch
import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from aai_jax.data.speakers import checked_name, listed, naming
from aai_jax.errors import InputError
from aai_jax.formats.decoding import (
    CorpusFiles,
    keep_consistent,
    length_mismatch,
    read_corpus,
)
from aai_jax.formats.listing import (
    AUDIO_SUFFIXES,
    SIMULATED_MARKER,
    TRACK_SUFFIXES,
    TRACKS,
    VIDEO,
    VIDEO_SUFFIXES,
    File,
    list_files,
)
from aai_jax.formats.pairing import Skipped, Take, home_of, pair_files, stem_of
from aai_jax.formats.speakers import Roster, named_in
from aai_jax.formats.video import OVERLAY, PREDICTED, read_comment
from aai_jax.formats.video_writing import WRITABLE_SUFFIXES

__all__ = [
    "CorpusFiles",
    "Listing",
    "find_corpus",
    "is_simulated",
    "keep_consistent",
    "length_mismatch",
    "read_corpus",
]

_PREDICTION = "a prediction, not a recording"


def find_corpus(
    path: Path, speaker: str = "", include: str = "", target: str = VIDEO
) -> CorpusFiles:
    """Chooses recordings by `speaker`, where there are several, and by the glob `include`."""
    return Listing.of(path, include, target).files_of(speaker)


@dataclasses.dataclass(frozen=True)
class Listing:
    """A folder or zip, listed and paired once however many speakers are chosen from it."""

    path: Path
    files: list[File]
    include: str = ""
    made_here: Sequence[Skipped] = ()  # Predictions and overlays, which are not among `files`.
    target: str = VIDEO

    @classmethod
    def of(cls, path: Path, include: str = "", target: str = VIDEO) -> "Listing":
        """An empty `target` means tracks where there are some and no video, and else video."""
        if target == TRACKS or (not target and path.suffix.lower() in TRACK_SUFFIXES):
            return cls._of_tracks(path, include)
        videos = cls(path, list_files(path), include)
        recorded = (it.suffix in VIDEO_SUFFIXES and not _made_here(it) for it in videos.files)
        if target or any(recorded) or path.suffix.lower() in VIDEO_SUFFIXES:
            return videos
        tracks = cls._of_tracks(path, include)
        takes, orphans = tracks._paired
        has_tracks = takes or any(file.suffix in TRACK_SUFFIXES for file in orphans)
        is_only_predicted = tracks.made_here and not videos._paired[0]
        return tracks if has_tracks or is_only_predicted else videos

    @classmethod
    def _of_tracks(cls, path: Path, include: str) -> "Listing":
        from aai_jax.formats.tracks.finding import is_predicted  # Video needs no table library.

        files = list_files(path, TRACKS)
        predicted = dict.fromkeys(filter(is_predicted, files))
        notes = [Skipped(str(file.path), f"{file.path} is {_PREDICTION}") for file in predicted]
        return cls(path, [it for it in files if it not in predicted], include, notes, TRACKS)

    def speakers(self) -> list[str]:
        """Everyone's name, in order. There is always one, which is "" if nothing tells it."""
        owners = self._roster.owners
        names = sorted(set(owners.values()))
        if names[1:] and "" in names:
            stray = next(video for video, name in owners.items() if not name)
            raise InputError(
                f"{self.path} holds several speakers ({listed(names[1:])}), but {stray.path} is "
                "none of theirs; move it to its speaker's folder, or list them as data.speaker"
            )
        return names or [""]

    def has(self, speaker: str) -> bool:
        return bool(self._roster.takes_of(speaker))

    def files_of_each(self, speakers: Sequence[str] = ()) -> dict[str, CorpusFiles]:
        """The files of these speakers, or else of all, just as `files_of` gives them."""
        if not speakers and len(speakers := self.speakers()) == 1:
            only = self.files_of("")
            return {only.speaker: only}
        if missing := [name for name in speakers if not self.has(name)]:
            known = sorted(set(self._roster.owners.values()) - {""})
            hint = f"; it holds {listed(known)}" if known else ""
            raise InputError(
                f"{self.path} holds no file or folder of the speaker {missing[0]}{hint}"
            )
        found = {}
        for name in map(checked_name, speakers):
            with naming(name):
                found[name] = self.files_of(name)
        owners: dict[File, str] = {}
        for name, files in found.items():
            for take in files.takes:
                if (other := owners.setdefault(take.video, name)) != name:
                    raise InputError(f"{take.video.path} is both speaker {other}'s and {name}'s")
        return found

    def files_of(self, speaker: str) -> CorpusFiles:
        """Predictions and overlays are skipped before pairing, so that they displace nothing."""
        takes, found = self._choose(speaker.lower())
        # Only the chosen videos are opened, and skipping one may uncover a namesake.
        chosen = {take.video.path.with_suffix("") for take in takes}
        writable = (file for file in self.files if file.suffix in WRITABLE_SUFFIXES)
        namesakes = [file for file in writable if file.path.with_suffix("") in chosen]
        videos = dict.fromkeys([*(take.video for take in takes), *namesakes])
        if self.target == VIDEO and (
            kinds := {it: why for it in videos if (why := _made_here(it))}
        ):
            files = [file for file in self.files if file not in kinds]
            notes = [Skipped(str(file.path), f"{file.path} is {it}") for file, it in kinds.items()]
            rest = Listing(self.path, files, self.include, [*self.made_here, *notes])
            return rest.files_of(speaker)
        homes = {home_of(take.video, self.target) for take in takes}
        skipped = [
            Skipped(stem_of(file), self._lack_of(file))
            for file in self._paired[1]
            if not self._names_one(takes[0].video)
            and home_of(file, self.target) in homes
            and named_in(file) in ("", found)
            and _matches(file, self.include or "*")
        ]
        simulated = is_simulated(takes[0], self.files)
        skipped += self.made_here
        owners = {} if found else {it.name: self._roster.owners.get(it.video, "") for it in takes}
        return CorpusFiles(self.path, takes, skipped, found, simulated, self.target, owners)

    def _names_one(self, video: File) -> bool:
        """Whether the path is one video or series, so that other sounds are none of its concern."""
        is_series = len(video.parts) > 1 and video.location.parent.samefile(self.path)
        return is_series or self.path.suffix.lower() == video.suffix

    def _lack_of(self, orphan: File) -> str:
        return f"{orphan.path} has no {self.target if orphan.suffix in AUDIO_SUFFIXES else 'sound'}"

    def _choose(self, wanted: str) -> tuple[list[Take], str]:
        takes = self._roster.takes
        if wanted and (chosen := self._roster.takes_of(wanted)):
            return chosen, named_in(chosen[0].video) or wanted
        speakers = sorted({named_in(take.video) for take in takes})
        if len(speakers) > 1:
            raise InputError(
                f"{self.path} holds several speakers "
                f"({listed([name or 'unnamed' for name in speakers])})"
                f"{f' but not {wanted}' if wanted else ''}; choose one with data.speaker, or all "
                "of them with data.speaker=all"
            )
        # The paper's configs name a USC-TIMIT speaker, yet run on anyone's recordings.
        if wanted and not re.fullmatch(r"[fm]\d", wanted):
            raise InputError(f"{self.path} holds no file or folder of the speaker {wanted}")
        return takes, speakers[0]

    @functools.cached_property
    def _paired(self) -> tuple[list[Take], list[File]]:
        if self.target == VIDEO:
            return pair_files(self.files)
        from aai_jax.formats.tracks.finding import pair_tracks

        return pair_tracks(self.files)

    @functools.cached_property
    def _roster(self) -> Roster:
        takes, orphans = self._paired
        if not takes:
            if silent := [file for file in orphans if file.suffix in TRACK_SUFFIXES]:
                raise InputError(f"{self._lack_of(silent[0])}; put a sound of that name beside it")
            cause = f" that was recorded: {self.made_here[0].reason}" if self.made_here else ""
            raise InputError(f"{self.path} holds no {self.target}{cause}")
        if self.include and not (takes := [it for it in takes if _matches(it.video, self.include)]):
            kind = "video" if self.target == VIDEO else "file of tracks"
            raise InputError(f"no {kind} in {self.path} matches {self.include!r}")
        return Roster(takes, is_recorded=lambda video: not _made_here(video))


def is_simulated(take: Take, files: Iterable[File]) -> bool:
    return any(
        file.path.name == SIMULATED_MARKER and file.path.parent in take.video.path.parents
        for file in files
    )


def _made_here(video: File) -> str:
    """What the video is if this program made it, and otherwise nothing."""
    if video.suffix not in VIDEO_SUFFIXES or video.parts:
        return ""
    comment = _comment_of(video, video.location.stat().st_mtime_ns)
    kinds = {PREDICTED: _PREDICTION, OVERLAY: "an overlay, not a recording"}
    return next((kind for mark, kind in kinds.items() if comment.startswith(mark)), "")


@functools.lru_cache(maxsize=2**14)
def _comment_of(video: File, _modified: int) -> str:
    try:
        return read_comment(video.source() if video.member else video.location)
    except InputError:
        return ""  # Decoding will name the fault.


def _matches(file: File, pattern: str) -> bool:
    names = (str(file.path), file.path.name, file.path.stem, stem_of(file))
    return any(fnmatch.fnmatchcase(name.lower(), pattern.lower()) for name in names)
