"""Means and spreads over seeds, and paired differences from the reference variant."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from aai_jax.sweeps.results import Result

Unit = Literal["speaker", "seed", "recording"]
Pair = tuple[Result, Result]

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A sample's mean, standard deviation and Student's t interval. One value has only a mean."""

    mean: float
    sd: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        mean = float(np.mean(values)) if values else math.nan
        if len(values) < 2:
            return cls(mean, math.nan, math.nan, math.nan)
        sd = float(np.std(values, ddof=1))
        reach = special.stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * sd / len(values) ** 0.5
        return cls(mean, sd, mean - reach, mean + reach)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


class Summary(NamedTuple):
    """One variant on one speaker's data, over its seeds."""

    data: str
    variant: str
    done: list[Result]
    trials: int

    def values(self, score: str) -> list[float]:
        return [each.scores.get(score, math.nan) for each in self.done]

    def estimate(self, score: str) -> Estimate:
        return Estimate.of(self.values(score))


class Difference(NamedTuple):
    """A variant minus the reference, over `units` independent draws of `unit`."""

    data: str
    variant: str
    unit: Unit
    units: int
    scores: dict[str, Estimate]


def summarise(results: Sequence[Result]) -> list[Summary]:
    return [
        Summary(data, variant, [each for each in group if each.scores], len(group))
        for data, on_data in group_by(results, lambda each: each.data).items()
        for variant, group in group_by(on_data, lambda each: each.variant).items()
    ]


def reference_of(results: Sequence[Result]) -> str:
    """The first variant that has a finished trial."""
    return next((each.variant for each in results if each.scores), results[0].variant)


def differences(results: Sequence[Result], scores: Sequence[str]) -> list[Difference]:
    """Pairs finished runs that have the same data, test set and seed, and no others."""
    reference, done = reference_of(results), [each for each in results if each.scores]
    partners = {_conditions(each): each for each in done if each.variant == reference}
    pairs = [
        (each, partners[_conditions(each)])
        for each in done
        if each.variant != reference and _conditions(each) in partners
    ]
    rows = []
    for variant, its_pairs in group_by(pairs, lambda pair: pair[0].variant).items():
        by_data = group_by(its_pairs, lambda pair: pair[0].data)
        if len(by_data) > 1:
            # Seeds of one speaker are not independent evidence about speakers.
            means = np.array([_gaps(group, scores).mean(axis=0) for group in by_data.values()])
            rows.append(Difference("all", variant, "speaker", len(means), _estimate(means, scores)))
        for data, group in by_data.items():
            unit, gaps = _within_speaker(group, scores)
            rows.append(Difference(data, variant, unit, len(gaps), _estimate(gaps, scores)))
    return rows


def _conditions(result: Result) -> tuple[str, str, int]:
    return result.data, result.test_set, result.seed


def _within_speaker(pairs: Sequence[Pair], scores: Sequence[str]) -> tuple[Unit, np.ndarray]:
    ours, theirs = pairs[0]
    # A seed changes nothing in a ridge regression, and its repeats are no further evidence.
    values = np.array([_table([each.scores for each in pair], scores) for pair in pairs])
    if np.allclose(values, values[0], rtol=1e-6, atol=0, equal_nan=True):
        pairs = pairs[:1]
    if len(pairs) == 1 and len(ours.recordings) > 1:
        return "recording", _table(ours.recordings, scores) - _table(theirs.recordings, scores)
    return "seed", _gaps(pairs, scores)


def _gaps(pairs: Sequence[Pair], scores: Sequence[str]) -> np.ndarray:
    ours, theirs = ([pair[side].scores for pair in pairs] for side in (0, 1))
    return _table(ours, scores) - _table(theirs, scores)


def _table(rows: Sequence[dict[str, float]], scores: Sequence[str]) -> np.ndarray:
    return np.array([[row.get(name, math.nan) for name in scores] for row in rows])


def _estimate(gaps: np.ndarray, scores: Sequence[str]) -> dict[str, Estimate]:
    return dict(zip(scores, map(Estimate.of, gaps.T.tolist()), strict=True))


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    """In the order in which each key first comes."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
