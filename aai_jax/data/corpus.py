"""A speaker's recordings, divided into training, validation and test."""

import collections
import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aai_jax.data.recording import SPLITS, Recording
from aai_jax.data.splits import SPLIT_RULE, Splits, split_recordings
from aai_jax.errors import InputError


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Recordings of one image size and frame rate.

    `Corpus(recordings)` puts them all in `train`. Training then takes the missing splits from
    there, as `filled` does.

    Attributes:
        speaker: The speaker's name, if it is known.
        simulated: Marks every result from this corpus as simulated.
        skipped: The name of each recording that was left out, and the reason.
        settings: The values of `config.data` that read this corpus from its files, if it has any.
    """

    train: Sequence[Recording] = ()
    valid: Sequence[Recording] = ()
    test: Sequence[Recording] = ()
    speaker: str = ""
    simulated: bool = False
    skipped: Sequence[tuple[str, str]] = ()
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        recordings = self.recordings
        if not recordings or not all(isinstance(each, Recording) for each in recordings):
            raise InputError(
                "a corpus is made of lists of aai_jax.Recording, and needs at least one"
            )
        for name, count in collections.Counter(each.name for each in recordings).items():
            if count > 1:
                raise InputError(f"two recordings are named {name}; use each once, or rename one")
        first = recordings[0]
        for each in recordings:
            each.check()
            if (each.image_shape, each.frame_rate) != (first.image_shape, first.frame_rate):
                raise InputError(f"{each.name} and {first.name} differ in image size or frame rate")
        if any(each.simulated for each in recordings):
            object.__setattr__(self, "simulated", True)
        elif self.simulated:  # So that the mark survives when the recordings are divided anew.
            for name, members in self.splits.items():
                marked = [dataclasses.replace(each, simulated=True) for each in members]
                object.__setattr__(self, name, marked)

    def __repr__(self) -> str:
        return "\n  ".join(["Corpus", *self.describe()])

    @property
    def splits(self) -> Splits:
        """The splits that hold anything, by name."""
        return {name: list(members) for name in SPLITS if (members := getattr(self, name))}

    @property
    def recordings(self) -> list[Recording]:
        return [*self.train, *self.valid, *self.test]

    def filled(self, rule: int = SPLIT_RULE) -> "Corpus":
        """The same recordings, with a missing validation or test split taken from `train`."""
        if self.train and self.valid and self.test:
            return self
        fixed = {each.name: name for name, members in self.splits.items() for each in members}
        splits = split_recordings(self.recordings, fixed, rule)
        return dataclasses.replace(
            self, train=splits["train"], valid=splits["valid"], test=splits["test"]
        )

    def fingerprint(self, splits: Sequence[str] = SPLITS) -> str:
        """Of the decoded content and its division, so that it survives a copy or a zip."""
        digest = hashlib.sha256()
        for split in splits:
            for each in getattr(self, split):
                digest.update(json.dumps([split, each.frames.shape, each.frame_rate]).encode())
                digest.update(np.ascontiguousarray(each.audio).data)
                digest.update(np.ascontiguousarray(each.frames).data)
        return digest.hexdigest()

    def describe(self) -> list[str]:
        """A line for each split."""
        lines = []
        for split, recordings in self.splits.items():
            names = [each.name for each in recordings]
            shown = names if len(names) <= 6 else [*names[:2], "...", names[-1]]
            frames = sum(len(each.frames) for each in recordings)
            seconds = sum(each.seconds for each in recordings)
            count = "1 recording" if len(names) == 1 else f"{len(names)} recordings"
            lines.append(
                f"{split}: {frames:,} frames, {seconds:.0f} s, in {count} ({', '.join(shown)})"
            )
        return lines
