"""Runs whose target is tracks."""

import dataclasses
import functools
import json

import numpy as np
import pandas as pd
import pytest

import aai_jax
from aai_jax import Corpus, phantom, presets
from aai_jax.data.recording import Channel
from aai_jax.errors import InputError
from aai_jax.formats.audio import write_wav
from tests import small

NAMES = ["LL_y", "TT_y", "<b>TB_x", "lip_aperture"]
CHANNELS = (
    Channel("LL_y", "mm"),
    Channel("TT_y", "mm"),
    Channel("<b>TB_x"),
    Channel(NAMES[3], "mm"),
)


@functools.cache
def take(index, speaker=""):
    """The tongue tip's sensor fails for a second."""
    whole = phantom.tracks(index, 6, speaker=speaker)
    own = whole.with_channels([Channel(name.removeprefix("<b>"), "mm") for name in NAMES])
    own.frames[200:300, 1] = np.nan
    return dataclasses.replace(own, name=f"s{index}", channels=CHANNELS)


def corpus(test=None):
    return Corpus([take(0), take(1), take(2)], [take(3)], test or [take(4)])


def config():
    return small.config(max_epochs=15)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return aai_jax.train(config(), tmp_path_factory.mktemp("tracks") / "run", data=corpus())


@pytest.fixture
def speech(tmp_path):
    write_wav(tmp_path / "a.wav", take(4).audio)
    return tmp_path / "a.wav"


def test_the_scores_are_those_of_the_models_predictions(run):
    real, scores = take(4).frames, run.scores["test"]
    estimate = aai_jax.load(run).predict_tracks(take(4).audio, 20_000)
    table = pd.DataFrame(real).corrwith(pd.DataFrame(estimate.values))
    assert scores["pcc"] == pytest.approx(table.mean(), abs=1e-4) and scores["pcc"] > 0.6
    rmse = np.nanmean((real - estimate.values) ** 2, axis=0) ** 0.5
    assert scores["rmse"] == pytest.approx(rmse.mean(), 1e-4)
    assert scores["rmse"] < run.scores["mean_frame"]["rmse"]
    assert [it["frames"] for it in scores["per_channel"].values()] == [600, 500, 600, 600]
    assert run.scores["valid"]["coverage"] == pytest.approx(0.8, abs=0.02)
    assert 0.65 < scores["coverage"] < 0.92
    assert run.scores["closures"].keys() == {"lips"}
    np.testing.assert_allclose(run.model.predict(take(4).audio, 20_000), estimate.values, atol=1e-4)


def test_the_test_split_changes_neither_weights_nor_intervals(run, tmp_path):
    other = dataclasses.replace(take(5), frames=take(5).frames * 9 + 100)
    again = aai_jax.train(config(), tmp_path, data=corpus([other]), report=False)
    small.assert_same(again.model.params, run.model.params)
    small.assert_same(again.model.intervals, run.model.intervals)


def test_an_export_scores_the_same_and_writes_a_table(run, cli, speech, tmp_path):
    aai_jax.export(run, tmp_path / "export")
    assert aai_jax.evaluate(tmp_path / "export", corpus())["test"] == run.scores["test"]
    cli("predict", f"--workdir={tmp_path / 'export'}", speech, f"--out={tmp_path / 'out'}")
    table = pd.read_csv(tmp_path / "out" / "a.csv")
    assert len(table) == 600 and table.time[100] == 1 and table.predicted.all()
    for name in NAMES:
        assert (table[f"{name}_low"] < table[name]).all()
        assert (table[name] < table[f"{name}_high"]).all()
        assert (table[f"{name}_high"] - table[f"{name}_low"]).std() > 0
    with pytest.raises(SystemExit, match="predicts tracks"):
        cli("predict", f"--workdir={run.path}", speech, f"--out={tmp_path / 'a.mp4'}")


def test_the_report_and_the_viewer_show_the_values(run, cli, speech, page):
    page.goto((run.path / "report.html").as_uri())
    page.locator(".timeline input").fill("250")
    assert page.locator(".curve b").all_inner_texts() == [each.label for each in CHANNELS]
    assert page.locator(".curve p span").nth(1).inner_text().startswith("real – · predicted")
    shown = page.locator(".curve p span").first.inner_text().split()[1]
    assert float(shown) == pytest.approx(take(4).frames[250, 0], abs=0.06)
    assert f"cover {run.scores['test']['coverage']:.0%}" in page.inner_text("main")
    assert "beats the training mean" in page.inner_text(".result")
    assert "mean frame" not in page.inner_text("main")
    cli("predict", f"--workdir={run.path}", speech, f"--out={speech.with_suffix('.html')}")
    page.goto(speech.with_suffix(".html").as_uri())
    assert page.locator(".curve p span").first.inner_text().startswith("predicted")


@pytest.mark.slow
def test_a_ridge_and_a_loss_of_ones_own_learn_around_gaps_and_share_a_table(run, tmp_path):
    ridge = aai_jax.train(small.ridge(), tmp_path / "ridge", data=corpus(), report=False)
    own = aai_jax.train(
        config(), tmp_path / "l1", data=corpus(), loss=lambda a, b: abs(a - b), report=False
    )
    for each in (ridge, own):
        assert each.scores["test"]["per_channel"]["TT_y"]["pcc"] > 0.4
    text = repr(aai_jax.table(run, ridge))
    assert "PCC" in text and f"{ridge.scores['test']['pcc']:.3f}" in text


@pytest.mark.slow
def test_speakers_with_other_sensors_and_rates_start_from_a_run_and_share_it(run, tmp_path):
    def of_woman(index):
        own = take(index, "woman").with_channels(CHANNELS[:2])
        return dataclasses.replace(own, frames=own.frames[::2], frame_rate=50.0)

    woman = Corpus([of_woman(0), of_woman(1)], [of_woman(3)], [of_woman(4)])
    settings = small.config(max_epochs=2)
    settings.init_from = str(run.path)
    both = aai_jax.train(settings, tmp_path, data=Corpus.of_speakers({"a": corpus(), "b": woman}))
    scores = [each["test"] for each in both.scores["speakers"].values()]
    assert [list(each["per_channel"]) for each in scores] == [NAMES, NAMES[:2]]
    assert both.scores["test"]["pcc"] == pytest.approx(np.mean([it["pcc"] for it in scores]))
    assert min(each["pcc"] for each in scores) > 0.4
    assert both.model.predict_tracks(take(4).audio, 20_000, speaker="b").low.shape == (300, 2)
    assert "2 channels at 50.0" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_sweep_of_tracks_has_its_own_columns(cli, tmp_path):
    (tmp_path / "sweep.py").write_text(SWEEP)
    cli("sweep", f"--config={tmp_path / 'sweep.py'}", f"--workdir={tmp_path / 'sweep'}")
    results = pd.read_csv(tmp_path / "sweep" / "results.csv")
    trial = tmp_path / "sweep" / "trials" / results.trial[0]
    stored = json.loads((trial / "metrics.json").read_text())["test"]["pcc"]
    assert results["test.pcc"][0] == pytest.approx(stored)
    assert "Choose between variants by validation r²" in (trial / "../../report.html").read_text()


SWEEP = """
from aai_jax import presets, sweeps

def get_config():
    base = presets.ridge()
    base.features.bands = 8
    base.data.update(path="phantom", target="tracks", phantom_seconds=15)
    return sweeps.Sweep(base, sweeps.grid({"model.context_seconds": [0.05, 0.1]}))
"""


def test_what_cannot_learn_tracks_is_refused_in_one_line(tmp_path):
    with pytest.raises(InputError, match="cnn draws images"):
        aai_jax.train(presets.paper("cnn"), tmp_path, data=corpus())
    blank = dataclasses.replace(take(0), frames=take(0).frames * np.float32([1, np.nan, 1, 1]))
    with pytest.raises(InputError, match="TT_y has no value in the training split"):
        aai_jax.train(config(), tmp_path, data=Corpus([blank], [take(3)], [take(4)]))
