"""The model of measures that a run with a wall learns."""

import functools
import shutil

import numpy as np
import pandas as pd
import pytest

import aai_jax
from aai_jax import Corpus, phantom, presets
from aai_jax.data.recording import Channel
from aai_jax.formats.audio import write_wav
from aai_jax.inversion.constants import Utterance
from aai_jax.jobs.inversion import measures
from tests import small

MEASURES = ["lip_aperture", "velum_opening", "alveolar", "palatal", "velar", "pharyngeal"]
COLUMNS = [*(f"g{line}" for line in range(1, 14)), *MEASURES]


@functools.cache
def take(index):
    return phantom.recording(index, 8)


def train(workdir, wall="phantom", test=4, config=None, **shapes):
    config = config or small.config(max_epochs=20)
    config.shapes.update(wall=wall, **shapes)
    corpus = Corpus([take(0), take(1), take(2)], [take(3)], [take(test)])
    return aai_jax.train(config, workdir, data=corpus, report=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("measures") / "run")


def predicted(cli, workdir, folder, *flags):
    write_wav(folder / "a.wav", take(4).audio)
    cli("predict", f"--workdir={workdir}", folder / "a.wav", f"--out={folder / 'a.csv'}", *flags)
    return pd.read_csv(folder / "a.csv")


def test_learnt_measures_beat_tracing_and_follow_the_true_lips(run):
    scores, closures = run.scores["measures"]["per_channel"], run.scores["closures"]
    assert list(scores) == COLUMNS
    assert sum(it["rmse"] for it in scores.values()) < sum(
        it["traced_rmse"] for it in scores.values()
    )
    assert sum(it["predicted"] - it["traced"] for it in closures.values()) > 0
    bilabials = sum(phone.label in ("p", "b", "m") for phone in take(4).phones)
    assert closures["lips"]["real"] == closures["lips"]["tokens"] == bilabials
    lips = run.model.predict_tracks(take(4).audio, 20_000).columns["lip_aperture"]
    true = phantom.tracks(4, 8).with_channels([Channel(MEASURES[0], "mm")])
    times = np.arange(len(lips)) / phantom.FRAME_RATE * 100
    assert np.corrcoef(lips, np.interp(times, range(800), true.frames[:, 0]))[0, 1] > 0.65


@pytest.mark.slow
def test_a_wall_that_is_added_later_leaves_the_image_model_and_test_data_reaches_nothing(
    run, tmp_path
):
    assert "measures" not in train(tmp_path, wall="", test=5).scores
    before = [small.contents(tmp_path / "checkpoints" / it) for it in ("best", "latest")]
    later = train(tmp_path, test=5)
    assert before == [small.contents(tmp_path / "checkpoints" / it) for it in ("best", "latest")]
    small.assert_same(later.model.measures.params, run.model.measures.params)
    small.assert_same(later.model.measures.intervals, run.model.measures.intervals)


@pytest.mark.slow
def test_the_same_wall_trains_no_more_and_another_starts_afresh(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    before = small.contents(folder / "checkpoints" / "measures")
    assert train(folder).scores == run.scores
    assert all(path.read_bytes() == it for path, it in before.items() if "best" in path.parts)
    np.savetxt(tmp_path / "wall.csv", phantom.wall(), delimiter=",")
    again = train(folder, str(tmp_path / "wall.csv"), mm_per_pixel=2.9)
    assert list(again.scores["measures"]["per_channel"]) == COLUMNS[:13] + MEASURES[2:]
    assert len(list((folder / "checkpoints" / "measures").iterdir())) == 1


def test_an_export_writes_the_learnt_measures_with_their_intervals(run, cli, tmp_path):
    aai_jax.export(run, tmp_path / "export")
    table = predicted(cli, tmp_path / "export", tmp_path)
    estimate = run.model.predict_tracks(take(4).audio, 20_000)
    np.testing.assert_allclose(table[COLUMNS], estimate.values, atol=0.02)
    for name in COLUMNS:
        assert (table[f"{name}_low"] >= 0).all()
        assert table[name].between(table[f"{name}_low"], table[f"{name}_high"]).all()
    assert table.columns[-1] == "predicted"


def test_another_wall_is_traced_without_intervals(run, cli, tmp_path):
    table = predicted(cli, run.path, tmp_path, "--wall=phantom")
    assert set(COLUMNS) < set(table) and not table.filter(like="_low").size


def test_an_unfamiliar_voice_gets_wider_intervals(run):
    child = phantom.recording(4, 8, speaker="child").audio
    own, other = (run.model.predict_tracks(it, 20_000) for it in (take(4).audio, child))
    assert np.mean(other.high - other.low) > 1.2 * np.mean(own.high - own.low)


@pytest.mark.parametrize("name", ["ridge", pytest.param("pixels", marks=pytest.mark.slow)])
def test_any_model_of_images_gets_measures_unless_told_not_to(name, tmp_path):
    config = small.ridge() if name == "ridge" else presets.paper("fcdnn")
    if name == "pixels":
        config.model.width, config.train.max_epochs = 4, 2
    assert "measures" not in train(tmp_path, config=config, learn=False).scores
    run = train(tmp_path, config=config, learn=True)
    assert run.scores["measures"]["r2"] > 0
    assert aai_jax.evaluate(run, [take(4)])["measures"] == run.scores["measures"]


def test_folds_never_judge_a_copy_of_the_image_model_which_has_seen_their_data(run):
    config, short = small.config(folds=3), [Utterance.of(take(3), None)]
    assert measures._plan(config, run.model, short)[1] == config.model.to_dict()
    tuning, new_network = measures._plan(config, run.model, 5 * short)
    assert new_network is None and tuning.train.folds == 0
