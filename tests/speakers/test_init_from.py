"""A run that starts from another."""

import dataclasses
import shutil

import jax
import numpy as np
import optax
import pytest

import aai_jax
from aai_jax import presets
from aai_jax.errors import InputError
from aai_jax.presets.settings import with_settings
from aai_jax.training.optimizers import Adam
from tests import small
from tests.speakers.people import corpus_of, recording


def from_(start, max_epochs=2, **settings):
    return with_settings(small.config(max_epochs=max_epochs), {"init_from": str(start)} | settings)


def test_a_new_speaker_gains_and_the_run_then_stands_alone(shared_run, tmp_path):
    aai_jax.export(shared_run, tmp_path / "start", speaker="phantom")
    data = corpus_of("bass", train=(0,))
    alone = aai_jax.train(small.config(max_epochs=2), tmp_path / "a", data=data, report=False)
    adapted = aai_jax.train(from_(tmp_path / "start"), tmp_path / "b", data=data, report=False)
    assert adapted.scores["test"]["r2"] > max(0.3, alone.scores["test"]["r2"] + 0.1)
    assert list(aai_jax.load(adapted).speakers) == list(adapted.scores["speakers"]) == ["bass"]

    shutil.rmtree(tmp_path / "start")
    again = aai_jax.train(from_(tmp_path / "start", 3), adapted, data=data, report=False)
    assert again.history[:2] == adapted.history
    for other in (small.config(max_epochs=4), from_(alone.path, 4)):
        with pytest.raises(InputError, match="began from another init_from"):
            aai_jax.train(other, adapted, data=data, report=False)

    # Another image size and frame rate, with no step of training.
    hers = corpus_of("woman")
    run = aai_jax.train(from_(adapted.path, 0), tmp_path / "c", data=hers, report=False)
    assert run.scores["test"]["r2"] > 0.2
    assert run.model.predict(recording("woman", 4).audio[:20_000], 20_000).shape == (47, 32, 32)
    aai_jax.export(run, tmp_path / "export")
    assert str(tmp_path) not in (tmp_path / "export" / "config.json").read_text()


def test_a_network_of_pixels_keeps_all_but_its_last_layer(tmp_path):
    config = with_settings(presets.paper("fcdnn"), {"features": small.config().features})
    config.model.update(width=8, depth=1)
    config.train.max_epochs = 0
    first = aai_jax.train(config, tmp_path / "a", data=corpus_of("phantom"), report=False)
    config.init_from, config.seed = str(first.path), 1
    splits = corpus_of("bass").splits.values()
    cropped = (
        [dataclasses.replace(it, frames=it.frames[:, 1:-1, 1:-1]) for it in s] for s in splits
    )
    second = aai_jax.train(config, tmp_path / "b", data=aai_jax.Corpus(*cropped), report=False)
    same = jax.tree.map(np.array_equal, first.model.params, second.model.params)
    assert jax.tree.leaves(same) == [True, True, False, False]


def test_a_start_that_trained_on_the_test_recording_is_named(shared_run, tmp_path):
    data = corpus_of("phantom", train=(4,), test=(0,))
    run = aai_jax.train(from_(shared_run.path, 0), tmp_path, data=data, report=False)
    assert "init_from trained on s0" in run.scores["cautions"][-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.width": 8, "components": 4}, "which has model.width=16, components=8"),
        ({"init_from": "nowhere"}, "nowhere is neither"),
        ({"model": presets.ridge().model}, "takes no init_from"),
    ],
)
def test_a_start_that_does_not_suit_is_refused(shared_run, tmp_path, settings, message):
    with pytest.raises(InputError) as refusal:
        aai_jax.train(from_(shared_run.path, **settings), tmp_path, data=corpus_of("bass"))
    assert all(
        part in str(refusal.value) for part in message.removeprefix("which has ").split(", ")
    )
    assert not (tmp_path / "config.json").exists()


def test_tuning_decays_towards_the_start_and_not_towards_zero():
    optimizer = Adam(weight_decay=2.0, towards_start=True)(jax.numpy.float32(0.25))
    state, params = optimizer.init({"kernel": np.float32(3)}), {"kernel": np.float32(5)}
    updates, _ = optimizer.update({"kernel": np.float32(0)}, state, params)
    assert optax.apply_updates(params, updates)["kernel"] == 4
