"""A sweep: many runs, one table."""

import contextlib
import dataclasses
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aai_jax.errors import InputError
from aai_jax.formats.files import write_text
from aai_jax.jobs import configs, sweep_trials
from aai_jax.jobs.inversion import corpora
from aai_jax.jobs.sweep_worker import Worker
from aai_jax.progress import progress
from aai_jax.reports.sweep import write_report
from aai_jax.reports.sweep_new_speaker import NewSpeakerComparison
from aai_jax.reports.sweep_tables import Comparison
from aai_jax.sweeps import LeaveEachOut, Sweep, local, new_speaker, results
from aai_jax.sweeps.groups import Group, group_trials
from aai_jax.sweeps.results import DataFacts
from aai_jax.sweeps.slurm import Queue
from aai_jax.sweeps.trials import Trial, stages
from aai_jax.training import runs
from aai_jax.training.history import read_history

log = logging.getLogger(__name__)

_SHARED_FOLDER = ".shared"  # What the trials have in common, while they run.
_OWN_FILES = ("results.csv", "table.tex", "report.html", "figures", _SHARED_FOLDER)


class Plan(NamedTuple):
    config_file: Path
    sweep: Sweep
    flags: dict[str, str]  # The settings that every trial was given.
    workdir: Path
    trials: list[Trial]
    notes: list[str]

    @property
    def leaves_each_out(self) -> bool:
        return isinstance(self.sweep.trials, LeaveEachOut)


def plan_sweep(config: str, overrides: Mapping[str, str], workdir: Path, download: bool) -> Plan:
    """Lists the trials of a sweep's config file. `overrides` may include `slurm.*`."""
    for_slurm = {key: it for key, it in overrides.items() if key.startswith("slurm.")}
    flags = {key: it for key, it in overrides.items() if key not in for_slurm}
    sweep = sweep_trials.load_sweep(config, for_slurm)
    trials = sweep_trials.expand(sweep, flags, workdir, download)
    flags = sweep_trials.shared_flags(sweep, flags)
    trials, notes = sweep_trials.fit_to_speakers(trials)
    if notes and (wanted := flags.get("data.speaker")):
        raise InputError(f"the data has no speaker {wanted}; leave out --config.data.speaker")
    for note in notes:
        log.warning("%s", note)
    trials = list(map(sweep_trials.continued, trials))
    return Plan(configs.find_config(config).absolute(), sweep, flags, workdir, trials, notes)


def dry_run(plan: Plan) -> dict[str, str]:
    """The status of each trial, by name. Nothing is written."""
    _check_folder(plan.workdir, plan.trials, {})
    for path in sorted({trial.config.data.path for trial in plan.trials} - {"", corpora.PHANTOM}):
        if not Path(path).exists():
            log.warning("Warning: %s does not exist, so its trials would fail.", path)
    outcomes = {trial.name: trial.outcome() for trial in plan.trials}
    if plan.leaves_each_out and not any(outcomes.values()):
        log.info("Once the data is read, amounts that a speaker does not have will be skipped.")
    return {name: outcome.status if outcome else "to run" for name, outcome in outcomes.items()}


def prepare_only(plan: Plan) -> None:
    trials, _ = _worth_running(plan)
    facts, faults = sweep_trials.prepare(trials)
    if faults:
        raise _summed_up(faults, of_all=not facts)
    log.info("Prepared all that the %d trials need.", len(trials))


def run_sweep(plan: Plan, on_slurm: bool, trial_reports: bool) -> Comparison:
    """Runs the trials that are not settled yet, and writes the tables and the report."""
    workdir = plan.workdir
    queue = Queue(workdir, plan.sweep.slurm) if on_slurm else None
    trials, skipped = _worth_running(plan)
    facts, faults = sweep_trials.prepare(trials)
    if not facts:
        raise _summed_up(faults, of_all=True)
    _check_folder(workdir, plan.trials, facts)
    with runs.claim(workdir):
        (workdir / "trials").mkdir(exist_ok=True)
        for trial, reason in skipped.items():
            trial.record("skipped", reason)
        for trial, fault in faults.items():
            _fail(trial, str(fault))
        worker = Worker(plan.config_file, trial_reports, workdir / _SHARED_FOLDER)
        for stage in stages(trials):
            ready = _ready([trial for trial in stage if trial in facts], trials)
            if ready and queue:
                _run_on_slurm(worker, ready, queue, plan.sweep)
            elif ready:
                _run_here(worker, ready, plan.sweep)
        _forget_shared(workdir)
        ended = results.gather(trials, facts)
        if plan.leaves_each_out:
            ended = list(map(new_speaker.labelled, ended, trials))
            comparison: Comparison = NewSpeakerComparison.by_amount(ended)
        else:
            comparison = Comparison.of(ended, plan.sweep.paper_tables)
        results.write_results(workdir / "results.csv", ended, results.varied_keys(trials))
        write_text(workdir / "table.tex", comparison.latex())
        write_report(workdir, plan.config_file.stem, comparison, plan.flags, plan.notes)
    log.info("\n%s\n", comparison)
    log.info("Tables: %s and table.tex", workdir / "results.csv")
    log.info("Report: %s", workdir / "report.html")
    if not any(each.scores for each in ended):
        raise InputError(f"no trial finished; {trials[0].name}: {ended[0].outcome.message}")
    return comparison


def _worth_running(plan: Plan) -> tuple[list[Trial], dict[Trial, str]]:
    """The trials that are, and why each of the others is not."""
    skipped = sweep_trials.short_of_speech(plan.trials) if plan.leaves_each_out else {}
    if skipped:
        log.info("Skipping %d trials, as their speakers have too little speech.", len(skipped))
    return [trial for trial in plan.trials if trial not in skipped], skipped


def _ready(stage: Sequence[Trial], trials: Sequence[Trial]) -> list[Trial]:
    """Fails the trials that have nothing to start from, and returns the others."""
    outcomes = {trial.name: trial.outcome() for trial in trials}
    ready = []
    for trial in stage:
        status, _ = outcomes.get(trial.start) or ("failed", "")
        if not trial.start or status == "done" or trial.is_settled():
            ready.append(trial)
        else:
            _fail(trial, f"it starts from {trial.start}, which {status}")
    return ready


def _fail(trial: Trial, reason: str) -> None:
    trial.record("failed", reason.partition("\n")[0])
    log.warning("failed    %s: %s", trial.name, reason)


def _summed_up(faults: Mapping[Trial, InputError], of_all: bool) -> InputError:
    causes = {str(fault): trial.name for trial, fault in faults.items()}
    if len(causes) == 1 and of_all:
        return InputError(*causes)
    return InputError("; ".join(f"{name}: {cause}" for cause, name in causes.items()))


def _check_folder(workdir: Path, trials: Sequence[Trial], facts: Mapping[Trial, DataFacts]) -> None:
    """Stops before anything runs, so that no table mixes old settings or data with new."""
    if not any(workdir.glob("trials/*/outcome.json")) and not any(workdir.glob("trials/*/log.txt")):
        for name in ("config.json", *_OWN_FILES):
            if (workdir / name).exists():
                raise InputError(f"{workdir} holds {name} but no sweep; choose another --workdir")
    listed = {trial.folder.name for trial in trials}
    finished = (scores.parent.name for scores in workdir.glob("trials/*/metrics.json"))
    if dropped := sorted(set(finished) - listed):
        raise InputError(
            f"{workdir} holds finished trials that this sweep would drop from its results, such as "
            f"{dropped[0]}; choose another --workdir"
        )
    for trial in trials:
        earlier = runs.check_resumable(trial.folder, trial.config)
        if earlier and trial in facts:
            earlier.require_data(facts[trial].fingerprint)


def _reopen(trials: Sequence[Trial]) -> list[Trial]:
    pending = [trial for trial in trials if not trial.is_settled()]
    for trial in pending:
        trial.reopen()
    _forget_shared(trials[0].sweep_folder)  # An interrupted sweep may have run other code.
    log.info("%d of %d trials to run.", len(pending), len(trials))
    return pending


def _forget_shared(workdir: Path) -> None:
    shutil.rmtree(workdir / _SHARED_FOLDER, ignore_errors=True)


def _grouped(trials: Sequence[Trial], sweep: Sweep, devices: int, on_cpu: bool) -> list[Group]:
    # On a CPU a stack is hardly quicker for each epoch, and it runs until its last trial stops.
    together = not on_cpu if sweep.together is None else sweep.together
    return group_trials(trials, devices) if together else [(trial,) for trial in trials]


def _run_here(worker: Worker, trials: Sequence[Trial], sweep: Sweep) -> None:
    def on_death(group: Group, how: str) -> None:
        hint = "; was memory short?" if how == "SIGKILL" else ""
        for trial in group:
            if not trial.outcome():
                trial.record("failed", f"its process ended with {how}{hint}")

    if pending := _reopen(trials):
        platform, devices = local.find_devices()
        groups = _grouped(pending, sweep, len(devices), platform == "cpu")
        if min(len(devices), len(groups)) == 1:
            worker = dataclasses.replace(worker, shared_folder=None)
        at_once = sum(map(len, groups[: len(devices)]))
        log.info("%d at a time; each has a log, such as %s", at_once, pending[0].log_file)
        with contextlib.closing(local.run_each(worker, groups, devices, on_death)) as ticks:
            _follow(pending, ticks)


def _run_on_slurm(worker: Worker, trials: Sequence[Trial], queue: Queue, sweep: Sweep) -> None:
    if earlier := queue.count():
        log.info("Waiting for %d jobs that this sweep submitted before.", earlier)
        _follow([trial for trial in trials if not trial.outcome()], queue.wait())
    if pending := _reopen(trials):
        queue.submit(worker, _grouped(pending, sweep, devices=1, on_cpu=not sweep.slurm.gpus))
        log.info("Submitted. The jobs outlive this command; to stop: scancel --name=%s", queue.name)
        for trial in _follow(pending, queue.wait()):
            trial.record("failed", f"its job ended early; Slurm's logs are in {queue.logs}")


def _follow(trials: Sequence[Trial], ticks: Iterator[None]) -> list[Trial]:
    """Shows progress until `ticks` ends. Returns the trials that have no outcome by then."""
    left = list(trials)

    def look() -> None:
        for trial in list(left):
            if outcome := trial.outcome():
                left.remove(trial)
                bar.clear()
                log.info(
                    "%-10s%s",
                    outcome.status,
                    ": ".join(filter(None, [trial.name, outcome.message])),
                )
                bar.update()
        epochs = [str(len(rows)) for trial in left if (rows := read_history(trial.folder))]
        bar.set_postfix_str(f"at epoch {', '.join(epochs[:8])}" if epochs else "")

    with progress(None, "trials", total=len(trials), unit="trial", delay=0) as bar:
        for _ in ticks:
            look()
        look()
    return left
