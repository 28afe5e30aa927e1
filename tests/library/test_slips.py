"""Slips that are easy to make in a notebook, and that would otherwise mislead."""

import dataclasses

import numpy as np
import pytest

import aai_jax
from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.formats.corpus import find_corpus
from aai_jax.formats.video import PREDICTED
from aai_jax.formats.video_writing import write_video
from aai_jax.presets.settings import refuse_typos
from tests import small


def test_a_mistyped_key_is_refused_and_a_new_one_is_not(tmp_path):
    config = small.config()
    config.train.comment = "mine"
    refuse_typos(config)
    config.train.max_epoch = 1
    with pytest.raises(InputError, match=r"did you mean train\.max_epochs"):
        aai_jax.train(config, tmp_path, data=small.corpus())


def test_recordings_of_a_simulated_corpus_mark_a_new_one():
    first = aai_jax.Corpus([small.recording(0)], simulated=True).train[0]
    assert aai_jax.Corpus([first.cut(0, 50)]).simulated
    assert aai_jax.Corpus([small.recording(0)]).simulated
    assert not aai_jax.Corpus([dataclasses.replace(small.recording(0), simulated=False)]).simulated


def test_a_prediction_beside_its_namesake_is_reported(tmp_path):
    real = small.recording(0)
    small.save(tmp_path, {"": [real]})
    write_video(tmp_path / "s0.mp4", real.frames[:5], real.frame_rate, comment=PREDICTED)
    found = find_corpus(tmp_path)
    assert [take.video.path.name for take in found.takes] == ["s0.avi"]
    assert "s0.mp4 is a prediction" in found.skipped[0].reason


def test_evaluating_a_repetition_of_a_training_text_gives_a_caution(tmp_path):
    run = aai_jax.train(small.ridge(), tmp_path, data=small.corpus(), report=False)
    again = dataclasses.replace(small.recording(1), name="s1_rep2")
    assert "Training also had s1" in aai_jax.evaluate(run, [again])["cautions"][-1]


def test_shapes_without_a_split_are_scored_on_the_runs_own_test_shapes(tmp_path):
    shapes = aai_jax.ShapeCorpus.from_arrays(np.random.default_rng(0).uniform(5, 20, (40, 13)))
    config = presets.tongue()
    config.compare.enabled, config.train.max_epochs = False, 1
    run = aai_jax.train(config, tmp_path, data=shapes, report=False)
    assert aai_jax.evaluate(run, shapes)["test"] == run.scores["test"]
