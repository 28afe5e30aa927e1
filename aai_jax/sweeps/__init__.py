"""Many runs, one table. A sweep's config file has a `get_config()` that returns a `Sweep`.

Workers import this before they are given their device, so it must not import JAX.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from aai_jax.errors import InputError

__all__ = ["LeaveEachOut", "Slurm", "Sweep", "grid"]

Changes = Sequence[Mapping[str, Any]]  # The overrides of each trial.


@dataclasses.dataclass(frozen=True)
class Slurm:
    """What each trial asks of the cluster. Empty and zero leave the choice to the cluster."""

    partition: str = ""
    account: str = ""
    qos: str = ""
    constraint: str = ""
    minutes: int = 240  # A trial that needs longer is requeued, and resumes.
    gpus: int = 0
    cpus: int = 2
    memory_gb: int = 0
    at_once: int = 64


@dataclasses.dataclass(frozen=True)
class Sweep:
    """`base` is one run's config, or several by name. Each is run with each of `trials`.

    A trial lists overrides, such as `{"train.learning_rate": 1e-3, "seed": 1}`. The first trial of
    the first base is the reference that the others are compared with. A trial's `init_from` may be
    the dict of an earlier trial, which it then waits for. `trials` may also be a function that is
    given the names of the data's speakers, and returns the list.
    """

    base: ConfigDict | Mapping[str, ConfigDict]
    trials: Changes | Callable[[list[str]], Changes] = ({},)
    slurm: Slurm = dataclasses.field(default_factory=Slurm)
    paper_tables: bool = False  # Also lay the scores out as Csapó's Tables 1 and 2.
    # Whether trials that differ only in numbers train as one stack. None: on accelerators only.
    together: bool | None = None


@dataclasses.dataclass(frozen=True)
class LeaveEachOut:
    """As a sweep's `trials`, this treats each speaker in turn as a new one.

    One run trains on all the others. Then, on each amount of the new speaker's training speech,
    one run trains alone and one starts from that run.
    """

    minutes: Sequence[float]

    def __call__(self, speakers: list[str]) -> Changes:
        if len(speakers) < 2:
            raise InputError(
                "leaving a speaker out needs two speakers or more, but data.path and data.speaker "
                f"give only {speakers[0] or 'one'}"
            )
        if min(self.minutes, default=0) <= 0:
            raise InputError("LeaveEachOut needs minutes above 0, such as [0.5, 1, 2]")
        trials: list[Mapping[str, Any]] = []
        for name in speakers:
            others = {"data.leave_out": name}
            trials.append(others)
            for alone in grid({"data.speaker": [name], "data.train_minutes": sorted(self.minutes)}):
                trials += [alone, {**alone, "init_from": others}]
        return trials


def grid(choices: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Every combination of the settings' values. The last setting changes fastest."""
    for key, values in choices.items():
        if isinstance(values, str):
            raise TypeError(f"grid needs a list of values for {key}, such as [{values!r}]")
    combinations = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in combinations]
