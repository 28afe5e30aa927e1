"""Recordings of one or more speakers, divided into training, validation and test."""

import collections
import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aai_jax.data.recording import SPLITS, Recording
from aai_jax.data.speakers import listed, naming
from aai_jax.data.splits import SPLIT_RULE, Splits, split_recordings
from aai_jax.data.spool import is_spooled, streamed
from aai_jax.errors import InputError


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Recordings, of one frame rate and one image size or set of channels for each speaker.

    `Corpus(recordings)` puts them all in `train`. Training then takes the missing splits from
    there, as `filled` does. Recordings with different `speaker`s make a corpus of several.

    Attributes:
        speaker: The speaker's name, if there is one speaker and it is known.
        simulated: Marks every result from this corpus as simulated.
        skipped: The name of each recording that was left out, and the reason. With several
            speakers, the name is `speaker/recording`.
        settings: The values of `config.data` that read this corpus from its files, if it has any.
    """

    train: Sequence[Recording] = ()
    valid: Sequence[Recording] = ()
    test: Sequence[Recording] = ()
    speaker: str = ""
    simulated: bool = False
    skipped: Sequence[tuple[str, str]] = ()
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of_speakers(cls, speakers: Mapping[str, "Corpus"]) -> "Corpus":
        """Joins one-speaker corpora under the given names. It undoes `speakers`."""
        if len(speakers) == 1:
            ((name, only),) = speakers.items()
            return dataclasses.replace(only, speaker=name)
        ordered = sorted(speakers.items())
        train, valid, test = (
            [_of(name, each) for name, own in ordered for each in getattr(own, split)]
            for split in SPLITS
        )
        skipped = [(f"{name}/{it}", why) for name, own in ordered for it, why in own.skipped]
        return cls(train, valid, test, skipped=skipped)

    def __post_init__(self) -> None:
        recordings = self.recordings
        if not recordings or not all(isinstance(each, Recording) for each in recordings):
            raise InputError(
                "a corpus is made of lists of aai_jax.Recording, and needs at least one"
            )
        self._settle_speaker()
        by_speaker = collections.defaultdict(list)
        for each in self.recordings:
            by_speaker[each.speaker if self._has_several else ""].append(each)
        for name, own in by_speaker.items():
            with naming(name):
                _check_one_speaker(own)
        if any(each.simulated for each in recordings):
            object.__setattr__(self, "simulated", True)
        elif self.simulated:  # So that the mark survives when the recordings are divided anew.
            for name, members in self.splits.items():
                marked = [dataclasses.replace(each, simulated=True) for each in members]
                object.__setattr__(self, name, marked)

    def _settle_speaker(self) -> None:
        """One speaker's recordings need no name of their own, and the corpus's overrules it."""
        names = {each.speaker for each in self.recordings}
        others = names - {"", self.speaker.lower()}
        if others and len(names) > 1:
            if nameless := [each.name for each in self.recordings if not each.speaker]:
                raise InputError(f"{nameless[0]} names no speaker, as the other recordings do")
            object.__setattr__(self, "speaker", "")
        elif not self.speaker:
            object.__setattr__(self, "speaker", names.pop())
        elif others:
            for split, members in self.splits.items():
                object.__setattr__(self, split, [_of(self.speaker, each) for each in members])

    def __repr__(self) -> str:
        return "\n  ".join(["Corpus", *self.describe()])

    @property
    def splits(self) -> Splits:
        """The splits that hold anything, by name."""
        return {name: list(members) for name in SPLITS if (members := getattr(self, name))}

    @property
    def recordings(self) -> list[Recording]:
        return [*self.train, *self.valid, *self.test]

    @property
    def speakers(self) -> dict[str, "Corpus"]:
        """A one-speaker corpus for each speaker, in the order of their names."""
        return dict(self._parts) if self._has_several else {self.speaker: self}

    @functools.cached_property
    def _has_several(self) -> bool:
        return len({each.speaker for each in self.recordings} - {""}) > 1

    @functools.cached_property
    def _parts(self) -> dict[str, "Corpus"]:
        members, skipped = collections.defaultdict(list), collections.defaultdict(list)
        for split, recordings in self.splits.items():
            for each in recordings:
                members[each.speaker, split].append(each)
        for place, reason in self.skipped:
            speaker, _, name = place.partition("/")
            skipped[speaker].append((name, reason))
        parts = {}
        for name in sorted({name for name, _ in members}):
            train, valid, test = (members[name, split] for split in SPLITS)
            parts[name] = Corpus(train, valid, test, name, skipped=skipped[name])
        return parts

    def filled(self, rule: int = SPLIT_RULE) -> "Corpus":
        """The same recordings, with each speaker's missing splits taken from their `train`."""
        if all(own.train and own.valid and own.test for own in self.speakers.values()):
            return self
        if self._has_several:
            filled = {}
            for name, own in self.speakers.items():
                with naming(name):
                    filled[name] = own.filled(rule)
            return dataclasses.replace(Corpus.of_speakers(filled), settings=self.settings)
        fixed = {each.name: name for name, members in self.splits.items() for each in members}
        splits = split_recordings(self.recordings, fixed, rule)
        return dataclasses.replace(
            self, train=splits["train"], valid=splits["valid"], test=splits["test"]
        )

    def fingerprint(self, splits: Sequence[str] = SPLITS) -> str:
        """Of the decoded content and its division, so that it survives a copy or a zip.

        With several speakers, it also covers their names.
        """
        if self._has_several:
            prints = {name: own.fingerprint(splits) for name, own in self.speakers.items()}
            return hashlib.sha256(json.dumps(prints).encode()).hexdigest()
        digest = hashlib.sha256()
        for split in splits:
            for each in streamed(getattr(self, split)):
                digest.update(json.dumps([split, each.frames.shape, each.frame_rate]).encode())
                if each.channels:
                    digest.update(json.dumps(each.channels).encode())
                digest.update(np.ascontiguousarray(each.audio).data)
                digest.update(np.ascontiguousarray(each.frames).data)
        return digest.hexdigest()

    def describe(self) -> list[str]:
        """A line for each split, after one that names the speakers if there are several."""
        speakers = list(self.speakers)
        lines = [f"{len(speakers)} speakers: {listed(speakers)}"] if self._has_several else []
        for split, recordings in self.splits.items():
            names = [each.name for each in recordings]
            shown = "" if self._has_several else f" ({listed(names, most=6)})"
            frames = sum(len(each.frames) for each in recordings)
            seconds = sum(each.seconds for each in recordings)
            count = "1 recording" if len(names) == 1 else f"{len(names)} recordings"
            lines.append(f"{split}: {frames:,} frames, {seconds:.0f} s, in {count}{shown}")
        return lines


def _of(speaker: str, recording: Recording) -> Recording:
    if recording.speaker == speaker:
        return recording
    return dataclasses.replace(recording, speaker=speaker)


def _check_one_speaker(recordings: Sequence[Recording]) -> None:
    for name, count in collections.Counter(each.name for each in recordings).items():
        if count > 1:
            raise InputError(f"two recordings are named {name}; use each once, or rename one")
    first = recordings[0]
    for each in recordings:
        each.check(read_sound=not is_spooled(each.audio))  # The spool has read it already.
        if each.channels != first.channels:
            raise InputError(f"{each.name} and {first.name} differ in their channels or units")
        if (each.image_shape, each.frame_rate) != (first.image_shape, first.frame_rate):
            raise InputError(f"{each.name} and {first.name} differ in image size or frame rate")
