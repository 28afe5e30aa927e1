"""Every release opens the run folders and the prepared data of every earlier format."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import aai_jax
import tfds_builders  # noqa: F401
from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.formats.video import read_video
from aai_jax.inversion.audit import Auditor
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.training import runs
from aai_jax.training.history import read_history
from benchmarks.faults import move_head
from tests import small
from tests.stored import make

INVERSIONS = ["fcdnn", "cnn", "lstm", "inverter"]


def unpack(name, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"{name}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


BETWEEN = [pytest.param(it, marks=pytest.mark.slow) for it in range(2, runs.FORMAT_VERSION)]


@pytest.fixture(params=[1, *BETWEEN, runs.FORMAT_VERSION])
def expected(request, tmp_path, monkeypatch):
    unpack(f"format{request.param}", tmp_path, monkeypatch)
    with np.load("expected.npz") as arrays:
        return dict(arrays)


def stored_scores(name):
    scores = json.loads(Path(name, "metrics.json").read_text())["test"]
    return {key: it and pytest.approx(it, rel=1e-3, abs=1e-4) for key, it in scores.items()}


@pytest.mark.parametrize("name", INVERSIONS)
def test_an_inversion_run_predicts_and_scores_as_it_did(expected, name):
    found = aai_jax.load(name).predict(expected["audio"], 20_000)
    np.testing.assert_allclose(found, expected[name], atol=1e-4)
    assert aai_jax.evaluate(name)["test"] == stored_scores(name)


@pytest.mark.parametrize("version", range(3, runs.FORMAT_VERSION + 1))
def test_a_run_of_two_speakers_predicts_and_scores_as_it_did(version, tmp_path, monkeypatch):
    unpack(f"format{version}", tmp_path, monkeypatch)
    with np.load("expected.npz") as expected:
        found = aai_jax.load("adapted").predict(expected["audio"], 20_000, speaker="woman")
        np.testing.assert_allclose(found, expected["adapted"], atol=1e-4)
    assert aai_jax.evaluate("adapted")["test"] == stored_scores("adapted")


@pytest.mark.parametrize("name", ["tracks", "measures"])
@pytest.mark.parametrize("version", range(4, runs.FORMAT_VERSION + 1))
def test_tracks_and_their_intervals_are_predicted_as_they_were(
    version, name, tmp_path, monkeypatch
):
    unpack(f"format{version}", tmp_path, monkeypatch)
    with np.load("expected.npz") as expected:
        found = aai_jax.load(name).predict_tracks(expected["audio"], 20_000)
        np.testing.assert_allclose(found[1:], expected[name], atol=1e-3)


def test_a_tongue_run_decodes_scores_and_trains_on(expected):
    np.testing.assert_allclose(aai_jax.load("tongue").decode([[1, -2]]), expected["tongue"], 1e-4)
    assert aai_jax.evaluate("tongue")["test"] == stored_scores("tongue")
    config = presets.tongue()
    config.model.hidden, config.train.max_epochs, config.compare.enabled = 4, 3, False
    before = read_history(Path("tongue"))
    assert aai_jax.train(config, "tongue", report=False).history[:-1] == before


@pytest.mark.parametrize("name", ["fcdnn", "inverter"])
def test_a_run_trains_on_under_todays_preset_and_keeps_its_own_ways(expected, name):
    config, earlier = dict(make.configs())[name], runs.RunFolder.open(name)
    config.model.update(earlier.config.model)
    config.data.path, before = "simulated.avi", read_history(earlier.path)
    for config.train.max_epochs in (4, 5):
        run = aai_jax.train(config, name, report=False)
    assert run.history[:-2] == before
    assert run.config.data.split_rule == earlier.config.data.split_rule
    assert run.config.train.folds == earlier.config.train.folds


def as_released(workdir):
    """Takes from a run what format 1 did not store."""
    stored = json.loads((workdir / "config.json").read_text())
    del stored["config"]["data"]["split_rule"], stored["config"]["train"]["folds"]
    (workdir / "config.json").write_text(json.dumps(stored | {"format_version": 1}))
    (workdir / "audit.json").unlink()
    shutil.rmtree(workdir / "checkpoints" / "audit")


def test_a_released_run_whose_split_leaked_is_scored_but_not_trained(tmp_path):
    takes = [small.recording(n).cut(0, 100, f"s{n // 3}_rep{n % 3}") for n in range(6)]
    config, run = small.ridge(), tmp_path / "run"
    config.data.update(path=str(small.save(tmp_path, {"data": takes}) / "data"), split_rule=1)
    scores = aai_jax.train(config, run, report=False).scores
    as_released(run)
    before, config.data.split_rule = small.contents(run), 2
    with pytest.raises(InputError, match="holds out s1_rep1 but trains on its repetition s1_rep0"):
        aai_jax.train(config, run, report=False)
    assert aai_jax.evaluate(run) == scores
    assert "s1_rep2 seems to repeat" in scores["cautions"][0]
    assert small.contents(run) == before


def test_a_released_run_that_test_frames_had_warped_is_not_trained(tmp_path, monkeypatch):
    moved = move_head(small.recording(4), 2, 0)
    corpus = small.corpus(test=[dataclasses.replace(moved, name=name) for name in "abcdef"])
    with monkeypatch.context() as patch:
        patch.setattr(Audit, "of", lambda corpus, _: Audit(*Auditor.fit(corpus.recordings)))
        aai_jax.train(small.ridge(), tmp_path, data=corpus, report=False)
    as_released(tmp_path)
    before = small.contents(tmp_path)
    with pytest.raises(InputError, match="an audit that saw the test data"):
        aai_jax.train(small.ridge(), tmp_path, data=corpus, report=False)
    assert small.contents(tmp_path) == before


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0", "1.2.0"])
def test_prepared_data_opens_as_it_was_stored(version, tmp_path, monkeypatch):
    unpack(f"prepared{version}", tmp_path, monkeypatch)
    before, video = small.contents(tmp_path), read_video(Path("simulated.avi")).frames
    options = {"data_dir": "prepared", "download": False}
    path = {"path": "simulated.avi"}
    recordings = tfds.data_source(f"rtmri_folder:{version}", builder_kwargs=path, **options)
    np.testing.assert_array_equal(recordings["test"][0]["frames"], video[-9:])
    shapes = tfds.data_source(f"xray_tongue:{version}", builder_kwargs={"path": "a.csv"}, **options)
    assert sorted(it["distances"][0] for split in shapes.values() for it in split) == [
        *range(6, 16)
    ]
    if version != "1.0.0":
        name = f"rtmri_recordings:{'1.0.0' if version == '1.1.0' else version}"
        whole = tfds.data_source(name, builder_kwargs=path, **options)
        np.testing.assert_array_equal(whole["recordings"][0]["frames"], video)
    assert small.contents(tmp_path) == before
