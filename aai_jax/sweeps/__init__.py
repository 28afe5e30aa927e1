"""Many runs, one table. A sweep's config file has a `get_config()` that returns a `Sweep`.

Workers import this before they are given their device, so it must not import JAX.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

__all__ = ["Slurm", "Sweep", "grid"]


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
    the first base is the reference that the others are compared with.
    """

    base: ConfigDict | Mapping[str, ConfigDict]
    trials: Sequence[Mapping[str, Any]] = ({},)
    slurm: Slurm = dataclasses.field(default_factory=Slurm)
    paper_tables: bool = False  # Also lay the scores out as Csapó's Tables 1 and 2.
    # Whether trials that differ only in numbers train as one stack. None: on accelerators only.
    together: bool | None = None


def grid(choices: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Every combination of the settings' values. The last setting changes fastest."""
    for key, values in choices.items():
        if isinstance(values, str):
            raise TypeError(f"grid needs a list of values for {key}, such as [{values!r}]")
    combinations = itertools.product(*choices.values())
    return [dict(zip(choices, values, strict=True)) for values in combinations]
