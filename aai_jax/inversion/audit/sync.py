"""How each recording's sound is timed against its video.

From a first guess, one ridge from sound to picture is fitted to the whole corpus. Cross-validated,
it scores every step at every lag, and each recording takes its best path. This is repeated.

The paths then agree with each other, but could share a small error, which `offsets` takes out.
The fitted model then times other recordings, each on its own.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from aai_jax.inversion.audit import paths
from aai_jax.inversion.audit.guesses import first_guesses
from aai_jax.inversion.audit.paths import Leg, Path, Scores
from aai_jax.inversion.audit.tracks import FINE, LAGS, REACH, Track, at_every_lag

_ROUNDS = 4  # The paths nearly always settle in two.
_TAPS = FINE * np.arange(-2, 3)  # 80 ms of sound on each side of a step.
_RIDGE = 500.0  # The inputs are white, so this weighs as much as 20 s of data.
_FOLDS = 8  # Each stretch is judged by a model that was fitted on seven eighths of the rest.
_FOLD_STEPS = 40  # Stretches of 1.6 s, which are nearly independent of each other.
_GUARD_STEPS = 6  # Left out of the fit on each side of a held-out stretch.
# In lags, of which there are about 48 a second.
_NEAR = 3  # Lags this close belong to one peak.
_SMALLEST_RISE = 4  # A smaller drift stays within that peak.
# In nats. A freer path always fits better, so it pays about the log of its number of choices, and
# enough more that the clean reference recordings get none.
_STEP_COST = 16.0
_STEP_COST_AT_GLITCH = 7.0  # A dead frame or a jump has already told the moment.
_DRIFT_COST = 10.0  # A line has one more free number than a constant offset.
_CERTAINTY = 5.0  # For one recording's path: odds of 150 to 1.
_LEAST_EVIDENCE = 40.0  # For a whole corpus. Unrelated speech can gather nearly as much.
_GUESS_COST = 15.0  # For a start other than "all in step", which is the best of many tries.
_OVERWHELMING = 600.0  # No other guess need be tried.


@dataclasses.dataclass(frozen=True, eq=False)
class Timing:
    """A recording's best path, empty if none is clear, and the log-likelihood ratios behind it."""

    track: Track
    path: Path
    scores: Scores


class Ridge(NamedTuple):
    """From sound to picture, with the factors that turn its fit into log-likelihood ratios."""

    weights: Float[np.ndarray, "folds inputs components"]
    gain: float
    scale: float


class SyncModel(NamedTuple):
    """What one speaker's recordings taught."""

    ridge: Ridge
    beliefs: Float[np.ndarray, " lags"]  # How many of the recordings lie at each lag.
    recordings: int
    evidence_per_step: float  # In nats. It is 0 if the whole was too weak to act on.

    def time(self, options: Sequence[Track]) -> Timing:
        """The timing of a recording that was not fitted, on whichever of its tracks fits."""
        ridge = self.ridge._replace(weights=self.ridge.weights.mean(axis=0, keepdims=True))
        outcomes = []
        for track in options:
            fit = _fit_at_every_lag(track, ridge.weights, np.zeros(len(track.picture), int))
            scores = _log_ratios(ridge, *fit)
            path, margin = _choose_path(track, scores, self.beliefs, self.recordings)
            is_clear = margin > _CERTAINTY and self.evidence_per_step > 0
            outcomes.append(
                (margin if is_clear else 0, Timing(track, path if is_clear else (), scores))
            )
        return max(outcomes, key=lambda outcome: outcome[0])[1]

    def is_misfit(self, timing: Timing) -> bool:
        """Whether a recording fits at no lag, though a fit would be plain to see."""
        expected = self.evidence_per_step * len(timing.scores)
        best = timing.scores.sum(axis=0).max()
        return bool(not timing.path and expected > 2 * _LEAST_EVIDENCE and best < -0.3 * expected)


def synchronise(options: Sequence[Sequence[Track]]) -> tuple[SyncModel, list[Timing]]:
    """The model of these recordings, and each one's timing on whichever of its tracks fits."""
    tracks, guesses = first_guesses(options)
    in_step: list[Path] = [(Leg(0, len(track.picture), REACH),) for track in tracks]
    outcomes = []
    for guess in (*guesses, in_step):
        evidence, outcome = _refine(tracks, guess)
        if evidence > _OVERWHELMING:
            return outcome
        # Any other guess is the best of many tries, and repetitive speech also fits at wrong lags.
        outcomes.append((evidence if guess is in_step else 0.8 * evidence - _GUESS_COST, outcome))
    return max(outcomes[::-1], key=lambda outcome: outcome[0])[1]


def _refine(
    tracks: Sequence[Track], found: list[Path]
) -> tuple[float, tuple[SyncModel, list[Timing]]]:
    """Fits and realigns in turn. Also gives the evidence for the outcome, in nats."""
    for _ in range(_ROUNDS):
        ridge, scores = _score(tracks, found)
        beliefs = np.array([_belief(score) for score in scores])
        choices = [
            _choose_path(track, score, beliefs.sum(axis=0) - belief, len(tracks))
            for track, score, belief in zip(tracks, scores, beliefs, strict=True)
        ]
        # A likely path is good enough to learn from, but not to report.
        previous, found = found, [path if margin > 0 else () for path, margin in choices]
        if found == previous or not any(found):
            break
    found = [path if margin > _CERTAINTY else () for path, margin in choices]
    aligned = [(score, path) for score, path in zip(scores, found, strict=True) if path]
    fit = sum(paths.total(score, path) for score, path in aligned)
    evidence = fit - sum(
        _STEP_COST * (len(path) - 1) + (_DRIFT_COST if path[0].rise else 0) for _, path in aligned
    )
    if evidence < _LEAST_EVIDENCE:
        found, per_step = [()] * len(tracks), 0.0
    else:
        per_step = fit / sum(len(score) for score, _ in aligned)
    model = SyncModel(ridge, beliefs.sum(axis=0), len(tracks), per_step)
    return evidence, (model, list(map(Timing, tracks, found, scores)))


def _in_context(track: Track, rows: np.ndarray) -> np.ndarray:
    return track.sound[(rows[:, None] + _TAPS).clip(0, len(track.sound) - 1)].reshape(len(rows), -1)


def _fit_at_every_lag(
    track: Track, weights: Float[np.ndarray, "folds inputs components"], fold_of: np.ndarray
) -> tuple[Scores, Scores]:
    """The picture's product with its prediction from the sound, and that prediction's energy."""
    product, energy = np.zeros((2, len(fold_of), LAGS), np.float32)
    cuts = np.flatnonzero(np.diff(fold_of, prepend=-1, append=-1))
    for first, stop in itertools.pairwise(cuts):
        rows = np.arange(FINE * first, FINE * (stop - 1) + LAGS)
        predicted = _in_context(track, rows) @ weights[fold_of[first]]
        picture = track.picture[first:stop]
        product[first:stop] = (picture[:, None] @ at_every_lag(predicted))[:, 0]
        energy[first:stop] = at_every_lag(np.sum(predicted**2, axis=1))
    return product, energy * ~track.dead[:, None]


def _log_ratios(ridge: Ridge, product: Scores, energy: Scores) -> Scores:
    return ridge.scale * (product - ridge.gain / 2 * energy)


def _score(tracks: Sequence[Track], found: Sequence[Path]) -> tuple[Ridge, list[Scores]]:
    """The cross-validated log-likelihood ratio of each step and lag, against unrelated sound."""
    starts = np.cumsum([0, *(len(track.picture) for track in tracks)])
    folds = np.split(np.arange(starts[-1]) // _FOLD_STEPS % _FOLDS, starts[1:-1])
    weights = _fit_ridges(tracks, found, folds)
    fits = [
        _fit_at_every_lag(track, weights, fold) for track, fold in zip(tracks, folds, strict=True)
    ]
    # Steps are not independent, so the scale is measured: the mean on the paths over the variance
    # away from them.
    signal = expected = noise = 0.0
    for (product, energy), path in zip(fits, found, strict=True):
        if path:
            signal += paths.total(product, path)
            expected += paths.total(energy, path)
            sums = np.add.reduceat(product, np.arange(0, len(product), _FOLD_STEPS))
            away = abs(np.arange(LAGS) - paths.lags_along(path)[::_FOLD_STEPS, None]) > 3 * _NEAR
            noise += np.sum(sums**2 * away) / away.mean() / LAGS
    ridge = Ridge(weights, gain=signal / (expected + 1e-9), scale=max(signal, 0) / (noise + 1e-9))
    return ridge, [_log_ratios(ridge, *fit) for fit in fits]


def _fit_ridges(
    tracks: Sequence[Track], found: Sequence[Path], folds: Sequence[np.ndarray]
) -> Float[np.ndarray, "folds inputs components"]:
    """For each fold, the ridge fitted without it."""
    inputs = len(_TAPS) * tracks[0].sound.shape[1]
    moments = np.zeros((_FOLDS, inputs, inputs + tracks[0].picture.shape[1]))
    for track, path, fold_of in zip(tracks, found, folds, strict=True):
        if path:
            sound = _in_context(track, FINE * np.arange(len(fold_of)) + paths.lags_along(path))
            rows = np.hstack([sound, track.picture]) * ~track.dead[:, None]
            moments += rows[:, :inputs].T @ rows
            for fold in np.unique(fold_of):
                held_out = rows[ndimage.maximum_filter1d(fold_of == fold, 2 * _GUARD_STEPS + 1)]
                moments[fold] -= held_out[:, :inputs].T @ held_out
    gram = moments[..., :inputs] + _RIDGE * np.eye(inputs)
    return np.linalg.solve(gram, moments[..., inputs:]).astype(np.float32)


def _belief(scores: Scores) -> Float[np.ndarray, " lags"]:
    """The probability of each constant lag. What is missing from 1 is that of no match."""
    level = scores.sum(axis=0, dtype=np.float64)
    belief = np.exp(level - np.logaddexp.reduce(level, initial=np.log(LAGS)))
    return ndimage.uniform_filter1d(belief, _NEAR)


def _choose_path(
    track: Track, scores: Scores, others: Float[np.ndarray, " lags"], recordings: int
) -> tuple[Path, float]:
    """The best path, and its log odds against other lags and against no match.

    Recordings often share an offset, so one in which the `others` believe needs less evidence.
    """
    level = scores.sum(axis=0, dtype=np.float64)
    prior = others.clip(0) + max(1, recordings / 4) / LAGS
    odds = level + np.log(prior / prior.sum())
    lag = int(level.argmax())
    near = abs(np.arange(LAGS) - lag) <= _NEAR
    margin = np.logaddexp.reduce(odds[near]) - np.logaddexp.reduce(odds[~near], initial=0)
    path, value = _best_changing_path(track, scores)
    if value > level[lag]:
        return path, value - np.log(LAGS)
    return (Leg(0, len(scores), float(lag)),), margin


def _best_changing_path(track: Track, scores: Scores) -> tuple[Path, float]:
    """The better of a drift and of steps, and its value once they are paid for."""
    line = paths.best_line(scores, paths.possible_rises(len(scores), 1))
    options = []
    if abs(line[0].rise) >= _SMALLEST_RISE:
        options.append((line, paths.total(scores, line) - _DRIFT_COST))
    at_glitch = np.convolve(track.glitch, [1, 1]) > 0
    costs = np.where(at_glitch, _STEP_COST_AT_GLITCH, _STEP_COST)
    stairs, value = paths.best_staircase(scores, costs)
    if np.ptp([leg.lag for leg in stairs]) >= FINE:
        options.append((stairs, value))
    return max(options, key=lambda option: option[1], default=((), -np.inf))
