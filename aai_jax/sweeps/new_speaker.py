"""The results of `LeaveEachOut`: which run is which, and which are compared."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from aai_jax.sweeps import statistics
from aai_jax.sweeps.results import Result
from aai_jax.sweeps.statistics import Difference, group_by
from aai_jax.sweeps.trials import Trial

ALONE, ADAPTED, OTHERS = "alone", "adapted", "others"


class Point(NamedTuple):
    """A finished run on a new speaker."""

    speaker: str
    training: str  # ALONE or ADAPTED.
    amount: float  # The minutes that were asked for.
    minutes: float  # Those that were used.
    r2: float


def labelled(result: Result, trial: Trial) -> Result:
    """Names the variant so that it is the same for every speaker."""
    data = trial.config.data
    if data.leave_out:
        labels = {"speaker": data.leave_out, "training": OTHERS, "minutes": None}
        where = f"all but {data.leave_out}"
        return dataclasses.replace(result, variant=OTHERS, data=where, labels=labels)
    training = ADAPTED if trial.start else ALONE
    minutes = round(result.facts.minutes, 4) if result.facts else None
    labels = {"speaker": data.speaker, "training": training, "minutes": minutes}
    variant = f"{training}, {data.train_minutes:g} min"
    return dataclasses.replace(result, variant=variant, data=data.speaker, labels=labels)


def points(results: Sequence[Result]) -> list[Point]:
    return [
        Point(**each.labels, amount=_amount(each), r2=each.scores["test.r2"])
        for each in results
        if each.scores and each.labels["training"] != OTHERS
    ]


def differences(results: Sequence[Result], scores: Sequence[str]) -> list[Difference]:
    """Adapted minus alone at each amount: over the speakers, or for the only one who has it."""
    # The first variant is the reference.
    ordered = [it for kind in (ALONE, ADAPTED) for it in results if it.labels["training"] == kind]
    rows = []
    for _, alike in sorted(group_by(ordered, _amount).items()):
        rows += statistics.differences(alike, scores)[:1]  # Each speaker's own rows follow it.
    return rows


def _amount(result: Result) -> float:
    return result.config.data.train_minutes
