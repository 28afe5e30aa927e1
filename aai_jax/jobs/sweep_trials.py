"""From a sweep's config file to its trials and their data."""

import dataclasses
import functools
import json
import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.speakers import ALL, asks_for_several
from aai_jax.errors import InputError
from aai_jax.jobs import configs
from aai_jax.jobs.inversion import corpora
from aai_jax.jobs.tasks import task_of
from aai_jax.presets.settings import checked, flat_settings, with_settings
from aai_jax.sweeps import Changes, LeaveEachOut, Slurm, Sweep
from aai_jax.sweeps.results import DataFacts
from aai_jax.sweeps.statistics import group_by
from aai_jax.sweeps.trials import Trial
from aai_jax.training import runs

log = logging.getLogger(__name__)

_SPEAKER = "data.speaker"
_LEAVE_OUT = "data.leave_out"
_SLACK = 1 / 60  # Minutes. Five recordings of "12 s" may each be a frame short of that.


def load_sweep(name: str, flags: Mapping[str, str]) -> Sweep:
    """The config file's sweep, with the `slurm.*` flags applied."""
    sweep = configs.call_get_config(name)
    if not isinstance(sweep, Sweep):
        raise InputError(f"{name} is not a sweep: get_config() must return aai_jax.sweeps.Sweep")
    if not isinstance(sweep.slurm, Slurm):
        raise InputError(f"{name}: slurm must be an aai_jax.sweeps.Slurm")
    settings = ConfigDict({"slurm": dataclasses.asdict(sweep.slurm)})
    return dataclasses.replace(sweep, slurm=Slurm(**checked(settings, flags).slurm))


def expand(
    sweep: Sweep, flags: Mapping[str, str], folder: Path, download: bool = False
) -> list[Trial]:
    """Each base with each trial's overrides, and `flags` over those."""
    bases = sweep.base if isinstance(sweep.base, Mapping) else {"": sweep.base}
    if not bases or not all(isinstance(it, ConfigDict) and "task" in it for it in bases.values()):
        raise InputError("a sweep's base is the config of one run, or a dict of them by name")
    if len({base.task for base in bases.values()}) > 1:
        raise InputError("inversion and tongue runs share no score; give each its own sweep")
    if isinstance(sweep.trials, LeaveEachOut) and len(bases) > 1:
        raise InputError("LeaveEachOut takes one base; give each its own sweep")
    trials = []
    for name, base in bases.items():
        if callable(sweep.trials):
            base, speakers = _with_speakers(base, flags, name, download)
            changes = sweep.trials(speakers)
        else:
            changes = sweep.trials
        trials += _trials_of(base, name, list(changes), shared_flags(sweep, flags), folder)
    if download:
        for trial in trials:
            corpora.download_unless_present(trial.config.data)
    return trials


def shared_flags(sweep: Sweep, flags: Mapping[str, str]) -> dict[str, str]:
    """Those that every trial gets. The others choose the speakers that `trials` is called with."""
    choosing = (_SPEAKER, _LEAVE_OUT) if callable(sweep.trials) else ()
    return {key: value for key, value in flags.items() if key not in choosing}


def _with_speakers(
    base: ConfigDict, flags: Mapping[str, str], name: str, download: bool
) -> tuple[ConfigDict, list[str]]:
    """The base, set to train on all the chosen speakers, and their names."""
    if base.task != "inversion":
        raise InputError("only a speech-to-MRI sweep can make its trials from the data's speakers")
    everyone = {} if asks_for_several(base.data.speaker) else {_SPEAKER: ALL}
    data = _changed(base, {**everyone, **flags}, name).data
    if download:
        corpora.download_unless_present(data)
    speakers = corpora.speakers_in(data)
    return with_settings(base, {_SPEAKER: ",".join(speakers), _LEAVE_OUT: ""}), speakers


def _trials_of(
    base: ConfigDict, name: str, changes: Changes, flags: Mapping[str, str], folder: Path
) -> list[Trial]:
    if not changes or not all(isinstance(each, Mapping) for each in changes):
        raise InputError("a sweep's trials are a list of dicts, such as [{'seed': 0}, {'seed': 1}]")
    trials: list[Trial] = []
    distinct: dict[str, Trial] = {}  # A flag that fixes a swept setting makes trials equal.
    for overrides in changes:
        start = ""
        if isinstance(wanted := overrides.get("init_from"), Mapping):
            if wanted not in changes[: len(trials)]:
                raise InputError(f"a trial starts from {wanted}, which is not a trial before it")
            if "init_from" in flags:
                raise InputError("this sweep sets init_from itself; leave out --config.init_from")
            start, overrides = trials[changes.index(wanted)].name, {**overrides, "init_from": ""}
        config = _changed(base, {**overrides, **flags}, name)
        if start:  # Only now, as checking could take the name for a path.
            config = with_settings(config, {"init_from": start})
        trial = Trial(config, name, tuple(overrides), folder, start)
        trials.append(distinct.setdefault(json.dumps(flat_settings(config)), trial))
    return list(distinct.values())


def _changed(config: ConfigDict, overrides: Mapping[str, Any], base: str) -> ConfigDict:
    # NumPy's numbers, as from np.logspace, become Python's.
    plain = {key: it.tolist() if hasattr(it, "tolist") else it for key, it in overrides.items()}
    try:
        return checked(config, plain)
    except InputError as error:
        raise InputError(f"{base}: {error}" if base else str(error)) from error


def _distinct(trials: Sequence[Trial]) -> list[Trial]:
    groups = group_by(trials, lambda it: (it.base, json.dumps(flat_settings(it.config))))
    return [equal[0] for equal in groups.values()]


def fit_to_speakers(trials: Sequence[Trial]) -> tuple[list[Trial], list[str]]:
    """Drops the trials of speakers whom the data lacks, and says so.

    Data with none of them, such as the phantom or a plain folder, is run once, as itself.
    """

    @functools.cache
    def found(path: str, include: str, speaker: str, target: str) -> str | None:
        return corpora.speaker_found(path, speaker, include, target)

    def speaker_of(trial: Trial) -> str | None:
        data = trial.config.data
        return found(data.path, data.include, data.speaker, data.get("target", ""))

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
    fitted = _distinct([kept for each in trials if (kept := replaced.get(each, each))])
    if lost := {trial.start for trial in fitted} - {"", *(trial.name for trial in fitted)}:
        raise InputError(f"a trial starts from {min(lost)}, but the data lacks that speaker")
    return fitted, notes


def _without_speaker(trial: Trial) -> Trial:
    config = _changed(trial.config, {_SPEAKER: ""}, trial.base)
    keys = tuple(key for key in trial.keys if key != _SPEAKER)
    return dataclasses.replace(trial, config=config, keys=keys)


def continued(trial: Trial) -> Trial:
    """A trial that began in an earlier release keeps the settings that were added since."""
    earlier = runs.check_resumable(trial.folder, trial.config)
    return dataclasses.replace(trial, config=earlier.continued(trial.config)) if earlier else trial


def short_of_speech(trials: Sequence[Trial]) -> dict[Trial, str]:
    """The trials of `LeaveEachOut` that ask for more speech than there is, and the reason."""
    short: dict[Trial, str] = {}
    new = [trial for trial in trials if not trial.config.data.leave_out]
    for speaker, own in group_by(new, lambda trial: trial.config.data.speaker).items():
        try:
            whole = with_settings(own[0].config, {"data.train_minutes": 0.0})
            minutes = _minutes(corpora.load_corpus(whole))
        except InputError:
            minutes = math.inf  # Preparing the trials reports the fault.
        useless = [trial for trial in own if trial.config.data.train_minutes > minutes + _SLACK]
        if useless == own:  # Nothing would start from the run without this speaker.
            useless += [trial for trial in trials if trial.config.data.leave_out == speaker]
        short |= dict.fromkeys(useless, f"{speaker} has {minutes:.2f} minutes of training speech")
    if len(short) == len(trials):
        raise InputError(f"no speaker has as much speech as the sweep asks for; {short[trials[0]]}")
    return short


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
    corpus = task.load_corpus(config)
    facts = task.identify(config, corpus)
    return facts._replace(minutes=_minutes(corpus)) if isinstance(corpus, Corpus) else facts


def _minutes(corpus: Corpus) -> float:
    return sum(each.seconds for each in corpus.train) / 60
