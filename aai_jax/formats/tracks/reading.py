"""One take's tracks, sound and labels, whatever the format."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.data.recording import FASTEST_TRACKS, Recording, crop_phones, with_gaps
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.errors import InputError
from aai_jax.formats.audio import read_audio
from aai_jax.formats.decoding import CorpusFiles, read_labels
from aai_jax.formats.listing import TABLE_SUFFIXES
from aai_jax.formats.pairing import Skipped, Take
from aai_jax.formats.tracks.carstens import read_carstens
from aai_jax.formats.tracks.clock import rate_of
from aai_jax.formats.tracks.content import Tracks
from aai_jax.formats.tracks.est import read_est
from aai_jax.formats.tracks.microbeam import read_microbeam
from aai_jax.formats.tracks.mview import read_mview
from aai_jax.formats.tracks.table import read_table_tracks
from aai_jax.formats.video import read_start

_READERS = dict.fromkeys(TABLE_SUFFIXES, read_table_tracks) | {
    ".mat": read_mview,
    ".ema": read_est,
    ".est": read_est,
    ".pos": read_carstens,
    ".txy": read_microbeam,
}
_WRONG_UNIT = 10  # Times that outlast the sound so many times over are not its seconds.


class Rows(NamedTuple):
    """A take as its file has it: the frames of `recording` are rows, which lie at `times`."""

    recording: Recording
    times: np.ndarray
    unused: Sequence[str]


def read_rows(take: Take, corpus: CorpusFiles, frame_rate: float) -> tuple[Rows, list[Skipped]]:
    """A `frame_rate` replaces the rate that a header states, but never a row's own time."""
    path, tracks = take.video.path, _READERS[take.video.suffix](take.video)
    start = read_start(take.film.source()) if take.film and tracks.follows_video else 0.0
    audio = _sound(take, tracks, corpus.channel)[round(start * SAMPLE_RATE) :]
    if len({channel.key for channel in tracks.channels}) < len(tracks.channels):
        raise InputError(f"{path} has two channels with the same name")
    times, seconds = _times(str(path), tracks, frame_rate), len(audio) / SAMPLE_RATE
    if tracks.times is not None and times[-1] > _WRONG_UNIT * seconds:
        raise InputError(
            f"the times in {path} run to {times[-1]:g}, but its sound lasts {seconds:.2f} s; they "
            "must be seconds from the start of the sound, or ms under a heading such as time (ms)"
        )
    rate = rate_of(times) if tracks.times is not None else frame_rate or tracks.rate
    if not 1 <= rate < FASTEST_TRACKS:
        raise InputError(f"{path} has {rate:.5g} rows a second, not from 1 to {FASTEST_TRACKS}")
    phones, faults = read_labels(take, corpus.tier, start + seconds)
    recording = Recording(
        take.name,
        audio,
        with_gaps(tracks.values),
        rate,
        crop_phones(phones or tracks.phones, start, math.inf),
        channels=tuple(tracks.channels),
    )
    return Rows(recording, times, tracks.unused), faults


def _sound(take: Take, tracks: Tracks, channel: int) -> Audio:
    if not take.audio and tracks.audio is not None:
        return tracks.audio
    if not (file := take.audio or take.film):
        raise InputError(f"{take.video.path} has no sound")
    return read_audio(file.source(), channel)


def _times(path: str, tracks: Tracks, frame_rate: float) -> Float[np.ndarray, " rows"]:
    if len(tracks.values) < 2:
        raise InputError(f"{path} has fewer than two rows")
    if tracks.times is None:
        if not (rate := frame_rate or tracks.rate) > 0:
            raise InputError(f"{path} states no rate; give it as data.frame_rate")
        return np.arange(len(tracks.values)) / rate
    if not (np.isfinite(tracks.times).all() and (np.diff(tracks.times) > 0).all()):
        raise InputError(f"{path} is damaged: its times do not rise from row to row")
    return tracks.times
