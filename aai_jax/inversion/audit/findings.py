"""What an audit says of a recording. Times are seconds from the recording's first frame.

A message gives times in the source file, of which the recording may be a later part.
"""

import dataclasses
from typing import Any, Literal

import numpy as np

from aai_jax.data.recording import Recording

Kind = Literal[
    "offset",
    "step",
    "drift",
    "misfit",
    "head",
    "black",
    "frozen",
    "silent",
    "clipped",
    "other_speaker",
    "file",
]
TIMING = ("offset", "step", "drift", "misfit")


def source_time[Time: (float, np.ndarray)](recording: Recording, time: Time) -> Time:
    return time + recording.first_frame / recording.frame_rate


@dataclasses.dataclass(frozen=True)
class Problem:
    kind: Kind
    start: float
    end: float
    message: str


@dataclasses.dataclass(frozen=True)
class Segment:
    """A stretch with no break in its timing.

    At its middle the sound comes `offset_s` later than the picture, and with each second it comes
    `drift` seconds later still.
    """

    start: float
    end: float
    offset_s: float
    drift: float = 0.0

    def offset_at[Time: (float, np.ndarray)](self, time: Time) -> Time:
        return self.offset_s + self.drift * (time - (self.start + self.end) / 2)


@dataclasses.dataclass(frozen=True)
class HeadMove:
    """Where the head is, from its usual place: pixels, and a clockwise turn about the centre."""

    start: float
    end: float
    right: float
    down: float
    degrees: float


@dataclasses.dataclass(frozen=True)
class Match:
    """The evidence on timing, for a picture: how well sound and video agree, from 0 to 100.

    A row is the stretch between two of `times`. At the start the columns' offsets run from `lowest`
    to `highest`, and they grow by `drift` each second.
    """

    grid: list[list[int]]
    times: list[float]
    lowest: float
    highest: float
    drift: float


@dataclasses.dataclass(frozen=True)
class Finding:
    """One recording's audit. It has no `segments` where the evidence on its timing is weak.

    `speaker` says which of the fitted speakers it shows, from 0 for the main one, or None for none.
    """

    name: str
    seconds: float
    problems: tuple[Problem, ...] = ()
    segments: tuple[Segment, ...] = ()
    head: tuple[HeadMove, ...] = ()
    match: Match | None = dataclasses.field(default=None, repr=False)
    speaker: int | None = 0

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Finding":
        """The inverse of `dataclasses.asdict`, without the evidence."""
        parts = {"problems": Problem, "segments": Segment, "head": HeadMove}
        rebuilt: dict[str, Any] = {
            key: tuple(kind(**it) for it in stored[key]) for key, kind in parts.items()
        }
        return cls(**stored | rebuilt)

    @property
    def offset_s(self) -> float | None:
        """That of the longest segment, and None where it cannot be told."""
        if not self.segments:
            return None
        return max(self.segments, key=lambda segment: segment.end - segment.start).offset_s

    def to_json(self) -> dict[str, Any]:
        """The conclusions, without the evidence."""
        return {
            "name": self.name,
            "seconds": round(self.seconds, 3),
            "offset_s": self.offset_s,
            "problems": [f"{problem.kind}: {problem.message}" for problem in self.problems],
            "spans": [
                {
                    "kind": problem.kind,
                    "start": round(problem.start, 3),
                    "end": round(problem.end, 3),
                }
                for problem in self.problems
            ],
            "segments": [dataclasses.asdict(segment) for segment in self.segments],
            "head": [dataclasses.asdict(move) for move in self.head],
        }
