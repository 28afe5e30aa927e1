"""The unit of data: sound, and MRI frames or sensor tracks, on one clock."""

import dataclasses
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike

from aai_jax.data.speakers import checked_name
from aai_jax.data.waveforms import SAMPLE_RATE, as_waveform, standard_waveform
from aai_jax.errors import InputError

SPLITS = ("train", "valid", "test")
USUAL_LENGTH_GAP = 1.6  # Seconds. USC-TIMIT's sound and video differ by up to 1.5.


class Phone(NamedTuple):
    """A labelled stretch of a recording, in seconds."""

    start: float
    end: float
    label: str
    word: str = ""


class Channel(NamedTuple):
    """One track, such as a sensor's x. Its `unit` is "" unless the data or a setting states it."""

    name: str
    unit: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Mono sound in -1..1 at `SAMPLE_RATE`, and frames of which the k-th is at k / frame_rate.

    With `channels`, the frames are tracks: float32 `[time, channels]`, with NaN in their gaps.
    """

    name: str
    audio: np.ndarray  # Floats, [samples]. `check` says what is wrong with any other array.
    frames: np.ndarray  # uint8, [time, height, width].
    frame_rate: float
    phones: tuple[Phone, ...] = ()
    simulated: bool = False  # Marks any corpus that it joins.
    speaker: str = ""  # In lower case. Only a corpus of several speakers needs it.
    channels: tuple[Channel, ...] = ()

    def __post_init__(self) -> None:
        if self.speaker != "":
            object.__setattr__(self, "speaker", checked_name(self.speaker))

    @classmethod
    def from_arrays(
        cls,
        name: str,
        audio: ArrayLike,
        sample_rate: float,
        frames: ArrayLike,
        frame_rate: float,
        phones: Iterable[tuple] = (),
        *,
        speaker: str = "",
    ) -> "Recording":
        """A recording from sound at any rate and grey frames on any scale, which start together.

        Args:
            name: Names that differ only in a mark of repetition, such as `_rep2`, are one text.
            audio: Mono floats in -1..1.
            sample_rate: In Hz.
            frames: `[time, height, width]`. Unless they are uint8, they are stretched to 0..255.
            frame_rate: Frames a second.
            phones: `(start, end, label)` or `(start, end, label, word)`, in seconds.
            speaker: Who speaks, in a corpus of several speakers.
        """
        waveform = standard_waveform(audio, sample_rate).astype(np.float32)
        try:
            labels = tuple(Phone(*phone) for phone in phones)
        except TypeError as error:
            raise InputError(f"{name}: each phone must be (start, end, label)") from error
        pixels = _as_bytes(name, frames)
        recording = cls(name, waveform, pixels, float(frame_rate), labels, speaker=speaker)
        recording.check()
        return recording.trimmed()

    def __repr__(self) -> str:
        return f"Recording({self.name!r}, frames {self.frames.shape} at {self.frame_rate:.5g} fps)"

    @property
    def seconds(self) -> float:
        return len(self.frames) / self.frame_rate

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.frames.shape[1:]

    @property
    def length_gap(self) -> float:
        """The seconds by which the sound outlasts the video."""
        return len(self.audio) / SAMPLE_RATE - self.seconds

    def check(self, *, read_sound: bool = True) -> None:
        """Raises an InputError unless the arrays are what this class describes."""
        frames = self.frames
        if self.channels:
            if np.shape(frames)[1:] != (len(self.channels),) or not np.size(frames):
                raise InputError(
                    f"{self.name}: tracks must be [time, {len(self.channels)} channels], "
                    f"not {list(np.shape(frames))}"
                )
        elif np.ndim(frames) != 3 or not np.size(frames):
            raise InputError(
                f"{self.name}: frames must be [time, height, width], not {list(np.shape(frames))}"
            )
        elif getattr(frames, "dtype", "") != np.uint8:
            raise InputError(
                f"{self.name}: frames must be uint8; Recording.from_arrays converts other types"
            )
        if not 1 <= self.frame_rate < 1000:
            raise InputError(f"{self.name}: {self.frame_rate} cannot be frames a second")
        audio = as_waveform(self.audio, SAMPLE_RATE) if read_sound else self.audio
        if not len(audio) or abs(self.length_gap) > USUAL_LENGTH_GAP:
            raise InputError(
                f"{self.name}: the sound lasts {len(self.audio) / SAMPLE_RATE:.2f} s, but the "
                f"frames last {self.seconds:.2f} s; check the sample rate and the frame rate"
            )

    def cut(self, first: int, stop: int, name: str | None = None) -> "Recording":
        """Frames `first` to `stop`, with their sound and labels."""
        start, end = first / self.frame_rate, stop / self.frame_rate
        return dataclasses.replace(
            self,
            name=self.name if name is None else name,
            audio=self.audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)],
            frames=self.frames[first:stop],
            phones=crop_phones(self.phones, start, end),
        )

    def trimmed(self) -> "Recording":
        """The longer of sound and video, cut to the shorter."""
        with_sound = int(np.ceil(len(self.audio) / SAMPLE_RATE * self.frame_rate))
        return self.cut(0, min(len(self.frames), with_sound))


def _as_bytes(name: str, frames: ArrayLike) -> UInt8[np.ndarray, "..."]:
    pixels = np.asarray(frames)
    if pixels.dtype == np.uint8 or not pixels.size:
        return pixels.astype(np.uint8, copy=False)
    if pixels.dtype.kind not in "uif" or not np.isfinite([pixels.min(), pixels.max()]).all():
        raise InputError(f"{name}: frames must be finite real numbers")
    black, span = float(pixels.min()), float(pixels.max()) - float(pixels.min())
    stretched = np.subtract(pixels, black, dtype=np.float32) * (255 / (span or 1))
    return np.rint(stretched).astype(np.uint8)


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
