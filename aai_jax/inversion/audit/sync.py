"""How each recording's sound is timed against its video.

From a first guess, one ridge from sound to picture is fitted to the whole corpus. Cross-validated,
it scores every step at every lag, and each recording takes its best path. This is repeated.

The paths then agree with each other, but could share a small error, which `offsets` takes out.
"""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from aai_jax.inversion.audit import paths
from aai_jax.inversion.audit.guesses import first_guesses
from aai_jax.inversion.audit.paths import Leg, Path, Scores
from aai_jax.inversion.audit.tracks import FINE, LAGS, REACH, Track, at_every_lag

_ROUNDS = 4
_TAPS = FINE * np.arange(-2, 3)
_RIDGE = 500.0
_FOLDS = 8
_FOLD_STEPS = 40
_GUARD_STEPS = 6  # Left out of the fit on each side of a held-out stretch.
# In lags, of which there are about 48 a second.
_NEAR = 3
_SMALLEST_RISE = 4
# In nats.
_STEP_COST = 16.0
_STEP_COST_AT_GLITCH = 7.0
_DRIFT_COST = 10.0
_CERTAINTY = 5.0  # For one recording's path.
_LEAST_EVIDENCE = 40.0  # For a whole corpus. Unrelated speech can gather nearly as much.
_GUESS_COST = 15.0
_OVERWHELMING = 600.0  # No other guess need be tried.


@dataclasses.dataclass(frozen=True, eq=False)
class Timing:
    """A recording's best path, empty if none is clear, and the log-likelihood ratios behind it."""

    track: Track
    path: Path
    scores: Scores


def synchronise(options: Sequence[Sequence[Track]]) -> list[Timing]:
    """Each recording's timing, on whichever of its tracks fits."""
    tracks, guesses = first_guesses(options)
    in_step: list[Path] = [(Leg(0, len(track.picture), REACH),) for track in tracks]
    outcomes = []
    for guess in (*guesses, in_step):
        evidence, timings = _refine(tracks, guess)
        if evidence > _OVERWHELMING:
            return timings
        # Any other guess is the best of many tries, and repetitive speech also fits at wrong lags.
        outcomes.append((evidence if guess is in_step else 0.8 * evidence - _GUESS_COST, timings))
    return max(outcomes[::-1], key=lambda outcome: outcome[0])[1]


def find_misfits(timings: Sequence[Timing]) -> list[bool]:
    """Which recordings fit at no lag, though the others show that a fit would be plain to see."""
    aligned = [timing for timing in timings if timing.path]
    evidence = sum(paths.total(timing.scores, timing.path) for timing in aligned)
    per_step = evidence / max(1, sum(len(timing.scores) for timing in aligned))
    return [
        not timing.path
        and (expected := per_step * len(timing.scores)) > 2 * _LEAST_EVIDENCE
        and timing.scores.sum(axis=0).max() < -0.3 * expected
        for timing in timings
    ]


def _refine(tracks: Sequence[Track], found: list[Path]) -> tuple[float, list[Timing]]:
    """Fits and realigns in turn. Also gives the evidence for the outcome, in nats."""
    for _ in range(_ROUNDS):
        scores = _score(tracks, found)
        choices = _choose_paths(tracks, scores)
        # A likely path is good enough to learn from, but not to report.
        previous, found = found, [path if margin > 0 else () for path, margin in choices]
        if found == previous or not any(found):
            break
    found = [path if margin > _CERTAINTY else () for path, margin in choices]
    evidence = sum(
        paths.total(score, path) - _STEP_COST * (len(path) - 1) - _DRIFT_COST * bool(path[0].rise)
        for score, path in zip(scores, found, strict=True)
        if path
    )
    if evidence < _LEAST_EVIDENCE:
        found = [()] * len(tracks)
    return evidence, list(map(Timing, tracks, found, scores))


def _in_context(track: Track, rows: np.ndarray) -> np.ndarray:
    return track.sound[(rows[:, None] + _TAPS).clip(0, len(track.sound) - 1)].reshape(len(rows), -1)


def _score(tracks: Sequence[Track], found: Sequence[Path]) -> list[Scores]:
    """The log-likelihood ratio of each step and lag, against unrelated sound."""
    starts = np.cumsum([0, *(len(track.picture) for track in tracks)])
    folds = np.split(np.arange(starts[-1]) // _FOLD_STEPS % _FOLDS, starts[1:-1])
    weights = _fit_ridges(tracks, found, folds)
    products, energies = [], []
    for track, fold_of in zip(tracks, folds, strict=True):
        product, energy = np.zeros((2, len(fold_of), LAGS), np.float32)
        cuts = np.flatnonzero(np.diff(fold_of, prepend=-1, append=-1))
        for first, stop in itertools.pairwise(cuts):
            rows = np.arange(FINE * first, FINE * (stop - 1) + LAGS)
            predicted = _in_context(track, rows) @ weights[fold_of[first]]
            picture = track.picture[first:stop]
            product[first:stop] = (picture[:, None] @ at_every_lag(predicted))[:, 0]
            energy[first:stop] = at_every_lag(np.sum(predicted**2, axis=1))
        products.append(product)
        energies.append(energy * ~track.dead[:, None])

    # Steps are not independent, so the scale is measured: the mean on the paths over the variance
    # away from them.
    signal = expected = noise = 0.0
    for product, energy, path in zip(products, energies, found, strict=True):
        if path:
            signal += paths.total(product, path)
            expected += paths.total(energy, path)
            sums = np.add.reduceat(product, np.arange(0, len(product), _FOLD_STEPS))
            away = abs(np.arange(LAGS) - paths.lags_along(path)[::_FOLD_STEPS, None]) > 3 * _NEAR
            noise += np.sum(sums**2 * away) / away.mean() / LAGS
    gain, scale = signal / (expected + 1e-9), max(signal, 0) / (noise + 1e-9)
    return [scale * (p - gain / 2 * e) for p, e in zip(products, energies, strict=True)]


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


def _choose_paths(tracks: Sequence[Track], scores: Sequence[Scores]) -> list[tuple[Path, float]]:
    """Each recording's best path, and its log odds against other lags and against no match."""
    levels = np.array([each.sum(axis=0, dtype=np.float64) for each in scores])
    beliefs = np.exp(levels - np.logaddexp.reduce(levels, axis=1, initial=np.log(LAGS))[:, None])
    beliefs = ndimage.uniform_filter1d(beliefs, _NEAR)
    found = []
    for track, score, level, belief in zip(tracks, scores, levels, beliefs, strict=True):
        # Recordings often share an offset, so one that others have needs less evidence.
        prior = (beliefs.sum(axis=0) - belief).clip(0) + max(1, len(tracks) / 4) / LAGS
        odds = level + np.log(prior / prior.sum())
        lag = int(level.argmax())
        near = abs(np.arange(LAGS) - lag) <= _NEAR
        margin = np.logaddexp.reduce(odds[near]) - np.logaddexp.reduce(odds[~near], initial=0)
        path, value = _best_changing_path(track, score)
        if value > level[lag]:
            found.append((path, value - np.log(LAGS)))
        else:
            found.append(((Leg(0, len(score), float(lag)),), margin))
    return found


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
