"""Sound files, and the sound inside videos."""

import contextlib
import io
import wave
from pathlib import Path
from typing import cast

import av
import numpy as np
import soxr
from jaxtyping import Float, Int16

from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.containers import Source, name_of, open_container, start_of
from aai_jax.formats.files import atomic_write
from aai_jax.formats.speech_channel import speech_channel

_BLOCK_SAMPLES = 2**16
_UNKNOWN_SIZE = 0x7FFF0000  # From here up, a size was written before it was known, as in a pipe.


def read_audio(source: Source, channel: int = 0) -> Float[np.ndarray, " samples"]:
    """The file's speech in -1..1 at `SAMPLE_RATE`, from the file's own time zero.

    `channel` counts from 1, through all of the file's tracks. With 0, the one that is speech is
    taken. Channels are never mixed: that would add noise, or cancel sides that are out of phase.
    """
    name = name_of(source)
    channels = _read_channels(name, source)
    if not 0 <= channel <= len(channels):
        count = "one channel" if len(channels) == 1 else f"channels 1 to {len(channels)}"
        raise InputError(f"{name} has no channel {channel}, only {count}")
    if channel:
        return channels[channel - 1]
    if all(np.array_equal(channels[0], other) for other in channels[1:]):
        return channels[0]
    index = speech_channel(name, channels)
    others = ", ".join(str(each + 1) for each in range(len(channels)) if each != index)
    tell(name, f"channel {index + 1} is taken as the speech, not {others} (see data.channel)")
    return channels[index]


def _read_channels(name: str, source: Source) -> list[Audio]:
    with open_container(source) as container:
        tracks: dict[int, _Track] = {}
        for packet in container.demux(*container.streams.audio) if container.streams.audio else ():
            stream = cast(av.AudioStream, container.streams[packet.stream_index])
            for frame in stream.decode(packet):
                if stream.index not in tracks:
                    tracks[stream.index] = _Track(frame, start_of(container))
                tracks[stream.index].add(frame)
        channels = [each for index in sorted(tracks) for each in tracks[index].finish()]
        is_wav = container.format.name == "wav"
    if not channels:
        raise InputError(f"{name} has no sound")
    if is_wav:
        _check_whole(name, source)
    if not all(np.isfinite([each.min(initial=0), each.max(initial=0)]).all() for each in channels):
        raise InputError(f"{name} holds samples that are not numbers")
    return channels


class _Track:
    """One stream of sound, resampled as it is decoded."""

    def __init__(self, first: av.AudioFrame, file_start: float) -> None:
        self._count = first.layout.nb_channels
        self._to_float = av.AudioResampler("flt", frame_size=_BLOCK_SAMPLES)
        self._to_rate = soxr.ResampleStream(first.rate, SAMPLE_RATE, self._count)
        lead = max(0, round(((first.time or 0) - file_start) * SAMPLE_RATE))
        self._blocks = [np.zeros((lead, self._count), np.float32)]

    def add(self, frame: av.AudioFrame | None) -> None:
        for block in self._to_float.resample(frame):
            samples = block.to_ndarray().reshape(-1, self._count)
            self._blocks.append(self._to_rate.resample_chunk(samples))

    def finish(self) -> list[Audio]:
        self.add(None)
        blocks = [*self._blocks, self._to_rate.resample_chunk(self._blocks[0][:0], last=True)]
        return [np.concatenate([it[:, index] for it in blocks]) for index in range(self._count)]


def _check_whole(name: str, source: Source) -> None:
    """FFmpeg reads a WAV that was cut short as if it were whole."""
    with source.open("rb") if isinstance(source, Path) else contextlib.nullcontext(source) as file:
        file.seek(4)
        stated, size = int.from_bytes(file.read(4), "little"), file.seek(0, io.SEEK_END)
    if size < stated < _UNKNOWN_SIZE:
        raise InputError(f"{name} is truncated: it holds {size} of {stated} bytes")


def to_pcm(audio: Float[np.ndarray, " samples"]) -> Int16[np.ndarray, " samples"]:
    return np.clip(np.rint(audio * 32768), -32768, 32767).astype("<i2")


def encode_wav(audio: Float[np.ndarray, " samples"], sample_rate: int = SAMPLE_RATE) -> bytes:
    """Mono, 16 bits."""
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, sample_rate, 0, "NONE", ""))
        file.writeframes(to_pcm(audio).tobytes())
    return content.getvalue()


def write_wav(
    path: Path, audio: Float[np.ndarray, " samples"], sample_rate: int = SAMPLE_RATE
) -> None:
    with atomic_write(path) as partial:
        partial.write_bytes(encode_wav(audio, sample_rate))
