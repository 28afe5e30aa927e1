"""How loud a clip is beside the speaker's speech, told from its spectra and not from its gain.

Features are measured against the clip's own level, so that the gain of a recording does not
matter. Alone, that would raise a pause to the level of speech. But scanner noise, breath and
echo do not have the spectra of speech. A Gaussian mixture of the training spectra knows the level
at which each kind occurs, and the gain that fits a clip to it best says how loud the clip is.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, softmax

from aai_jax import features
from aai_jax.data.spool import streamed
from aai_jax.data.waveforms import SAMPLE_RATE, Audio

Spectra = Float[np.ndarray, "_frames _bands"]

BANDS = 24
SPEECH_RANGE_DB = 15  # Speech lies within this of its usual level.
_DB_PER_NEPER = 10 / np.log(10)
_RATE = 50  # Spectra a second.
_DEPTH_DB = 35  # Bands further below their frame hold coding noise, and are levelled off.
_FLOOR_DB = 90  # Only so that digital silence has a logarithm.
_KINDS = 32  # Of spectra. Twice as many told the level no better.
_ROUNDS = 10  # Of k-means.
_FITTED_FRAMES, _SCORED_FRAMES = 20_000, 200  # More change the level by a fraction of a decibel.
_LEAST_VARIANCE = 0.02  # Of a band, in nepers squared: about 0.6 dB.
_LEVELS_DB = np.arange(-60, 12, 1.5, dtype=np.float32)
_EVIDENCE_FRAMES = 4  # A clip counts as so many independent frames, so the estimate moves smoothly.
_QUIET_CLIP_DB = 10  # Below the corpus, a clip may be a pause, and is not learnt from.
# Squared distances per band. The speaker's own clips lie within the first, and most other voices
# and microphones beyond the second, where the mixture says nothing and the clip's own level stands.
_FAMILIAR, _FOREIGN = 2.0, 3.0


class LevelModel(NamedTuple):
    """A mixture of log-mel spectra, in which speech is at 0 dB. It has one covariance."""

    means: Float[np.ndarray, "kinds bands"]
    log_shares: Float[np.ndarray, " kinds"]
    whitening: Float[np.ndarray, "bands bands"]

    @classmethod
    def fit(cls, sounds: Sequence[Audio]) -> "LevelModel":
        levels = np.array([_waveform_level(audio) for audio in streamed(sounds)])
        usual = np.percentile(levels, 75, method="higher")
        loud = levels >= usual * 10 ** (-_QUIET_CLIP_DB / 10)
        spoken = streamed(itertools.compress(sounds, loud))
        spectra = np.concatenate([_spectra(audio) for audio in spoken])
        spectra = spectra[:: len(spectra) // _FITTED_FRAMES + 1]
        kinds = _cluster(spectra)
        means = _means(spectra, kinds)
        residuals = spectra - means[kinds]
        covariance = residuals.T @ residuals / len(spectra) + _LEAST_VARIANCE * np.eye(BANDS)
        variances, directions = np.linalg.eigh(covariance)
        log_shares = np.log(np.bincount(kinds) / len(kinds))
        whitening = directions / np.sqrt(variances)
        return cls(*(each.astype(np.float32) for each in (means, log_shares, whitening)))

    def level_db(self, audio: Audio) -> float:
        """The clip's level above that of the speaker's speech: near 0, or far below in a pause.

        Only its loudest frames are asked, so adding pauses to speech changes nothing.
        """
        spectra = _spectra(audio)
        spectra = spectra[frame_levels_db(spectra) > -SPEECH_RANGE_DB]
        if not len(spectra):
            return 0.0
        spectra = spectra[:: len(spectra) // _SCORED_FRAMES + 1]
        gaps = (spectra @ self.whitening)[:, None] - self.means @ self.whitening
        gain, nepers = (
            self.whitening.sum(axis=0),
            _LEVELS_DB[:, None, None] / np.float32(_DB_PER_NEPER),
        )
        # |gaps + nepers * gain|^2, for each level, frame and kind.
        distances = np.vecdot(gaps, gaps) + 2 * nepers * (gaps @ gain) + nepers**2 * (gain @ gain)
        fits = logsumexp(self.log_shares - distances / 2, axis=2).mean(axis=1)
        distance = np.median(distances[fits.argmax()].min(axis=1)) / BANDS
        trust = np.interp(distance, (_FAMILIAR, _FOREIGN), (1, 0))
        return float(trust * (softmax(_EVIDENCE_FRAMES * fits) @ _LEVELS_DB))


def frame_levels_db(spectra: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, " frames"]:
    return _DB_PER_NEPER * np.log(np.exp(spectra).mean(axis=1))


def _spectra(audio: Audio) -> Spectra:
    power = np.exp(features.log_mel(audio, SAMPLE_RATE, _RATE, BANDS, floor_db=_FLOOR_DB))
    return np.log(power + power.mean(axis=1, keepdims=True) * 10 ** (-_DEPTH_DB / 10))


def _waveform_level(audio: Audio) -> float:
    hop = SAMPLE_RATE // _RATE
    return features.mel.speech_level(audio[: len(audio) // hop * hop].reshape(-1, hop).var(axis=1))


def _cluster(spectra: Spectra) -> np.ndarray:
    """The kind of each spectrum, by k-means that starts from equal groups in order of level."""
    ranks = np.argsort(np.argsort(frame_levels_db(spectra)))
    kinds = ranks * min(_KINDS, len(ranks)) // len(ranks)
    for _ in range(_ROUNDS):
        means = _means(spectra, kinds)
        nearest = np.argmin(np.vecdot(means, means) - 2 * spectra @ means.T, axis=1)
        kinds = np.unique(nearest, return_inverse=True)[1]
    return kinds


def _means(spectra: Spectra, kinds: np.ndarray) -> Float[np.ndarray, "kinds bands"]:
    return np.array([spectra[kinds == kind].mean(axis=0) for kind in range(kinds.max() + 1)])
