"""Log-mel spectra that do not depend on how loud the recording is, or on how it was stored."""

import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from aai_jax.data import waveforms
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.features import clock

_WINDOW = 512  # 25.6 ms
_LOWEST_HZ = 50  # Below any voice's pitch.
_HIGHEST_HZ = 7500  # What survives in 16 kHz sound.
_BLOCK = 256  # Frames at a time: few enough to stay in cache.
_QUIETEST_SPEECH = 1e-10  # Power, so that dither alone is not raised to the level of speech.
_PAUSE_DB = 20  # Frames this far below the level do not count towards it.


def log_mel(
    audio: ArrayLike,
    sample_rate: float,
    frame_rate: float = 100,
    bands: int = 64,
    *,
    floor_db: float = 40,
    level_db: float = 0,
) -> Float[np.ndarray, "frames bands"]:
    """`log(power / speech_level + floor)` in mel bands from 50 Hz to 7.5 kHz.

    The speech level is measured over the whole clip, pauses apart, and the floor lies `floor_db`
    below it, where it hides quantisation and coding noise. Digital silence gives `log(floor)`.
    For a clip that is known to be louder or quieter than speech, `level_db` says by how much.

    This runs in NumPy: it is quicker to do than to compile.
    """
    audio = waveforms.as_waveform(audio, sample_rate)
    count = clock.frame_count(len(audio), sample_rate, frame_rate)
    centres = clock.frame_centres(count, frame_rate)
    window = np.hanning(_WINDOW + 1)[:-1]
    window = (window / np.linalg.norm(window)).astype(np.float32)
    filters, shares = _mel_filters(bands)
    mel = np.empty((count, bands), np.float32)
    blocks = clock.frame_blocks(waveforms.resample(audio, sample_rate), centres, _WINDOW, _BLOCK)
    for index, frames in enumerate(blocks):
        frames -= frames.mean(axis=1, keepdims=True)
        frames *= window
        power = np.abs(np.fft.rfft(frames)) ** 2
        mel[index * _BLOCK : (index + 1) * _BLOCK] = power @ filters
    mel *= 10 ** (level_db / 10) / speech_level(mel @ shares)
    mel += 10 ** (-floor_db / 10)
    return np.log(mel, out=mel)


def speech_level(power: Float[np.ndarray, " frames"]) -> float:
    """The typical power of the frames that hold speech, however long the pauses between them.

    It is a mean of log power weighted by amplitude, so silence counts for nothing and a click for
    little. Later passes leave out what lies far below the estimate.
    """
    amplitude = np.sqrt(power, dtype=np.float64)
    log_power = np.log(power + _QUIETEST_SPEECH)
    level = _QUIETEST_SPEECH
    for _ in range(3):
        weights = np.maximum(amplitude - np.sqrt(level) * 10 ** (-_PAUSE_DB / 20), 0)
        if weights.any():
            level = float(np.exp(np.average(log_power, weights=weights)))
    return level


def _mel_filters(bands: int) -> tuple[Float[np.ndarray, "bins bands"], Float[np.ndarray, " bands"]]:
    """Triangles of unit area, and the share of the spectrum that each one covers."""
    edges = np.geomspace(700 + _LOWEST_HZ, 700 + _HIGHEST_HZ, bands + 2) - 700
    hertz = np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)[:, None]
    # A triangle narrower than the bins' spacing could fall between two of them.
    widths = np.maximum(np.diff(edges), hertz[1])
    distance = hertz - edges[1:-1]
    triangles = np.maximum(1 - np.maximum(-distance / widths[:-1], distance / widths[1:]), 0)
    areas = triangles.sum(axis=0)
    return (triangles / areas).astype(np.float32), (areas / areas.sum()).astype(np.float32)
