"""Which variant leads on a score, and whether its lead is more than chance."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from aai_jax.sweeps import statistics
from aai_jax.sweeps.results import Result
from aai_jax.sweeps.statistics import Difference, Summary, group_by


class Criterion(NamedTuple):
    score: str
    is_higher_better: bool

    def cost(self, value: float) -> float:
        """Least for the best value, and greatest for a missing one."""
        if math.isnan(value):
            return math.inf
        return -value if self.is_higher_better else value


class Ranking(NamedTuple):
    """Mean scores by variant, best first, over the data on which all of them finished."""

    means: dict[str, float]
    data: list[str]
    lead: Difference | None  # Of the first over the second, where they have paired runs.
    is_clear: bool


def ordered(summaries: Sequence[Summary], criterion: Criterion) -> list[Summary]:
    """Best first within each speaker's data."""
    return [
        each
        for group in group_by(summaries, lambda it: it.data).values()
        for each in sorted(group, key=lambda it: criterion.cost(it.estimate(criterion.score).mean))
    ]


def rank(results: Sequence[Result], criterion: Criterion, left_out: Collection[str]) -> Ranking:
    """`left_out` are the variants that were scored on other recordings than the rest."""
    score = criterion.score
    done = [
        it
        for it in results
        if it.variant not in left_out and math.isfinite(it.scores.get(score, math.nan))
    ]
    variants = list(dict.fromkeys(each.variant for each in done))
    means = {(it.data, it.variant): it.estimate(score).mean for it in statistics.summarise(done)}
    data = [
        name
        for name in dict.fromkeys(each.data for each in done)
        if all((name, variant) in means for variant in variants)
    ]
    if not data:
        return Ranking({}, [], None, False)
    overall = {it: float(np.mean([means[name, it] for name in data])) for it in variants}
    variants.sort(key=lambda variant: criterion.cost(overall[variant]))
    # The second comes first, which makes it the reference.
    pair = [it for name in variants[1::-1] for it in done if it.variant == name and it.data in data]
    lead = next(iter(statistics.differences(pair, [score])), None)
    gap = lead.scores[score] if lead else None
    is_clear = bool(gap and gap.excludes_zero and criterion.cost(gap.mean) < 0)
    return Ranking({variant: overall[variant] for variant in variants}, data, lead, is_clear)
