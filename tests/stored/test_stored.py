"""Every release opens the run folders of every earlier format."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import aai_jax
from aai_jax import runs
from aai_jax.cli import inversion_job
from aai_jax.training.history import read_history


@pytest.fixture(params=range(1, runs.FORMAT_VERSION + 1))
def expected(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"format{request.param}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    with np.load("expected.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("name", ["fcdnn", "cnn", "lstm", "inverter"])
def test_an_inversion_run_predicts_as_it_did(expected, name):
    found = aai_jax.load(name).predict(expected["audio"], 20_000)
    np.testing.assert_allclose(found, expected[name], atol=1e-4)


def test_a_tongue_run_decodes_as_it_did(expected):
    np.testing.assert_allclose(aai_jax.load("tongue").decode([[1, -2]]), expected["tongue"], 1e-4)


def test_a_run_trains_on(expected):
    run = runs.RunFolder.open("fcdnn")
    before = read_history(run.path)
    run.config.train.max_epochs += 1
    inversion_job.train(run.config, run.path)
    assert read_history(run.path)[:-1] == before
