"""Against a real Slurm; scripts/with_slurm.sh says how to run these."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from aai_jax.training.checkpoints import saved_epoch
from aai_jax.training.history import read_history

# Only the script sets this, so that no test submits to a cluster that people use.
pytestmark = pytest.mark.skipif(
    "AAI_JAX_TEST_SLURM" not in os.environ, reason="needs scripts/with_slurm.sh"
)

RUN_PY = Path(__file__).parents[2] / "run.py"
EPOCHS = 20

# Holds a job after an epoch for as long as the file "hold" exists, so that the test can catch it.
HOLDING = """
    import os, time
    from aai_jax.training import driver

    run_epoch = driver.run_epoch

    def held(state, *others):
        while state.epoch == 10 and os.path.exists("hold"):
            time.sleep(0.1)
        return run_epoch(state, *others)

    driver.run_epoch = held
"""


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def words(write_sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = write_sweep(
        f"""
        base = presets.tongue()
        base.compare.enabled, base.train.max_epochs, base.train.patience = False, {EPOCHS}, {EPOCHS}
        trials = [{{"seed": 0}}, {{"model.hidden": 8}}]
        return Sweep(base, trials, Slurm(partition="batch", account="lab", minutes=30))
        """,
        HOLDING,
    )
    return ["sweep", f"--config={config}", "--workdir=my sweep"]


def test_a_sweep_survives_preemption_the_time_limit_and_its_own_death(words, cli):
    trial = Path("my sweep/trials/seed=0")

    def is_held(resumptions):
        log = (trial / "log.txt").read_text() if read_history(trial) else ""
        is_saved = saved_epoch(trial / "checkpoints" / "latest")
        return log.count("Resuming") == resumptions and is_saved and len(read_history(trial)) == 10

    def restarts():
        return slurm("squeue", "-hr", "--Format=RestartCnt").split()

    Path("hold").touch()
    one_at_a_time = ["--slurm", "--config.slurm.at_once=1"]
    with subprocess.Popen([sys.executable, RUN_PY, *words, *one_at_a_time]) as sweep:
        try:
            wait_for(lambda: is_held(0) or sweep.poll() is not None)
        finally:
            sweep.kill()
    job, *asked = slurm("squeue", "-h", "--states=running", "--format=%i %P %a %l").split()
    assert asked == ["batch", "lab", "30:00"]
    slurm("scontrol", "hold", job.replace("_0", "_1"))  # Or it would take the freed node.

    slurm("srun", "--partition=urgent", "--cpus-per-task=2", "true")
    wait_for(lambda: is_held(1))
    assert "1" in restarts()

    slurm("scancel", "--signal=USR2", job)  # As Slurm does shortly before the time limit.
    wait_for(lambda: "2" in restarts())
    Path("hold").unlink()
    slurm("scontrol", "release", job.replace("_0", "_1"))

    cli(*words, "--slurm")
    table = pd.read_csv("my sweep/results.csv")
    assert list(table.status) == ["done", "done"]
    assert len(list(Path("my sweep/slurm").glob("*_submission.sh"))) == 1

    cli(*words, "--workdir=undisturbed")
    undisturbed = pd.read_csv("undisturbed/results.csv")
    assert list(table["test.rmse_mm"]) == pytest.approx(list(undisturbed["test.rmse_mm"]), rel=1e-4)


def test_a_refused_job_is_one_line(words, cli):
    with pytest.raises(SystemExit, match=r"Slurm refused.*invalid partition"):
        cli(*words, "--slurm", "--config.slurm.partition=nowhere")
