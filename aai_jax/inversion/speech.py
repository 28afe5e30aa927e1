"""Which frames hold speech, and whether a sound is like the speech that a model learnt from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from aai_jax import features
from aai_jax.inversion.front_ends import Audio, fit_length
from aai_jax.phones import is_silence
from aai_jax.recording import SAMPLE_RATE, Recording

_BANDS = 24
_PAUSE_DB = 15  # Below the clip's speech level.
FAR = 2.0  # The `Voice.distance` beyond which predictions should not be trusted.


def frame_labels(recording: Recording) -> list[str]:
    """The phone at each frame's time, or "" where none is marked."""
    labels = np.full(len(recording.frames), "", object)
    for phone in recording.phones:
        first, stop = np.ceil(np.multiply(phone[:2], recording.frame_rate)).astype(int)
        labels[first:stop] = phone.label
    return labels.tolist()


def speech_mask(recording: Recording) -> Bool[np.ndarray, " frames"]:
    """From the alignments if there are any, and otherwise from the sound's level."""
    if recording.phones:
        return np.array([not is_silence(label) for label in frame_labels(recording)])
    spectra = features.log_mel(recording.audio, SAMPLE_RATE, recording.frame_rate, _BANDS)
    return _is_loud(fit_length(spectra, len(recording.frames)))


def _is_loud(spectra: Float[np.ndarray, "frames bands"]) -> Bool[np.ndarray, " frames"]:
    return np.exp(spectra).mean(axis=1) > 10 ** (-_PAUSE_DB / 10)


def _loud_spectra(audio: Audio) -> Float[np.ndarray, "frames bands"]:
    spectra = features.log_mel(audio, SAMPLE_RATE, 50, _BANDS)
    return spectra[_is_loud(spectra)]


class Voice(NamedTuple):
    """A Gaussian over the log-mel spectra of speech: too coarse to be heard or recognised."""

    mean: Float[np.ndarray, " bands"]
    whitening: Float[np.ndarray, "bands bands"]

    @classmethod
    def fit(cls, sounds: Iterable[Audio]) -> "Voice":
        spectra = np.concatenate([_loud_spectra(audio) for audio in sounds])
        count = max(1, len(spectra))
        mean = spectra.sum(axis=0) / count
        covariance = (spectra - mean).T @ (spectra - mean) / count
        variances, directions = np.linalg.eigh(covariance + 0.01 * np.eye(_BANDS))
        return cls(mean, (directions / np.sqrt(variances)).astype(np.float32))

    def distance(self, audio: Audio) -> float:
        """The typical frame's squared Mahalanobis distance per band: about 1 for the same voice.

        It is infinite for silence.
        """
        spectra = _loud_spectra(audio)
        if not len(spectra):
            return np.inf
        return float(np.median(np.mean(((spectra - self.mean) @ self.whitening) ** 2, axis=1)))
