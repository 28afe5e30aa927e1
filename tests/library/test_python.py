"""The whole job from Python."""

import json
import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soxr
from scipy import stats

import aai_jax
from aai_jax import Corpus, Recording, ShapeCorpus, presets
from aai_jax.errors import InputError
from aai_jax.formats.tongue.loading import phantom_shapes
from benchmarks.faults import delay_sound
from tests import small

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return small.save(tmp_path_factory.mktemp("data"), small.corpus())


@pytest.fixture(scope="module")
def run(folder, tmp_path_factory):
    corpus = aai_jax.load_corpus(folder)
    return aai_jax.train(small.config(), tmp_path_factory.mktemp("run"), data=corpus, report=False)


@pytest.fixture
def warnings(caplog):
    return lambda: [it.getMessage() for it in caplog.records if it.levelno >= logging.WARNING]


def test_training_returns_what_it_wrote(run):
    assert run.scores == json.loads((run.path / "metrics.json").read_text())
    assert run.scores["test"]["r2"] > 0.3
    pd.testing.assert_frame_equal(pd.DataFrame(run.history), pd.read_csv(run.path / "history.csv"))
    audio = small.recording(9).audio
    small.assert_same(run.model.predict(audio, 20_000), aai_jax.load(run).predict(audio, 20_000))
    assert not (run.path / "report.html").exists()


def test_evaluating_writes_only_where_it_is_told(run, folder, tmp_path):
    before = small.contents(run.path)
    assert aai_jax.evaluate(run) == aai_jax.evaluate(run, aai_jax.load_corpus(folder)) == run.scores
    other = aai_jax.evaluate(run, folder / "valid", out=tmp_path, report=False)
    assert other["test"] == pytest.approx(run.scores["valid"])
    assert small.contents(run.path) == before
    assert {path.name for path in tmp_path.iterdir()} == {"metrics.json", "scores.csv"}


def test_arrays_of_any_rate_and_type_are_a_corpus(run, tmp_path):
    def from_arrays(each):
        audio = soxr.resample(each.audio.astype(float), 20_000, 44_100)
        return Recording.from_arrays(each.name, audio, 44_100, each.frames / 7, each.frame_rate)

    config, recordings = small.config(), list(map(from_arrays, small.corpus().recordings))
    found = aai_jax.train(config, tmp_path, data=recordings, report=False)
    assert found.scores["test"]["r2"] == pytest.approx(run.scores["test"]["r2"], abs=0.02)
    assert config == small.config() and not config.is_locked


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: Recording.from_arrays("x", it.audio, 8000, it.frames, 23.18), "sample rate"),
        (lambda it: Recording.from_arrays("x", it.audio, 20_000, it.frames[0], 23.18), "time, h"),
        (lambda it: Recording.from_arrays("x", it.audio * 32768, 20_000, it.frames, 23), "-1..1"),
        (lambda it: Recording.from_arrays("x", it.audio, 20_000, it.frames * np.nan, 23), "finite"),
        (lambda it: Corpus([it], [it]), "two recordings are named"),
        (lambda it: Corpus([it, Recording("x", it.audio, it.frames[:, 1:], 23.18)]), "image size"),
        (lambda it: Corpus([it.audio]), "lists of aai_jax.Recording"),
        (lambda it: aai_jax.train("demo", "x"), "presets.inverter"),
        (lambda it: aai_jax.train(presets.tongue(), "x", data=[it]), "ShapeCorpus"),
        (lambda it: aai_jax.train(small.config(), "x", data=[it], optimizer="sgd"), "Optax"),
        (lambda it: aai_jax.train(small.config(), "x", data=[it], network=len), "flax.linen"),
        (lambda it: aai_jax.load_corpus("nowhere"), "does not exist"),
        (lambda it: aai_jax.load_corpus("phantom", speakr="m1"), "did you mean data.speaker"),
        (lambda it: aai_jax.evaluate("."), "not a run folder"),
    ],
)
def test_bad_input_raises(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        call(small.recording(0))
    assert not list(tmp_path.iterdir())


def test_check_returns_findings_and_training_warns_of_them(tmp_path, warnings):
    corpus = small.corpus(test=[delay_sound(small.recording(4), 0.4)])
    findings = aai_jax.check(corpus)
    assert [round(each.offset_s, 1) for each in findings] == [0, 0, 0, 0, 0.4]
    aai_jax.train(small.ridge(), tmp_path, data=corpus, report=False)
    assert any("the sound is 0.4" in line for line in warnings())


def test_a_python_caller_is_warned_of_the_level(tmp_path, warnings):
    config = presets.paper("fcdnn")
    config.model.update(width=4, depth=1)
    config.train.max_epochs = 0
    model = aai_jax.train(config, tmp_path, data=small.corpus(), report=False).model
    model.predict(small.recording(4).audio / 20, 20_000)
    assert "apply a gain of +2" in warnings()[-1]


def test_tongue_shapes_from_a_file_and_from_arrays(tmp_path):
    shapes = phantom_shapes().shapes
    labels = {"vowel": shapes.vowels, "token": shapes.labels["token"]}
    table = pd.DataFrame(shapes.mm, columns=[f"g{n + 1}" for n in range(13)]).assign(**labels)
    pd.concat([table, table[:1].assign(g3=None, token="gap")]).to_csv(tmp_path / "a.csv")
    config = presets.tongue()
    config.compare.enabled, config.train.max_epochs = False, 6
    read = aai_jax.load_corpus(tmp_path / "a.csv")
    made = ShapeCorpus.from_arrays(shapes.mm, vowels=shapes.vowels, tokens=labels["token"])
    assert len(read.train) + len(read.test) == 240
    assert (
        "1 of 241 shapes are left out" in aai_jax.check(tmp_path / "a.csv")[0].problems[0].message
    )
    for name, corpus in (("read", read), ("made", made)):
        run = aai_jax.train(config, tmp_path / name, data=corpus, report=False)
        assert run.scores["rmse_over_pca"] < 0.9
    assert (
        aai_jax.evaluate(tmp_path / "read")["test"]
        == aai_jax.evaluate(tmp_path / "read", read)["test"]
    )


def test_a_call_leaves_logging_and_jax_alone_and_prints_no_bar(folder, tmp_path):
    script = f"""
import logging, jax, aai_jax
from aai_jax import progress
from tests import small
def state():
    loggers = [logging.getLogger(name) for name in ("", "aai_jax")]
    return [(it.level, it.handlers[:], it.propagate) for it in loggers], dict(jax.config.values)
before = state()
progress._DELAY_SECONDS = 0
aai_jax.train(small.config(), {str(tmp_path)!r}, data={str(folder)!r}, report=False)
after = state()
assert after[0] == before[0] and before[1].items() <= after[1].items()
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    assert (result.returncode, result.stderr, result.stdout) == (0, b"", b"")


def test_finished_runs_are_compared_as_a_sweep_would(cli, run, folder, tmp_path, capsys):
    runs = [run]
    for seed, rate in ((1, 0.02), (0, 0.005), (1, 0.005)):
        config = small.config()
        config.seed, config.train.learning_rate = seed, rate
        runs.append(aai_jax.train(config, tmp_path / f"{seed} {rate}", data=folder, report=False))
    runs.append(aai_jax.train(small.ridge(), tmp_path / "ridge", data=folder, report=False))
    cli("table", *(each.path for each in runs), f"--out={tmp_path / 'table'}")
    r2 = [each.scores["test"]["r2"] for each in runs]
    interval = "{:+.4f}, {:+.4f}]".format(*stats.ttest_rel(r2[2:4], r2[:2]).confidence_interval())
    printed, latex = capsys.readouterr().out, (tmp_path / "table" / "table.tex").read_text()
    assert interval in printed and interval in latex
    assert "inverter, train.learning_rate=0.005" in printed and r"train.learning\_rate" in latex
    assert f"{r2[4] - r2[0]:+.4f}" in printed
    assert list(pd.read_csv(tmp_path / "table" / "results.csv")["test.r2"]) == pytest.approx(r2)
    with pytest.raises(InputError, match="not a run folder"):
        aai_jax.table(run, folder)
