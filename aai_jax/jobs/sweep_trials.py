"""From a sweep's config file to its trials and their data."""

import dataclasses
import functools
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.jobs import configs
from aai_jax.jobs.inversion import corpora
from aai_jax.jobs.tasks import task_of
from aai_jax.presets.settings import checked, flat_settings
from aai_jax.sweeps import Slurm, Sweep
from aai_jax.sweeps.results import DataFacts
from aai_jax.sweeps.statistics import group_by
from aai_jax.sweeps.trials import Trial
from aai_jax.training import runs

log = logging.getLogger(__name__)

_SPEAKER = "data.speaker"


def load_sweep(name: str, flags: Mapping[str, str]) -> Sweep:
    """The config file's sweep, with the `slurm.*` flags applied."""
    sweep = configs.call_get_config(name)
    if not isinstance(sweep, Sweep):
        raise InputError(f"{name} is not a sweep: get_config() must return aai_jax.sweeps.Sweep")
    if not isinstance(sweep.slurm, Slurm):
        raise InputError(f"{name}: slurm must be an aai_jax.sweeps.Slurm")
    settings = ConfigDict({"slurm": dataclasses.asdict(sweep.slurm)})
    return dataclasses.replace(sweep, slurm=Slurm(**checked(settings, flags).slurm))


def expand(sweep: Sweep, flags: Mapping[str, str], folder: Path) -> list[Trial]:
    """Each base with each trial's overrides, and `flags` over those."""
    bases = sweep.base if isinstance(sweep.base, Mapping) else {"": sweep.base}
    changes = list(sweep.trials)
    if not bases or not all(isinstance(it, ConfigDict) and "task" in it for it in bases.values()):
        raise InputError("a sweep's base is the config of one run, or a dict of them by name")
    if not changes or not all(isinstance(each, Mapping) for each in changes):
        raise InputError("a sweep's trials are a list of dicts, such as [{'seed': 0}, {'seed': 1}]")
    if len({base.task for base in bases.values()}) > 1:
        raise InputError("inversion and tongue runs share no score; give each its own sweep")
    return _distinct(
        [
            Trial(_changed(base, {**overrides, **flags}, name), name, tuple(overrides), folder)
            for name, base in bases.items()
            for overrides in changes
        ]
    )


def _changed(config: ConfigDict, overrides: Mapping[str, Any], base: str) -> ConfigDict:
    # NumPy's numbers, as from np.logspace, become Python's.
    plain = {key: it.tolist() if hasattr(it, "tolist") else it for key, it in overrides.items()}
    try:
        return checked(config, plain)
    except InputError as error:
        raise InputError(f"{base}: {error}" if base else str(error)) from error


def _distinct(trials: Sequence[Trial]) -> list[Trial]:
    """A flag that fixes a swept setting makes trials equal."""
    groups = group_by(trials, lambda it: (it.base, json.dumps(flat_settings(it.config))))
    return [equal[0] for equal in groups.values()]


def fit_to_speakers(trials: Sequence[Trial]) -> tuple[list[Trial], list[str]]:
    """Drops the trials of speakers whom the data lacks, and says so.

    Data with none of them, such as the phantom or a plain folder, is run once, as itself.
    """

    @functools.cache
    def found(path: str, include: str, speaker: str) -> str | None:
        return corpora.speaker_found(path, speaker, include)

    def speaker_of(trial: Trial) -> str | None:
        return found(trial.config.data.path, trial.config.data.include, trial.config.data.speaker)

    inversions = [trial for trial in trials if trial.config.task == "inversion"]
    asking = [it for it in inversions if _SPEAKER in it.keys and it.config.data.speaker]
    replaced: dict[Trial, Trial | None] = {}
    notes = []
    for path, group in group_by(asking, lambda trial: trial.config.data.path).items():
        absent = [
            trial for trial in group if speaker_of(trial) != trial.config.data.speaker.lower()
        ]
        names = ", ".join(dict.fromkeys(trial.config.data.speaker for trial in absent))
        source = Path(path).name or "USC-TIMIT's folder"
        if 0 < len(absent) < len(group):
            replaced |= dict.fromkeys(absent)
            notes.append(f"Left out, as {source} has no recordings of them: {names}.")
        elif absent and speaker_of(absent[0]) is not None:
            replaced |= {trial: _without_speaker(trial) for trial in absent}
            notes.append(f"{source} holds none of {names}, so its own speaker is used.")
    return _distinct([kept for each in trials if (kept := replaced.get(each, each))]), notes


def _without_speaker(trial: Trial) -> Trial:
    config = _changed(trial.config, {_SPEAKER: ""}, trial.base)
    keys = tuple(key for key in trial.keys if key != _SPEAKER)
    return dataclasses.replace(trial, config=config, keys=keys)


def continued(trial: Trial) -> Trial:
    """A trial that began in an earlier release keeps the settings that were added since."""
    earlier = runs.check_resumable(trial.folder, trial.config)
    return dataclasses.replace(trial, config=earlier.continued(trial.config)) if earlier else trial


def prepare(trials: Sequence[Trial]) -> tuple[dict[Trial, DataFacts], dict[Trial, InputError]]:
    """Prepares each distinct set of data once. Returns what it is, or why it cannot be had."""
    known: dict[str, DataFacts] = {}
    facts, faults = {}, {}
    for trial in trials:
        config = trial.config
        needs = repr([config.data, config.seed if config.task == "tongue" else config.features])
        try:
            facts[trial] = known[needs] = known.get(needs) or _prepare(config)
        except InputError as error:
            faults[trial] = error
    return facts, faults


def _prepare(config: ConfigDict) -> DataFacts:
    task = task_of(config)
    return task.identify(config, task.load_corpus(config))
