"""What inversion and the tongue model each offer to the jobs. Nothing else tells them apart."""

import importlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

import optax
from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.jobs.store import Store
from aai_jax.sweeps.results import DataFacts
from aai_jax.training.modules import Choice
from aai_jax.training.runs import RunFolder

_MODULES = {"inversion": "aai_jax.jobs.inversion.task", "tongue": "aai_jax.jobs.tongue"}


class OwnParts(NamedTuple):
    """What a Python caller passes in place of what the config names."""

    network: Choice | None = None
    loss: Callable[..., Any] | None = None
    optimizer: optax.GradientTransformation | None = None


class Results(Protocol):
    """A model's scores on some data. Computing them draws and writes nothing."""

    @property
    def model(self) -> Any: ...

    @property
    def scores(self) -> Mapping[str, Any]:
        """The content of `metrics.json`."""


class Task(Protocol):
    """A module with these functions."""

    def check_config(self, config: ConfigDict, parts: OwnParts) -> None:
        """Refuses settings that would otherwise fail only after the data was read."""

    def load_corpus(self, config: ConfigDict, given: Any = None) -> Any:
        """The divided corpus that `config.data` names, or else `given`, checked and divided."""

    def identify(self, config: ConfigDict, corpus: Any) -> DataFacts:
        """What the corpus is. This also fetches whatever else a run would download."""

    def train(self, run: RunFolder, corpus: Any, parts: OwnParts, store: Store) -> Results | None:
        """Trains or resumes. Only the host that writes files gets results."""

    def load_model(self, run: RunFolder, network: Choice | None) -> Any: ...

    def evaluate(self, run: RunFolder, data: Any, network: Choice | None) -> Results:
        """Scores the run's own test data if `data` is None, and otherwise that path or corpus."""

    def write_scores(self, results: Any, out: Path) -> None:
        """Writes `scores.csv`."""

    def write_report(self, results: Any, out: Path, brief: bool) -> None:
        """Writes `report.html`, with its figures. A `brief` one may leave out the costly ones."""


def task_of(config: ConfigDict) -> Task:
    """Imports the task only now, since each has heavy dependencies that the other lacks."""
    if config.task not in _MODULES:
        raise InputError(f"task must be {' or '.join(_MODULES)}, not {config.task!r}")
    return cast(Task, importlib.import_module(_MODULES[config.task]))
