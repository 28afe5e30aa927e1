"""What a sweep's worker process or Slurm job does with the trials that it is given."""

import contextlib
import dataclasses
import functools
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from aai_jax.errors import DivergedError, InputError
from aai_jax.jobs import configs
from aai_jax.jobs.evaluate import write_results
from aai_jax.jobs.inversion import task as inversion
from aai_jax.jobs.process import set_up_process
from aai_jax.jobs.store import Store
from aai_jax.jobs.tasks import OwnParts, Results, task_of
from aai_jax.jobs.train import open_run
from aai_jax.sweeps.groups import Group
from aai_jax.sweeps.trials import Trial
from aai_jax.training.driver import refuse_diverged
from aai_jax.training.together import train_together

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Worker:
    """Call it with a group of trials. Each records its outcome, and has its own log."""

    config_file: Path
    report: bool
    shared_folder: Path | None  # Where several processes share what they prepare.

    def __call__(self, trials: Group) -> None:
        set_up_process()
        trials = tuple(each for each in trials if not each.outcome())  # A job may be requeued.
        if len(trials) == 1:
            self._train_alone(*trials)
        elif trials and not self._train_together(trials):
            # Halving finds as many as fit in memory, and sets a faulty trial apart.
            self(trials[::2])
            self(trials[1::2])

    def _train_alone(self, trial: Trial) -> None:
        with _recording_outcome(trial):
            store = _set_up(self)
            with open_run(trial.run_config, trial.folder, store) as (run, corpus):
                self._write(trial, task_of(run.config).train(run, corpus, OwnParts(), store))

    def _train_together(self, trials: Group) -> bool:
        """False if that failed. The trials can then resume from their checkpoints."""
        with contextlib.ExitStack() as open_runs:
            try:
                store = _set_up(self)
                jobs: list[inversion.Job] = []
                for trial in trials:
                    _log_to(trial)
                    run, corpus = open_runs.enter_context(
                        open_run(trial.run_config, trial.folder, store)
                    )
                    jobs.append(inversion.set_up(run, corpus, OwnParts(), store))
                    log.info("Training together with %d other trials.", len(trials) - 1)
                states = train_together([job.training for job in jobs])
            except Exception:
                traceback.print_exc()
                log.info("These trials could not train together. Trying fewer at once.")
                return False
            for trial, job, state in zip(trials, jobs, states, strict=True):
                with _recording_outcome(trial):
                    refuse_diverged(state, trial.folder)
                    self._write(trial, job.finish(state))
        return True

    def _write(self, trial: Trial, results: Results | None) -> None:
        assert results is not None  # A trial has one host.
        write_results(task_of(trial.config), results, trial.folder, self.report, brief=True)


@functools.cache
def _set_up(worker: Worker) -> Store:
    """Once in a process: a network's class that is defined again would be compiled again."""
    configs.call_get_config(worker.config_file)
    return Store(worker.shared_folder)


@contextlib.contextmanager
def _recording_outcome(trial: Trial) -> Iterator[None]:
    _log_to(trial)
    try:
        yield
    except DivergedError as error:
        trial.record("diverged", str(error).partition(";")[0])
    except Exception as error:
        traceback.print_exc()
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        trial.record("failed", kind + str(error).strip().partition("\n")[0])
    else:
        trial.record("done")
    sys.stdout.flush()


def _log_to(trial: Trial) -> None:
    """All output of this process goes to the trial's log from here on."""
    trial.folder.mkdir(parents=True, exist_ok=True)
    with trial.log_file.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(file.fileno(), stream.fileno())
