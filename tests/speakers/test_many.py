"""One network for several speakers, each with their own images and their own scores."""

import dataclasses
import re

import numpy as np
import pytest

import aai_jax
from aai_jax import Corpus, phantom, presets
from aai_jax.errors import InputError
from aai_jax.features.clock import retime
from aai_jax.formats.audio import write_wav
from aai_jax.inversion.images import scale_frames
from aai_jax.jobs import articulation
from aai_jax.presets.settings import with_settings
from tests import small
from tests.speakers.people import corpus_of, recording

NAMES = ("phantom", "woman")


@pytest.mark.parametrize("name", NAMES)
def test_each_speaker_is_drawn_and_scored_as_themselves(shared_run, name):
    test, model = recording(name, 4), aai_jax.load(shared_run)
    real = scale_frames(test.frames)
    predicted = model.predict(test.audio, 20_000, speaker=name.upper())[: len(real)]
    still = np.concatenate([scale_frames(it.frames) for it in corpus_of(name).train]).mean(axis=0)
    r2 = 1 - np.sum((predicted - real) ** 2) / np.sum((still - real) ** 2)
    assert shared_run.scores["speakers"][name]["test"]["r2"] == pytest.approx(r2, abs=0.01)
    assert r2 > 0.3
    assert model.speakers[name].frame_rate == test.frame_rate


def test_the_test_score_is_the_mean_over_speakers(shared_run):
    each = [shared_run.scores["speakers"][name]["test"]["r2"] for name in NAMES]
    assert shared_run.scores["test"]["r2"] == pytest.approx(np.mean(each))


@pytest.mark.parametrize(("rate", "new_rate"), [(23.18, 83.3), (83.3, 23.18)])
def test_another_clock_keeps_the_times(rate, new_rate):
    def wave(rate):
        return np.sin(2 * np.pi * np.arange(round(4 * rate)) / rate)

    found = retime(wave(rate), rate, new_rate, len(wave(new_rate)))
    np.testing.assert_allclose(found[4:-4], wave(new_rate)[4:-4], atol=0.015)


def test_predict_asks_whose_vocal_tract(shared_run, cli, tmp_path):
    write_wav(tmp_path / "a.wav", recording("phantom", 4).audio[:20_000])
    words = "predict", f"--workdir={shared_run.path}", tmp_path / "a.wav", f"--out={tmp_path}/a.npy"
    with pytest.raises(SystemExit, match=r"several speakers \(phantom, woman\); choose one"):
        cli(*words)
    with pytest.raises(SystemExit, match="does not know the speaker bass; it knows phantom, woman"):
        cli(*words, "--speaker=bass")
    cli(*words, "--speaker=woman")
    assert np.load(tmp_path / "a.npy").shape == (47, 32, 32)


def test_an_export_keeps_only_the_speakers_asked_for(shared_run, tmp_path):
    aai_jax.export(shared_run, tmp_path / "hers", speaker="woman")
    audio, model = recording("phantom", 4).audio, aai_jax.load(tmp_path / "hers")
    expected = shared_run.model.predict(audio, 20_000, speaker="woman")
    np.testing.assert_array_equal(model.predict(audio, 20_000), expected)
    files = small.contents(tmp_path / "hers")
    stored, other = b"".join(files.values()), shared_run.model.speakers["phantom"]
    assert model.constants.target.mean.tobytes() in stored
    for secret in (other.constants.target.mean, other.constants.voice.mean, other.layer["kernel"]):
        assert np.asarray(secret).tobytes() not in stored
    assert [it.name for it in (tmp_path / "hers" / "speakers").iterdir()] == ["woman"]
    assert aai_jax.evaluate(tmp_path / "hers", corpus_of(*NAMES))["test"] == pytest.approx(
        shared_run.scores["speakers"]["woman"]["test"]
    )
    with pytest.raises(InputError, match="does not know the speaker bass"):
        aai_jax.export(shared_run, tmp_path / "his", speaker=["woman", "bass"])


def test_evaluate_gives_a_page_for_all_and_one_for_each(shared_run, tmp_path):
    scores = aai_jax.evaluate(shared_run, corpus_of(*NAMES), out=tmp_path)
    assert scores == shared_run.scores
    links = re.findall(r'href="(speakers/[^"]+)"', (tmp_path / "report.html").read_text())
    assert [(tmp_path / link).parent.name for link in links] == list(NAMES)
    assert all((tmp_path / link).exists() for link in links)
    assert "woman/s4," in (tmp_path / "scores.csv").read_text()


def test_another_head_under_a_known_name_is_refused(shared_run):
    stranger = dataclasses.replace(small.stranger(4), speaker="phantom")
    with pytest.raises(InputError, match="speaker phantom: other4 shows another speaker"):
        aai_jax.evaluate(shared_run, [stranger])


def test_it_resumes_and_owes_nothing_to_the_test_split(shared_run, tmp_path):
    other = corpus_of(*NAMES, test=(5,))
    aai_jax.train(small.config(max_epochs=3), tmp_path, data=other, report=False)
    run = aai_jax.train(small.config(max_epochs=8), tmp_path, data=other, report=False)
    for name in NAMES:
        ours, theirs = (each.model.speakers[name] for each in (run, shared_run))
        small.assert_same((ours.params, ours.layer), (theirs.params, theirs.layer))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (presets.paper("lstm"), "add --config.components=96"),
        (presets.ridge(), "train it on one at a time"),
        (with_settings(small.config(), {"loss.ssim": 0.1}), "only be learnt by the squared error"),
        (with_settings(small.config(), {"shapes.wall": __file__}), "must be a folder"),
    ],
)
def test_what_cannot_be_shared_is_refused(config, message, tmp_path):
    with pytest.raises(InputError, match=message):
        aai_jax.train(config, tmp_path, data=corpus_of(*NAMES))


def test_a_fault_names_its_speaker(tmp_path):
    def muted(each):
        is_hers = each.speaker == "woman"
        return dataclasses.replace(each, audio=0 * each.audio, phones=()) if is_hers else each

    corpus = Corpus(*(list(map(muted, split)) for split in corpus_of(*NAMES).splits.values()))
    with pytest.raises(InputError, match=r"speaker woman: .* silent"):
        aai_jax.train(small.config(), tmp_path, data=corpus)


def test_each_speaker_has_their_own_wall_and_pixel_size(tmp_path):
    for name, file in (("f1", "F1_wall.csv"), ("bass", "bass.csv")):
        np.savetxt(tmp_path / file, phantom.wall("bass" if name == "bass" else ""), delimiter=",")
    walls = articulation.open_walls(str(tmp_path), "F1=2.9, bass=2.4", ["bass", "f1", "m1"])
    assert {name: it.mm_per_pixel for name, it in walls.items()} == {"bass": 2.4, "f1": 2.9}
    np.testing.assert_allclose(walls["bass"].wall, phantom.wall("bass"))
    with pytest.raises(InputError, match="speaker f1: a wall needs mm_per_pixel"):
        articulation.open_walls(str(tmp_path), "bass=2.4", ["bass", "f1"])
