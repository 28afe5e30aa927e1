"""Training a run, or carrying one on."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import optax
from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.formats.files import as_json
from aai_jax.jobs.evaluate import write_results
from aai_jax.jobs.process import library_call
from aai_jax.jobs.store import Store
from aai_jax.jobs.tasks import OwnParts, task_of
from aai_jax.presets.settings import checked, refuse_typos, with_settings
from aai_jax.training import modules, runs
from aai_jax.training.history import Epoch, read_history
from aai_jax.training.runs import RunFolder

_NO_PARTS = OwnParts()


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run. It can stand for its folder wherever a path is expected.

    Attributes:
        scores: The content of `metrics.json`, such as `scores["test"]["r2"]`.
        history: A dict for each epoch, with the columns of `history.csv`.
        model: What `aai_jax.load` gives for the folder. Of several hosts, only the first has one.
    """

    path: Path
    config: ConfigDict = dataclasses.field(repr=False)
    scores: dict[str, Any] = dataclasses.field(repr=False)
    history: list[Epoch] = dataclasses.field(repr=False)
    model: Any

    def __fspath__(self) -> str:
        return str(self.path)


@library_call()
def train(
    config: ConfigDict,
    workdir: str | PathLike[str],
    *,
    data: Any = None,
    network: modules.Choice | None = None,
    loss: Callable[..., Any] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    report: bool = True,
) -> Run:
    """Prepares the data, trains and scores. Called again on the same folder, it resumes.

    Args:
        config: One of `aai_jax.presets`, with any changes. It is not modified.
        workdir: The run folder.
        data: A corpus, a list of recordings or a path. By default, `config.data.path`.
        network: A Flax module in place of `config.model.name`. A class is built with those keys
            of `config.model` that it has fields for.
        loss: `loss(predicted, real)` in place of the squared error. It may also return a dict of
            numbers, which are logged.
        optimizer: A complete Optax optimiser, learning rate included.
        report: Whether to draw the report, its figures and its video.

    Raises:
        InputError: If the data, a setting or the folder cannot be used.
        DivergedError: If the loss blows up. The folder keeps the best weights.
    """
    if not isinstance(config, ConfigDict) or "task" not in config:
        raise InputError("config must be the config of one run, such as presets.inverter()")
    workdir, parts = Path(workdir), OwnParts(network, loss, optimizer)
    if isinstance(data, str | PathLike):
        config, data = with_settings(config, {"data.path": str(data)}), None
    config = _recorded(checked(config), data, parts)
    task, store = task_of(config), Store()
    with open_run(config, workdir, store, data, parts) as (run, corpus):
        results = task.train(run, corpus, parts, store)
        if results is None:
            return Run(workdir, run.config, {}, [], None)
        write_results(task, results, workdir, report)
    return Run(workdir, run.config, as_json(results.scores), read_history(workdir), results.model)


@contextlib.contextmanager
def open_run(
    config: ConfigDict, workdir: Path, store: Store, data: Any = None, parts: OwnParts = _NO_PARTS
) -> Iterator[tuple[RunFolder, Any]]:
    """Checks the settings and the folder, reads the corpus, and holds the folder's lock."""
    task = task_of(config)
    if jax.process_count() > 1 and config.task == "tongue":
        raise InputError("the tongue model is too small to share; train it on one host")
    if earlier := runs.check_resumable(workdir, config):
        config = earlier.continued(config)
    refuse_typos(config)
    task.check_config(config, parts)

    def read() -> tuple[Any, str]:
        corpus = task.load_corpus(config, data)
        return corpus, corpus.fingerprint()

    seed = config.seed if config.task == "tongue" else None  # It deals the shapes to the splits.
    corpus, fingerprint = store.remember("corpus", (config.data, seed), read)
    with runs.claim(workdir):
        yield RunFolder.begin(workdir, config, fingerprint), corpus


def _recorded(config: ConfigDict, data: Any, parts: OwnParts) -> ConfigDict:
    """The config, changed to say what was passed beside it."""
    changes: dict[str, Any] = {}
    if data is not None:
        known = getattr(data, "settings", {})
        changes |= {"data.path": ""} | {f"data.{key}": value for key, value in known.items()}
    if parts.network is not None:
        own = modules.settings_of(parts.network, config.model.to_dict())
        # The tongue task also keeps how it trains under `model`.
        changes["model"] = ConfigDict(
            config.model.to_dict() | own if config.task == "tongue" else own
        )
    if parts.loss is not None:
        if not callable(parts.loss):
            raise InputError(f"loss must be a function of (predicted, real), not {parts.loss!r}")
        changes["loss.name"] = getattr(parts.loss, "__name__", type(parts.loss).__name__)
    if parts.optimizer is not None:
        if not isinstance(parts.optimizer, optax.GradientTransformation):
            raise InputError("optimizer must be an Optax optimiser, such as optax.adamw(1e-3)")
        changes["train.optimizer"] = "own"
    return with_settings(config, changes)
