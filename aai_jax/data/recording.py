"""The unit of data: sound, and MRI frames or sensor tracks, on one clock."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, UInt8
from numpy.typing import ArrayLike

from aai_jax.data.speakers import checked_name
from aai_jax.data.waveforms import SAMPLE_RATE, as_waveform, standard_waveform
from aai_jax.errors import InputError

SPLITS = ("train", "valid", "test")
USUAL_LENGTH_GAP = 1.6  # Seconds. USC-TIMIT's sound and video differ by up to 1.5.
FASTEST_VIDEO, FASTEST_TRACKS = 1000, 5000  # Frames a second. An AG501 reaches 1250.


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

    @property
    def key(self) -> str:
        """`TT_x` and `tt x` name the same channel."""
        return "_".join(self.name.lower().replace("_", " ").split())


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
    first_frame: int = 0  # The number that `frames[0]` has in its file.
    mm_per_pixel: float = 0.0  # Where the file states it, as DICOM does.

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
        labels, pixels = _as_phones(name, phones), _as_bytes(name, frames)
        recording = cls(name, waveform, pixels, float(frame_rate), labels, speaker=speaker)
        recording.check()
        return recording.trimmed()

    @classmethod
    def from_tracks(
        cls,
        name: str,
        audio: ArrayLike,
        sample_rate: float,
        tracks: ArrayLike,
        frame_rate: float,
        channels: Iterable[str | tuple[str, str]],
        phones: Iterable[tuple] = (),
        *,
        unit: str = "",
        speaker: str = "",
    ) -> "Recording":
        """As `from_arrays`, for tracks that start with the sound.

        Args:
            tracks: `[time, channels]`. NaN, infinite and masked values are gaps.
            channels: For each column, a name or `(name, unit)`.
            unit: Of the channels that have none of their own.
        """
        waveform = standard_waveform(audio, sample_rate).astype(np.float32)
        try:
            values = np.ma.filled(np.ma.asarray(tracks, dtype=float), np.nan)
            named = [Channel(it) if isinstance(it, str) else Channel(*it) for it in channels]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name}: tracks must be numbers, and each channel a name or (name, unit)"
            ) from error
        if not named or isinstance(channels, str):
            raise InputError(f"{name}: channels must be a list with a name for each column")
        recording = cls(
            name,
            waveform,
            with_gaps(values),
            float(frame_rate),
            _as_phones(name, phones),
            speaker=speaker,
            channels=tuple(Channel(it.name, it.unit or unit) for it in named),
        )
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
            self._check_tracks()
        elif np.ndim(frames) != 3 or not np.size(frames):
            raise InputError(
                f"{self.name}: frames must be [time, height, width], not {list(np.shape(frames))}"
            )
        elif getattr(frames, "dtype", "") != np.uint8:
            raise InputError(
                f"{self.name}: frames must be uint8; Recording.from_arrays converts other types"
            )
        if not 1 <= self.frame_rate < (FASTEST_TRACKS if self.channels else FASTEST_VIDEO):
            raise InputError(f"{self.name}: {self.frame_rate} cannot be frames a second")
        audio = as_waveform(self.audio, SAMPLE_RATE) if read_sound else self.audio
        if not len(audio) or abs(self.length_gap) > USUAL_LENGTH_GAP:
            raise InputError(
                f"{self.name}: the sound lasts {len(self.audio) / SAMPLE_RATE:.2f} s, but the "
                f"frames last {self.seconds:.2f} s; check the sample rate and the frame rate"
            )

    def _check_tracks(self) -> None:
        if np.shape(self.frames)[1:] != (len(self.channels),) or not np.size(self.frames):
            raise InputError(
                f"{self.name}: tracks must be [time, {len(self.channels)} channels], "
                f"not {list(np.shape(self.frames))}"
            )
        if getattr(self.frames, "dtype", "") != np.float32:
            raise InputError(
                f"{self.name}: tracks must be float32; Recording.from_tracks converts other types"
            )
        if len({channel.key for channel in self.channels} - {""}) < len(self.channels):
            raise InputError(f"{self.name}: each channel needs a name of its own")

    def with_channels(self, channels: Sequence[Channel]) -> "Recording":
        """Only these tracks, in this order. Each must be there, in the same unit."""
        keys = [channel.key for channel in self.channels]
        for wanted in channels:
            if wanted.key not in keys:
                raise InputError(f"{self.name} has no channel {wanted.name}")
            unit = self.channels[keys.index(wanted.key)].unit
            if unit.lower() != wanted.unit.lower():
                raise InputError(
                    f"{self.name} has {wanted.name} in {unit or 'no stated unit'}, "
                    f"but it is needed in {wanted.unit or 'no stated unit'}"
                )
        columns = [keys.index(channel.key) for channel in channels]
        return dataclasses.replace(self, frames=self.frames[:, columns], channels=tuple(channels))

    def cut(self, first: int, stop: int, name: str | None = None) -> "Recording":
        """Frames `first` to `stop`, with their sound and labels."""
        start, end = first / self.frame_rate, stop / self.frame_rate
        return dataclasses.replace(
            self,
            name=self.name if name is None else name,
            audio=self.audio[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)],
            frames=self.frames[first:stop],
            phones=crop_phones(self.phones, start, end),
            first_frame=self.first_frame + first,
        )

    def trimmed(self) -> "Recording":
        """The longer of sound and video, cut to the shorter."""
        with_sound = int(np.ceil(len(self.audio) / SAMPLE_RATE * self.frame_rate))
        return self.cut(0, min(len(self.frames), with_sound))


def with_gaps(values: np.ndarray) -> Float32[np.ndarray, "..."]:
    """As float32, with one kind of NaN for all that is not finite, so that fingerprints agree."""
    is_measured = np.abs(values) <= np.finfo(np.float32).max
    return np.where(is_measured, values, np.nan).astype(np.float32)


def _as_phones(name: str, phones: Iterable[tuple]) -> tuple[Phone, ...]:
    try:
        return tuple(Phone(*phone) for phone in phones)
    except TypeError as error:
        raise InputError(f"{name}: each phone must be (start, end, label)") from error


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
