"""A broadband spectrogram as pictures, with the settings that Praat starts with."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, UInt8

from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.features import clock

RATE = 500  # Columns a second: enough to show the pulses of a low voice.
HIGHEST_HZ = 5000
_WINDOW, _FFT = 200, 512  # Samples. The Gaussian's effective length is half of this, 5 ms.
_RANGE_DB = 50
_COLUMNS = 2000  # Of one picture, since phones limit their size.


def pictures(audio: Float[np.ndarray, " samples"]) -> Iterator[UInt8[np.ndarray, "bins _columns"]]:
    """They follow each other in time. Loud is dark, and the top row is at `HIGHEST_HZ`."""
    centres = clock.frame_centres(clock.frame_count(len(audio), SAMPLE_RATE, RATE), RATE)
    emphasised = np.append(audio[:1], audio[1:] - 0.98 * audio[:-1])  # Lifts the upper formants.
    window = np.exp(-12 * np.linspace(-0.5, 0.5, _WINDOW, dtype=np.float32) ** 2)
    bins = _FFT * HIGHEST_HZ // SAMPLE_RATE
    blocks = [
        20 * np.log10(abs(np.fft.rfft(frames * window, _FFT))[:, :bins] + 1e-6).astype(np.float16)
        for frames in clock.frame_blocks(emphasised, centres, _WINDOW, _COLUMNS)
    ]
    # A click must not set the scale, and digital silence stays white.
    black = max(np.quantile(np.concatenate([each.max(axis=1) for each in blocks]), 0.98), -60)
    for decibels in blocks:
        yield (255 * ((black - decibels) / _RANGE_DB).clip(0, 1)).astype(np.uint8).T[::-1]
