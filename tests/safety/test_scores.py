"""A score, or a resumed run, means what it seems to."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from flax import linen as nn

import aai_jax
from aai_jax.errors import InputError
from aai_jax.inversion import targets
from aai_jax.inversion.audit import Auditor
from aai_jax.inversion.images import scale_frames
from benchmarks.faults import move_head
from tests import small


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return aai_jax.train(small.config(), folder, data=small.corpus(), report=False)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "run")


def test_each_of_two_speakers_is_scored_against_their_own_still_frame(tmp_path):
    own, other = ([make(index) for index in (0, 1)] for make in (small.recording, small.stranger))
    test = [small.recording(4), small.stranger(5)]
    config = small.ridge()
    config.data.allow_mixed = True
    corpus = small.corpus(train=own + other, test=test)
    run = aai_jax.train(config, tmp_path / "run", data=corpus, report=False)
    errors = [
        (
            scale_frames(scored.frames)
            - scale_frames(np.concatenate([it.frames for it in train])).mean(0)
        )
        ** 2
        for scored, train in zip(test, (own, other), strict=True)
    ]
    assert run.scores["mean_frame"]["nmse"] == pytest.approx(
        np.concatenate(errors).mean(), rel=1e-3
    )
    assert "does not beat" in run.scores["cautions"][0]
    aai_jax.export(run, tmp_path / "gift")
    assert aai_jax.evaluate(tmp_path / "gift", test)["test"] == pytest.approx(run.scores["test"])


@pytest.mark.parametrize("has_audit", [True, False])
def test_another_persons_frames_are_refused(run, has_audit):
    if not has_audit:  # As in format 1.
        shutil.rmtree(run / "checkpoints" / "audit")
    with pytest.raises(InputError, match="other5 shows another speaker"):
        aai_jax.evaluate(run, [small.recording(6), small.stranger(5)])
    assert aai_jax.evaluate(run, [move_head(small.recording(5), 1, 1)])["test"]["nmse"] > 0


def test_real_speakers_of_one_scanner_are_told_apart(reference_data):
    syllables, passage = (
        aai_jax.load_corpus(reference_data / "rtmri" / name) for name in ("usc75", "rainbow")
    )
    auditor, _ = Auditor.fit(syllables.train)
    assert auditor.check(syllables.test[0]).speaker == 0
    assert auditor.check(passage.test[0]).speaker is None


def network_with(activation):
    class Own(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(8)(activation(nn.Dense(16)(x)))

    return Own


def test_edited_code_neither_resumes_nor_predicts(tmp_path):
    options = {"data": small.corpus(), "report": False}
    aai_jax.train(small.config(), tmp_path, network=network_with(nn.relu), **options)
    before, edited = small.contents(tmp_path), network_with(nn.gelu)
    with pytest.raises(InputError, match="no longer predict what they did"):
        aai_jax.train(small.config(max_epochs=7), tmp_path, network=edited, **options)
    with pytest.raises(InputError, match="no longer predict what they did"):
        aai_jax.load(tmp_path, network=edited)
    assert small.contents(tmp_path) == before

    stored = json.loads((tmp_path / "config.json").read_text())
    del stored["facts"]["probe"]  # As in a run that was killed, or one of format 1.
    (tmp_path / "config.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"validation loss .* has changed"):
        aai_jax.train(small.config(max_epochs=7), tmp_path, network=network_with(nn.elu), **options)


def test_another_machines_rounding_is_no_edit(run, finished):
    stored = json.loads((run / "config.json").read_text())
    config = small.config()
    for dtype in ("float32", "bfloat16"):
        stored["config"]["model"]["matmul_dtype"] = config.model.matmul_dtype = dtype
        (run / "config.json").write_text(json.dumps(stored))
        aai_jax.load(run)
        resumed = aai_jax.train(config, run, data=small.corpus(), report=False)
        assert resumed.scores["test"]["r2"] == pytest.approx(
            finished.scores["test"]["r2"], abs=0.01
        )


def test_a_resumed_run_fits_nothing_again(run, tmp_path, monkeypatch):
    options = {"data": small.corpus(), "report": False}
    unbroken = aai_jax.train(small.config(max_epochs=8), tmp_path / "unbroken", **options)
    monkeypatch.delattr(targets, "principal_axes")
    monkeypatch.delattr(Auditor, "fit")
    resumed = aai_jax.train(small.config(max_epochs=8), run, **options)
    small.assert_same(resumed.model.params, unbroken.model.params)


def test_renamed_recordings_resume(run, finished):
    splits = {
        split: [dataclasses.replace(each, name=f"new {each.name}") for each in members]
        for split, members in small.corpus().splits.items()
    }
    resumed = aai_jax.train(small.config(), run, data=aai_jax.Corpus(**splits), report=False)
    assert resumed.scores == finished.scores


def test_zeroed_bytes_in_a_checkpoint_are_noticed(run):
    components = np.asarray(aai_jax.load(run).constants.target.components).tobytes()[1000:1064]
    files = [it for it in run.glob("checkpoints/best/**/d/*") if components in it.read_bytes()]
    files[0].write_bytes(files[0].read_bytes().replace(components, bytes(64)))
    with pytest.raises(InputError, match="is damaged"):
        aai_jax.load(run)
