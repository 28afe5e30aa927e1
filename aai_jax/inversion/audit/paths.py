"""The best lag at each step, given a score for every step and lag: constant, sloping or stepped."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.inversion.audit.tracks import FINE, LAGS, REACH

Scores = Float[np.ndarray, "steps lags"]

_BLOCKS = 24  # Enough to follow a sloping line, and few enough to try every slope.
_STEEPEST_DRIFT = 0.1  # A rate that is further off shows in the lengths, and gets its own track.


class Leg(NamedTuple):
    """Steps `first` to `stop`, at `lag` in the middle, and rising by `rise` lags in all."""

    first: int
    stop: int
    lag: float
    rise: float = 0.0


Path = tuple[Leg, ...]


def lags_along(path: Path) -> np.ndarray:
    lags = [
        leg.lag
        + leg.rise * ((np.arange(leg.stop - leg.first) + 0.5) / (leg.stop - leg.first) - 0.5)
        for leg in path
    ]
    return np.rint(np.concatenate(lags)).astype(int).clip(0, LAGS - 1)


def total(scores: Scores, path: Path) -> float:
    return float(scores[np.arange(len(scores)), lags_along(path)].sum())


def possible_rises(steps: int, spacing: int) -> np.ndarray:
    most = int(min(_STEEPEST_DRIFT * FINE * steps, 1.5 * REACH)) // spacing
    return spacing * np.arange(-most, most + 1)


def block_edges(steps: int, shortest: int) -> np.ndarray:
    """Equal blocks of at least `shortest` steps, and never many."""
    return np.linspace(0, steps, np.clip(steps // shortest, 1, _BLOCKS) + 1).astype(int)


def sum_along_lines(
    blocks: Float[np.ndarray, "blocks lags ..."], rises: np.ndarray
) -> Float[np.ndarray, "rises lags ..."]:
    """The sum over blocks along each line, which is known by its rise and its lag in the middle."""
    places = (np.arange(len(blocks)) + 0.5) / len(blocks) - 0.5
    shifts = np.rint(np.outer(places, rises)).astype(int)
    margin = abs(shifts).max()
    padded = np.pad(blocks, [(0, 0), (margin, margin)] + [(0, 0)] * (blocks.ndim - 2))
    sums = np.zeros((len(rises), *blocks.shape[1:]), blocks.dtype)
    for block, shift in zip(padded, shifts, strict=True):
        sums += block[margin + shift[:, None] + np.arange(LAGS)]
    return sums


def best_line(scores: Scores, rises: np.ndarray) -> Path:
    sums = sum_along_lines(np.add.reduceat(scores, block_edges(len(scores), 1)[:-1]), rises)
    row, lag = np.unravel_index(sums.argmax(), sums.shape)
    return (Leg(0, len(scores), float(lag), float(rises[row])),)


def best_staircase(scores: Scores, step_cost: Float[np.ndarray, " steps+1"]) -> tuple[Path, float]:
    """The path of level legs with the highest total less the cost of its breaks, and that value.

    Each round of the dynamic programme allows one more break, until that gains nothing.
    """
    running = np.concatenate([np.zeros((1, LAGS)), np.cumsum(scores, axis=0, dtype=np.float64)])
    # entries[n][t]: the best value with which leg n can begin at step t.
    entries = [np.r_[0, np.full(len(scores), -np.inf)]]
    best = -np.inf
    while True:
        value = running + np.maximum.accumulate(entries[-1][:, None] - running)
        if value[-1].max() <= best + 1e-6:
            break
        best = value[-1].max()
        entries.append(np.maximum(value.max(axis=1) - step_cost, entries[0]))
    legs, stop = [], len(scores)
    for entry in entries[-2::-1]:
        options = entry[:stop, None] + running[stop] - running[:stop]
        first, lag = np.unravel_index(options.argmax(), options.shape)
        legs.append(Leg(int(first), stop, float(lag)))
        if not (stop := int(first)):
            break
    return tuple(legs[::-1]), float(best)
