"""A pause looks like a pause, and one slice does not decide when to stop."""

import dataclasses

import numpy as np
import pytest
import soxr

import aai_jax
from aai_jax import presets
from aai_jax.inversion import front_ends
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.level import LevelModel
from aai_jax.inversion.speech import speech_mask
from tests import small


def pause_of(recording):
    """The longest silence, without its labels, and where it lies."""
    silence = max(
        (it for it in recording.phones if it.label == "sil"), key=lambda it: it.end - it.start
    )
    span = slice(
        *(round(time * recording.frame_rate) for time in (silence.start + 0.1, silence.end - 0.1))
    )
    return dataclasses.replace(recording.cut(span.start, span.stop, "pause"), phones=()), span


def r2(model, predicted, recording):
    truth = scale_frames(recording.frames)
    errors = (
        np.mean((it - truth) ** 2) for it in (predicted[: len(truth)], model.constants.target.mean)
    )
    return 1 - next(errors) / next(errors)


@pytest.fixture(scope="module")
def levels():
    return LevelModel.fit([small.recording(index).audio for index in range(3)])


def test_a_pause_keeps_its_level_at_any_gain(levels):
    speech = small.recording(4)
    pause, _ = pause_of(speech)
    true = 10 * np.log10(pause.audio.var() / speech.audio[abs(speech.audio) > 0.01].var())
    for gain in (1, 0.05, 30):
        assert levels.level_db(gain * pause.audio) == pytest.approx(true, abs=5)
        assert levels.level_db(gain * speech.audio) == pytest.approx(0, abs=2)
    assert not speech_mask(pause, levels.level_db(pause.audio)).any()
    assert speech_mask(pause, 0.0).all()


def test_a_pause_among_the_training_files_is_not_learnt_as_speech(levels):
    pause, _ = pause_of(small.recording(4))
    sounds = [small.recording(index).audio for index in range(3)]
    small.assert_same(LevelModel.fit([*sounds, np.tile(pause.audio, 20)]), levels)


def test_a_sound_of_another_kind_keeps_its_own_level(levels):
    assert levels.level_db(np.sin(np.arange(20_000) * 1.5)) == 0
    assert levels.level_db(np.zeros(20_000)) == levels.level_db(np.zeros(0)) == 0


def test_a_pause_as_validation_does_not_stop_training(tmp_path):
    pause, _ = pause_of(small.recording(3))
    # No sound tells of these frames, so on them the first epoch is the best.
    mean = np.concatenate([each.frames for each in small.corpus().train]).mean(axis=0)
    misleading = dataclasses.replace(
        pause,
        frames=np.uint8(mean + 0 * pause.frames + np.arange(len(pause.frames))[:, None, None] % 2),
    )
    config = small.config(folds=3)
    config.data.repair = False
    run = aai_jax.train(config, tmp_path, data=small.corpus(valid=[misleading]), report=False)
    assert run.history[-1]["valid_loss"] > run.history[0]["valid_loss"]
    assert run.history[-1]["stopping_loss"] < run.history[0]["stopping_loss"]
    assert run.scores["test"]["r2"] > 0.3
    other, _ = pause_of(small.recording(4))
    assert r2(run.model, run.model.predict(other.audio, 20_000), other) > 0


def test_a_model_that_learnt_nothing_says_so_first(cli, tmp_path, capsys):
    data = "--config.data.path=phantom", "--config.data.phantom_seconds=5"
    untrained = "--config.train.max_epochs=0", "--config.model.width=4", "--config.model.depth=1"
    cli("--config=demo", *data, *untrained, f"--workdir={tmp_path}")
    lines = capsys.readouterr().err.splitlines()
    table = next(n for n, line in enumerate(lines) if line.startswith("Scores"))
    assert "does not beat the still mean frame" in lines[table - 2]
    assert "intervals were scaled on only 1.0 s" in lines[table - 1]
    first_paragraph = (
        (tmp_path / "report.html").read_text().partition("</h1>")[2].partition("</p>")[0]
    )
    assert "does not beat the still mean frame" in first_paragraph


@pytest.fixture(scope="module")
def syllables(reference_data):
    return aai_jax.load_corpus(reference_data / "rtmri" / "usc75")


@pytest.fixture(scope="module")
def ridge(syllables, tmp_path_factory):
    return aai_jax.train(
        presets.ridge(), tmp_path_factory.mktemp("r"), data=syllables, report=False
    )


def test_a_real_pause_alone_is_predicted_better_than_by_the_still_frame(syllables, ridge):
    whole = syllables.test[0]
    span = slice(round(3.0 * whole.frame_rate), round(3.7 * whole.frame_rate))
    pause, model = whole.cut(span.start, span.stop), ridge.model
    assert pause.audio.std() < 0.15 * whole.audio.std()
    assert r2(model, model.predict(pause.audio, 20_000), pause) > 0


@pytest.mark.slow
def test_the_ridge_survives_narrow_sound(syllables, ridge, tmp_path):
    def narrow(each):
        stored = np.round(soxr.resample(each.audio, 20_000, 11_025) * 32768) / 32768
        return aai_jax.Recording.from_arrays(
            each.name, stored, 11_025, each.frames, each.frame_rate
        )

    corpus = aai_jax.Corpus(*(list(map(narrow, split)) for split in syllables.splits.values()))
    run = aai_jax.train(presets.ridge(), tmp_path, data=corpus, report=False)
    assert run.scores["test"]["r2"] > ridge.scores["test"]["r2"] - 0.06


def test_an_encoder_is_not_believed_far_from_speech():
    front_end = object.__new__(front_ends.EncoderAndMel)  # Without loading an encoder.
    object.__setattr__(front_end, "bands", 2)
    mel = np.repeat([0.0, np.log(1e-3)], [100, 400])[:, None] * [
        1,
        1,
    ]  # 1 s of speech, 4 s of none.
    rows = np.hstack([np.full((500, 3), 7.0), mel])
    filled = front_end.fill_pauses(rows, 100, np.ones(5))
    np.testing.assert_array_equal(filled[:290], rows[:290])
    np.testing.assert_array_equal(filled[320:], np.hstack([np.ones((180, 3)), mel[320:]]))
