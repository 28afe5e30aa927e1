"""Trials share their preparation, and those that differ only in numbers share a device."""

import json

import pytest
import submitit

import aai_jax
from aai_jax import presets
from aai_jax.jobs import sweep_trials, sweep_worker
from aai_jax.jobs.inversion import preparation
from aai_jax.jobs.store import Store
from aai_jax.sweeps import Slurm, Sweep, grid, slurm
from aai_jax.sweeps.groups import group_trials
from tests import small


def sizes(choices, folder, devices=1, base=None):
    trials = sweep_trials.expand(Sweep(base or presets.inverter(), grid(choices)), {}, folder)
    groups = group_trials(trials, devices)
    assert sorted(it.name for group in groups for it in group) == sorted(it.name for it in trials)
    return [len(group) for group in groups]


def test_only_trials_that_differ_in_numbers_are_grouped(tmp_path):
    numbers = {"seed": [0, 1], "train.weight_decay": [1, 2], "model.noise": [0.1, 0.2]}
    assert sizes(numbers, tmp_path) == [8]
    assert sizes(numbers, tmp_path, devices=3) == [3, 3, 2]
    assert sizes({"model.width": [8, 16], "seed": [0, 1]}, tmp_path) == [2, 2]
    assert sizes({"loss.ssim": [0, 0.1, 0.2]}, tmp_path) == [1, 2]
    assert sizes({"seed": [0, 1]}, tmp_path, base=presets.tongue()) == [1, 1]


def test_a_store_computes_once_for_all_processes(tmp_path):
    values = iter(range(9))
    first, second = Store(tmp_path / "shared"), Store(tmp_path / "shared")
    assert [each.share("kind", "a", values.__next__) for each in (first, second, first)] == [0] * 3
    assert second.share("kind", "b", values.__next__) == 1


@pytest.mark.slow
def test_a_worker_prepares_once_and_halves_a_stack_that_does_not_fit(
    write_sweep, tmp_path, monkeypatch, cli
):
    config = small.config(max_epochs=2)
    config.data.path = str(small.save(tmp_path / "corpus", small.corpus()))
    changes = [{"seed": 0}, {"seed": 1}, {"train.learning_rate": 1e30}]
    trials = sweep_trials.expand(Sweep(config, changes), {}, tmp_path)
    calls, prepare, train = [], preparation.prepare, sweep_worker.train_together

    def in_little_memory(trainings):
        calls.append(len(trainings))
        if len(trainings) > 2:
            raise MemoryError
        return train(trainings)

    with monkeypatch.context() as patch:
        patch.setattr(sweep_worker, "train_together", in_little_memory)
        patch.setattr(preparation, "prepare", lambda *given: calls.append("p") or prepare(*given))
        for name in ("_log_to", "set_up_process"):  # This process is pytest's.
            patch.setattr(sweep_worker, name, lambda *_: None)
        sweep_worker.Worker(write_sweep("return None"), True, tmp_path / "shared")(tuple(trials))
    assert calls == ["p", 3, 2]
    assert [trial.outcome().status for trial in trials] == ["done", "done", "diverged"]

    folder = trials[0].folder
    alone = aai_jax.train(config, tmp_path / "alone", report=False).scores
    scores = json.loads((folder / "metrics.json").read_text())
    assert scores["test"] == pytest.approx(alone["test"], abs=2e-3)
    assert scores["mean_frame"] == alone["mean_frame"]
    assert "matmul_dtype" in aai_jax.training.runs.RunFolder.open(folder).facts

    assert "<video" not in (folder / "report.html").read_text()
    cli("evaluate", f"--workdir={folder}")
    assert "<video" in (folder / "report.html").read_text()


def test_a_job_names_no_wckey_and_hands_its_cores_to_srun(tmp_path, monkeypatch):
    monkeypatch.setattr(submitit.SlurmExecutor, "affinity", classmethod(lambda _: 2))
    executor = submitit.SlurmExecutor(tmp_path)
    executor.update_parameters(**slurm.parameters(Slurm(cpus=6)))
    lines = executor._make_submission_file_text("command", "id").splitlines()
    assert not any("--wckey" in line for line in lines)
    assert "--cpus-per-task=6" in next(line for line in lines if line.startswith("srun"))
