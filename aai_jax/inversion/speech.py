"""Which frames hold speech, and whether a sound is like the speech that a model learnt from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from aai_jax import features
from aai_jax.data.phones import is_spoken
from aai_jax.data.recording import Phone, Recording
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.inversion.level import BANDS, SPEECH_RANGE_DB, Spectra, frame_levels_db

_RATE = 50  # Spectra a second.
_LEAST_VARIANCE = 0.01  # So that a band which training left empty does not decide the distance.


def frame_labels(recording: Recording) -> list[str]:
    """The phone at each frame's time, or "" where none is marked."""
    return [phone.label if phone else "" for phone in _frame_phones(recording)]


def _frame_phones(recording: Recording) -> list[Phone | None]:
    found: list[Phone | None] = [None] * len(recording.frames)
    for phone in recording.phones:
        frames = slice(*np.ceil(np.multiply(phone[:2], recording.frame_rate)).astype(int))
        found[frames] = [phone] * len(found[frames])
    return found


def speech_mask(recording: Recording, level_db: float) -> Bool[np.ndarray, " frames"]:
    """From the alignments if there are any, and otherwise from the sound's level."""
    if recording.phones:
        return np.array([bool(it and is_spoken(*it[2:])) for it in _frame_phones(recording)])
    spectra = _spectra(recording.audio, recording.frame_rate, level_db)
    return _is_speech(features.clock.fit_length(spectra, len(recording.frames)))


def loudness(
    audio: Audio, rate: float, level_db: float, frames: int
) -> Float[np.ndarray, " frames"]:
    """From 0, in a pause, to 1 at the level of speech."""
    spectra = features.clock.fit_length(_spectra(audio, rate, level_db), frames)
    return np.interp(frame_levels_db(spectra), (-SPEECH_RANGE_DB, 0), (0, 1))


def _spectra(audio: Audio, rate: float, level_db: float) -> Spectra:
    return features.log_mel(audio, SAMPLE_RATE, rate, BANDS, level_db=level_db)


def _is_speech(spectra: Float[np.ndarray, "frames bands"]) -> Bool[np.ndarray, " frames"]:
    return frame_levels_db(spectra) > -SPEECH_RANGE_DB


def speech_spectra(audio: Audio, level_db: float) -> Spectra:
    spectra = _spectra(audio, _RATE, level_db)
    return spectra[_is_speech(spectra)]


def seconds_of(spectra: Spectra) -> float:
    return len(spectra) / _RATE


class Voice(NamedTuple):
    """A Gaussian over the log-mel spectra of speech: too coarse to be heard or recognised."""

    mean: Float[np.ndarray, " bands"]
    whitening: Float[np.ndarray, "bands bands"]

    @classmethod
    def fit(cls, sounds: Iterable[tuple[Audio, float]]) -> "Voice":
        """From each clip's sound and its level in dB."""
        spectra = np.concatenate([speech_spectra(*sound) for sound in sounds])
        count = max(1, len(spectra))
        mean = spectra.sum(axis=0) / count
        covariance = (spectra - mean).T @ (spectra - mean) / count
        variances, directions = np.linalg.eigh(covariance + _LEAST_VARIANCE * np.eye(BANDS))
        return cls(mean, (directions / np.sqrt(variances)).astype(np.float32))

    def distance(self, spectra: Spectra) -> float:
        """The typical frame's squared Mahalanobis distance per band: about 1 for the same voice."""
        return float(np.median(np.mean(((spectra - self.mean) @ self.whitening) ** 2, axis=1)))
