"""The unit of data: sound and MRI frames on one clock."""

import dataclasses
import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

SAMPLE_RATE = 20_000
SPLITS = ("train", "valid", "test")


class Phone(NamedTuple):
    """A labelled stretch of a recording, in seconds."""

    start: float
    end: float
    label: str
    word: str = ""


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """Mono sound in -1..1 at `SAMPLE_RATE`, and frames of which the k-th is at k / frame_rate."""

    name: str
    audio: Float[np.ndarray, " samples"]
    frames: UInt8[np.ndarray, "time height width"]
    frame_rate: float
    phones: tuple[Phone, ...] = ()

    @property
    def seconds(self) -> float:
        return len(self.frames) / self.frame_rate

    def cut(self, first: int, stop: int, name: str | None = None) -> "Recording":
        """Frames `first` to `stop`, with their sound and labels."""
        start, end = first / self.frame_rate, stop / self.frame_rate
        return Recording(
            self.name if name is None else name,
            self.audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)],
            self.frames[first:stop],
            self.frame_rate,
            crop_phones(self.phones, start, end),
        )

    def trimmed(self) -> "Recording":
        """The longer of sound and video, cut to the shorter."""
        heard = int(np.ceil(len(self.audio) / SAMPLE_RATE * self.frame_rate))
        return self.cut(0, min(len(self.frames), heard))


def crop_phones(phones: tuple[Phone, ...], start: float, end: float) -> tuple[Phone, ...]:
    """The phones between two times, on a clock that begins at the first."""
    return tuple(
        phone._replace(start=max(phone.start, start) - start, end=min(phone.end, end) - start)
        for phone in phones
        if phone.end > start and phone.start < end
    )


def whole_name(name: str) -> str:
    """The name of the recording that a piece, such as `take [0.0-26.5 s]`, was cut from."""
    return re.sub(r"( \[[\d.]+-[\d.]+ s\])+$", "", name)
