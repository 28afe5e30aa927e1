"""`sweep`: many runs, one table."""

import argparse
import contextlib
import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import jax
from tqdm import tqdm

from aai_jax import runs
from aai_jax.cli import configs, sources, sweep_trials
from aai_jax.cli.train import add_download_argument, default_workdir
from aai_jax.errors import InputError
from aai_jax.reports.sweep import write_report
from aai_jax.sweeps import local, results
from aai_jax.sweeps.results import DataFacts
from aai_jax.sweeps.slurm import Queue
from aai_jax.sweeps.trials import Trial
from aai_jax.training.history import read_history

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    configs.add_config_arguments(parser)
    parser.add_argument("--workdir", type=Path, help="the sweep's folder (default: under runs/)")
    add_download_argument(parser)
    parser.add_argument(
        "--slurm", action="store_true", help="run the trials on Slurm, as --config.slurm.* say"
    )
    stop = parser.add_mutually_exclusive_group()
    stop.add_argument("--dry_run", action="store_true", help="list the trials, and write nothing")
    stop.add_argument(
        "--prepare_only", action="store_true", help="fetch and prepare all that the trials need"
    )


def main(args: argparse.Namespace) -> None:
    jax.config.update("jax_platforms", "cpu")  # The accelerators are for the trials.
    for_slurm = {key: it for key, it in args.overrides.items() if key.startswith("slurm.")}
    flags = {key: it for key, it in args.overrides.items() if key not in for_slurm}
    if for_slurm and not (args.slurm or args.dry_run or args.prepare_only):
        raise InputError("--config.slurm.* has no effect on this machine; add --slurm")
    workdir = args.workdir or default_workdir(args)
    sweep = sweep_trials.load_sweep(args.config, for_slurm)
    trials, notes = _list_trials(sweep_trials.expand(sweep, flags, workdir), args)
    if args.dry_run:
        _check_folder(workdir, trials, {})
        return _print_plan(trials)
    queue = Queue(workdir, sweep.slurm) if args.slurm and not args.prepare_only else None
    facts, faults = sweep_trials.prepare(trials)
    if faults and (args.prepare_only or not facts):
        causes = {str(fault): trial.name for trial, fault in faults.items()}
        if len(causes) == 1 and not facts:
            raise InputError(*causes)
        raise InputError("; ".join(f"{name}: {cause}" for cause, name in causes.items()))
    if args.prepare_only:
        return log.info("Prepared all that the %d trials need.", len(trials))

    _check_folder(workdir, trials, facts)
    run_trial = functools.partial(
        sweep_trials.run_trial, configs.find_config(args.config).absolute()
    )
    with runs.claim(workdir):
        (workdir / "trials").mkdir(exist_ok=True)
        for trial, fault in faults.items():
            trial.record("failed", str(fault).partition("\n")[0])
            log.warning("failed    %s: %s", trial.name, fault)
        if queue:
            _run_on_slurm(run_trial, list(facts), queue)
        else:
            _run_here(run_trial, list(facts))
        ended = results.gather(trials, facts)
        results.write_results(workdir / "results.csv", ended)
        title = Path(args.config).stem
        log.info("%s", write_report(workdir, title, ended, flags, notes, sweep.paper_tables))
    log.info("Table:  %s\nReport: %s", workdir / "results.csv", workdir / "report.html")
    if not any(each.scores for each in ended):
        raise InputError(f"no trial finished; {trials[0].name}: {ended[0].outcome.message}")
    return None


def _list_trials(trials: list[Trial], args: argparse.Namespace) -> tuple[list[Trial], list[str]]:
    if args.download and not args.dry_run:
        for trial in trials:
            sources.download_unless_present(trial.config.data)
    trials, notes = sweep_trials.fit_to_speakers(trials)
    if notes and (wanted := args.overrides.get("data.speaker")):
        raise InputError(f"the data has no speaker {wanted}; leave out --config.data.speaker")
    for note in notes:
        log.warning("%s", note)
    return trials, notes


def _print_plan(trials: Sequence[Trial]) -> None:
    for trial in trials:
        outcome = trial.outcome()
        print(f"{outcome.status if outcome else 'to run':10}{trial.name}")
    for path in sorted({trial.config.data.path for trial in trials} - {"", sources.PHANTOM}):
        if not Path(path).exists():
            log.warning("Warning: %s does not exist, so its trials would fail.", path)


def _check_folder(workdir: Path, trials: Sequence[Trial], facts: Mapping[Trial, DataFacts]) -> None:
    """Stops before anything runs, so that no table mixes old settings or data with new."""
    if not (workdir / "trials").is_dir():
        for name in ("config.json", "results.csv", "report.html", "figures"):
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
    log.info("%d of %d trials to run.", len(pending), len(trials))
    return pending


def _run_here(run_trial: Callable[[Trial], None], trials: Sequence[Trial]) -> None:
    def on_death(trial: Trial, how: str) -> None:
        hint = "; was memory short?" if how == "SIGKILL" else ""
        trial.record("failed", f"its process ended with {how}{hint}")

    if pending := _reopen(trials):
        devices = local.device_environments()
        log.info("%d at a time; each has a log, such as %s", len(devices), pending[0].log_file)
        with contextlib.closing(local.run_each(run_trial, pending, devices, on_death)) as ticks:
            _follow(pending, ticks)


def _run_on_slurm(
    run_trial: Callable[[Trial], None], trials: Sequence[Trial], queue: Queue
) -> None:
    if earlier := queue.count():
        log.info("Waiting for %d jobs that this sweep submitted before.", earlier)
        _follow([trial for trial in trials if not trial.outcome()], queue.wait())
    if pending := _reopen(trials):
        queue.submit(run_trial, pending)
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
                    "%-10s%s", outcome.status, ": ".join(filter(None, [trial.name, outcome[1]]))
                )
                bar.update()
        epochs = [str(len(rows)) for trial in left if (rows := read_history(trial.folder))]
        bar.set_postfix_str(f"at epoch {', '.join(epochs[:8])}" if epochs else "")

    with tqdm(total=len(trials), unit="trial", leave=False, disable=None) as bar:
        for _ in ticks:
            look()
        look()
    return left
