"""Trials on Slurm: a job array, whose tasks are requeued when pre-empted or out of time."""

import dataclasses
import getpass
import hashlib
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

import aai_jax
from aai_jax.errors import InputError
from aai_jax.sweeps import Slurm

_MOST_TIMEOUTS = 20
_LONGEST_PAUSE_SECONDS = 30  # Between looks at the queue, which all of a cluster's users share.
_MOST_FAILED_LOOKS = 5


@dataclasses.dataclass
class _Requeued[Item](submitit.helpers.Checkpointable):
    """Has no state to save: a run resumes from its own checkpoint."""

    function: Callable[[Item], None]

    def __call__(self, item: Item) -> None:
        self.function(item)


class Queue:
    """One sweep's jobs. They are named after its folder, so a restarted sweep finds them."""

    def __init__(self, sweep_folder: Path, settings: Slurm) -> None:
        if not shutil.which("sbatch"):
            raise InputError("--slurm needs Slurm's sbatch on PATH; run this on a login node")
        if min(settings.minutes, settings.at_once) < 1:
            raise InputError("slurm.minutes and slurm.at_once must be at least 1")
        self.logs, self._settings = sweep_folder.resolve() / "slurm", settings
        self.name = f"aai-jax-{hashlib.sha256(bytes(self.logs)).hexdigest()[:8]}"

    def submit[Item](self, function: Callable[[Item], None], items: Sequence[Item]) -> None:
        executor = submitit.SlurmExecutor(self.logs, max_num_timeout=_MOST_TIMEOUTS)
        executor.update_parameters(job_name=self.name, **parameters(self._settings))
        # The sweep may itself be a job, whose variables the trials must not inherit.
        kept = {name: it for name, it in os.environ.items() if name.startswith("SLURM_CONF")}
        try:
            with submitit.helpers.clean_env():
                os.environ.update(kept)
                executor.map_array(_Requeued(function), items)
        except FailedJobError as error:
            reason = " ".join(str(error).split())
            raise InputError(f"Slurm refused the jobs; see --config.slurm.*: {reason}") from error

    def count(self) -> int:
        """How many are waiting or running. `sacct`, which submitit asks, needs a database."""
        command = ["squeue", "--noheader", "--array", "--all", "--format=%i"]
        command += [f"--user={getpass.getuser()}", f"--name={self.name}"]
        for failures in range(_MOST_FAILED_LOOKS):
            time.sleep(failures**2)
            answer = subprocess.run(command, capture_output=True, text=True)
            if answer.returncode == 0:
                return len(answer.stdout.split())
        reason = " ".join(answer.stderr.split())
        raise OSError(f"squeue fails ({reason}); any jobs carry on, so run this again later")

    def wait(self) -> Iterator[None]:
        """Yields now and then, until no job is left."""
        began = time.monotonic()
        while self.count():
            yield
            time.sleep(min(1 + (time.monotonic() - began) / 20, _LONGEST_PAUSE_SECONDS))


def parameters(settings: Slurm) -> dict[str, Any]:
    """For submitit's executor."""
    asked = {
        "partition": settings.partition,
        "account": settings.account,
        "qos": settings.qos,
        "constraint": settings.constraint,
        "time": settings.minutes,
        "gres": settings.gpus and f"gpu:{settings.gpus}",
        "cpus_per_task": settings.cpus,
        "mem": settings.memory_gb and f"{settings.memory_gb}G",
        "array_parallelism": settings.at_once,
    }
    checkout = shlex.quote(str(Path(aai_jax.__file__).parents[1]))
    return {name: value for name, value in asked.items() if value} | {
        "stderr_to_stdout": True,
        "wckey": None,  # Clusters that enforce wckeys reject submitit's own.
        # In Slurm 22.05 to 23.02, srun does not inherit this from the job.
        "srun_args": [f"--cpus-per-task={settings.cpus}"] if settings.cpus else [],
        "signal_delay_s": min(90, 10 * settings.minutes),
        "additional_parameters": {"requeue": True},
        "setup": [
            f"export PYTHONPATH={checkout}${{PYTHONPATH:+:$PYTHONPATH}}",
            "export HF_HUB_OFFLINE=1",  # Encoders were fetched before the jobs were submitted.
        ],
    }
