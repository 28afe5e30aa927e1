"""A caller's sound: checking it, and bringing it to the one sample rate that is used inside."""

import math

import numpy as np
import soxr
from jaxtyping import Float
from numpy.typing import ArrayLike

from aai_jax.errors import InputError

SAMPLE_RATE = 20_000
Audio = Float[np.ndarray, " _samples"]  # At SAMPLE_RATE.

_LOUDEST = 32  # Floats may overshoot 1, but beyond this they are integers that were never scaled.


def check_format(shape: tuple[int, ...], dtype: np.dtype, sample_rate: float) -> None:
    """Refuses what is not a mono floating-point waveform."""
    if not shape:
        raise InputError("give the sound as an array of samples, and then its sample rate")
    if len(shape) != 1:
        raise InputError(f"sound must be mono, [samples], not {list(shape)}: average its channels")
    if dtype.kind in "iub":
        raise InputError(f"sound must be floats in -1..1, not {dtype}: divide by its full scale")
    if not 1000 <= sample_rate < math.inf:
        raise InputError(f"the sample rate must be in Hz, such as 16000, not {sample_rate}")


def as_waveform(audio: ArrayLike, sample_rate: float) -> Float[np.ndarray, " samples"]:
    """Checks a caller's sound, and gives it as float32, or as float64 if it came so."""
    audio = np.asarray(audio)
    check_format(audio.shape, audio.dtype, sample_rate)
    if not np.isfinite([audio.min(initial=0), audio.max(initial=0)]).all():
        raise InputError("the sound holds NaN or infinite samples: replace them with zeros")
    return audio if audio.dtype == np.float64 else audio.astype(np.float32, copy=False)


def resample(
    audio: Float[np.ndarray, " samples"], sample_rate: float, new_rate: float = SAMPLE_RATE
) -> Float[np.ndarray, " resampled"]:
    """The same sound at `new_rate`, with no delay."""
    return audio if sample_rate == new_rate else soxr.resample(audio, sample_rate, new_rate)


def standard_waveform(audio: ArrayLike, sample_rate: float) -> Float[np.ndarray, " samples"]:
    """A caller's sound in -1..1, checked and at `SAMPLE_RATE`."""
    waveform = resample(as_waveform(audio, sample_rate), sample_rate)
    if (peak := np.abs(waveform).max(initial=0)) > _LOUDEST:
        raise InputError(f"sound must be in -1..1, not {peak:.0f}: divide by its full scale")
    return waveform
