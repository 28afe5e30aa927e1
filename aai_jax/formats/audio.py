"""Sound files, and the sound inside videos."""

import contextlib
import io
import itertools
import wave
from pathlib import Path

import av
import numpy as np
import soxr
from jaxtyping import Float, Int16

from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.containers import Source, name_of, open_container, start_of
from aai_jax.formats.files import atomic_write

_BLOCK_SAMPLES = 2**16
_UNKNOWN_SIZE = 0x7FFF0000  # From here up, a size was written before it was known, as in a pipe.


def read_audio(source: Source) -> Float[np.ndarray, " samples"]:
    """The file's sound in -1..1 at `SAMPLE_RATE`, from the file's own time zero.

    Of several channels the loudest is taken: their mean would halve a voice that was recorded on
    one side only, and cancel one whose sides are out of phase.
    """
    name = name_of(source)
    with open_container(source) as container:
        if not container.streams.audio:
            raise InputError(f"{name} has no sound")
        stream, is_wav = container.streams.audio[0], container.format.name == "wav"
        frames = container.decode(stream)
        first = next(frames, None)
        if first is None:
            raise InputError(f"{name} has no sound")
        channels = first.layout.nb_channels
        to_float = av.AudioResampler("flt", frame_size=_BLOCK_SAMPLES)
        to_rate = soxr.ResampleStream(first.rate, SAMPLE_RATE, channels)
        lead = max(0, round(((first.time or 0) - start_of(container)) * SAMPLE_RATE))
        blocks = [np.zeros((lead, channels), np.float32)]
        for frame in itertools.chain([first], frames, [None]):
            blocks += [
                to_rate.resample_chunk(block.to_ndarray().reshape(-1, channels))
                for block in to_float.resample(frame)
            ]
        blocks.append(to_rate.resample_chunk(blocks[0][:0], last=True))
    if is_wav:
        _check_whole(name, source)
    energy = sum(np.square(block, dtype=np.float64).sum(axis=0) for block in blocks)
    if not np.isfinite(energy).all():
        raise InputError(f"{name} holds samples that are not numbers")
    return np.concatenate([block[:, np.argmax(energy)] for block in blocks])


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
