"""Trials in one stack end as they would alone."""

import jax
import numpy as np
import pytest

from aai_jax.errors import DivergedError
from aai_jax.inversion import fitting
from aai_jax.inversion.networks import inverter
from aai_jax.presets.settings import with_settings
from aai_jax.training import checkpoints, driver, sharding
from aai_jax.training.history import read_history
from aai_jax.training.together import train_together
from benchmarks.problems import problem_of
from tests import small

BASE = {"model.noise": 0.1, "loss.ssim": 0.01, "model.matmul_dtype": "float32", "train.patience": 2}
TRIALS = [
    {},
    {"seed": 1, "train.learning_rate": 0.01, "train.weight_decay": 1.0, "train.max_epochs": 3}
    | {"model.noise": 1.0, "loss.ssim": 0.1},
    {"train.learning_rate": 0.0},  # Its patience runs out.
    {"train.learning_rate": 1e30},
]


@pytest.fixture(scope="module")
def training():
    def make(changes, folder):
        config = with_settings(small.config(max_epochs=4), BASE | changes)
        problem, _ = problem_of(config, [small.recording(0)], [small.recording(3)])
        state, data = fitting.set_up(config, problem)
        folder.mkdir(exist_ok=True)
        return driver.Training(state, data, folder, config.train.max_epochs, {})

    return make


@pytest.fixture(scope="module")
def stacked(training, tmp_path_factory):
    folders = [tmp_path_factory.mktemp("trial") for _ in TRIALS]
    return folders, train_together(list(map(training, TRIALS, folders)))


def assert_close(a, b):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-3, atol=1e-4), a, b)


def record(folder):
    losses = [[row["epoch"], row["train_loss"], row["valid_loss"]] for row in read_history(folder)]
    return np.array(losses) * 100, checkpoints.restore(folder / "checkpoints" / checkpoints.BEST)


@pytest.mark.parametrize(("index", "epochs"), [(1, 3), (2, 2)])
def test_each_has_its_own_numbers_stop_and_files(training, stacked, tmp_path, index, epochs):
    alone = driver.train(*training(TRIALS[index], tmp_path))
    folder, state = (each[index] for each in stacked)
    assert state.epoch == alone.epoch == epochs
    assert_close(state, alone)
    assert_close(record(folder), record(tmp_path))


def test_one_that_diverges_harms_no_other(stacked):
    folders, states = stacked
    with pytest.raises(DivergedError):
        driver.refuse_diverged(states[-1], folders[-1])
    assert states[0].best_epoch == 4


def test_a_stack_resumes_each_trial_from_its_own_epoch(training, stacked, tmp_path):
    folders = [tmp_path / str(index) for index in range(len(TRIALS))]
    driver.train(*training({"train.max_epochs": 1}, folders[0]))
    train_together(list(map(training, TRIALS, folders)))
    for ours, whole in zip(folders[:2], stacked[0], strict=False):
        assert_close(record(ours), record(whole))


@pytest.mark.slow
def test_members_and_folds_under_vmap_equal_those_in_turn(training, tmp_path, monkeypatch):
    ensemble = {"model.members": 2, "train.folds": 2, "train.max_epochs": 2, "loss.ssim": 0.0}
    ensemble["model.noise"] = 0.0  # The two forms draw different random numbers.
    in_turn = driver.train(*training(ensemble, tmp_path / "turn"))
    for module in (sharding, inverter):
        monkeypatch.setattr(module, "members_in_turn", lambda: False)
    # Another patience is another recipe, so nothing that was traced above is used again.
    trials = [training(ensemble | {"train.patience": 3}, tmp_path / name) for name in "ab"]
    at_once, _ = train_together(trials)
    assert_close(jax.tree.leaves(at_once), jax.tree.leaves(in_turn))
