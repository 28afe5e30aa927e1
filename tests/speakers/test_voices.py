"""Changing the training voice, normalising a new one, and the warning about it."""

import os

import jax
import numpy as np
import pytest
from scipy import signal

import aai_jax
from aai_jax import features
from aai_jax.features import voices
from aai_jax.inversion import front_ends
from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.targets import Pixels
from aai_jax.inversion.variation import Variation, tuning_needs_copies
from aai_jax.jobs.inversion import extraction, feature_cache
from benchmarks.voices import r2
from tests import small


def vowel(formant=1000, seconds=1):
    """At 100 Hz with one resonance, from 0.3 to 0.7 of its length."""
    pulses = np.zeros(20_000 * seconds)
    pulses[6000 * seconds : 14_000 * seconds : 200] = 1
    return signal.lfilter(*signal.iirpeak(formant, 5, fs=20_000), pulses).astype("f")


@pytest.mark.parametrize(("formants", "pitch"), [(0.9, 90), (1.4, 200)])
def test_a_new_voice_has_its_formants_and_pitch_and_the_same_timing(formants, pitch):
    speech = voices.Speech.of(vowel(seconds=4))
    assert speech.pitch == pytest.approx(100, abs=2)
    audio = voices.speak(speech, voices.NewVoice(formants, pitch), np.random.default_rng(0))
    hertz, power = signal.welch(audio, 20_000, nperseg=128, nfft=2048)
    assert hertz[power.argmax()] == pytest.approx(1000 * formants, rel=0.05)
    track = features.f0(audio, 20_000, 100)  # SPTK's SWIPE.
    assert np.median(track[track > 0]) == pytest.approx(pitch, rel=0.1)
    loud = np.flatnonzero(abs(audio) > 0.2 * abs(audio).max())
    assert loud[[0, -1]] == pytest.approx([24_000, 55_800], abs=300)


@pytest.mark.parametrize("audio", [np.zeros(4000, "f"), np.ones(3, "f")])
def test_any_sound_can_be_changed(audio):
    (changed,) = extraction._in_other_voices(audio, 1)
    assert changed.shape == audio.shape
    assert np.isfinite(changed).all()


def test_a_varied_clip_keeps_its_sound_and_its_frames_together():
    times = np.arange(60, dtype="f")[:, None]
    spectra = times + np.repeat(np.arange(-2, 2) / 4, 3)  # Each of the four holds its own time.
    inputs = np.hstack([times, spectra]).astype("f")
    utterance = small.utterance(inputs, np.zeros((60, 1, 1), np.uint8))._replace(
        encoded={"times": times}, other_voices=(inputs + 100)[:, None].astype(np.float16)
    )
    clips = jax.device_put(make_examples([[utterance]], Pixels(np.zeros((1, 1))), 20, 1).arrays)
    found, encoded = Variation(4, 3)(clips, jax.numpy.ones(64, int), (2, 2), jax.random.PRNGKey(0))
    found, shown = np.asarray(found)[:, 2:-2], np.asarray(encoded["times"])[..., 0]
    is_own, speeds = found[:, 0, 0] < 100, np.diff(shown).mean(axis=1)
    np.testing.assert_allclose(found[..., 0] % 100, shown, atol=1e-3)
    np.testing.assert_allclose(found[is_own, :, 7], shown[is_own], atol=1e-3)
    np.testing.assert_allclose(
        found[is_own, :, 1], (shown - speeds[:, None] / 2)[is_own], atol=1e-3
    )
    assert 32 < is_own.sum() < 56
    assert 0.75 < speeds.min() < 0.9 < 1.1 < speeds.max() < 1.3


@pytest.fixture(scope="module")
def analyser():
    front_end = front_ends.LogMel(12)
    rows = [front_end(small.recording(index).audio, 25) for index in range(3)]
    return Analyser.fit(front_end, 25, rows, other_voices=rows)


def test_another_microphone_is_normalised_away_in_long_speech(analyser):
    audio = np.concatenate([small.recording(index).audio for index in range(3)])
    rows = [analyser.front_end(it, 25) for it in (audio, signal.lfilter([1, -0.5], 1, audio))]
    speech = analyser.front_end.is_speech(rows[0], 25)
    before, after = (
        np.abs(np.subtract(*map(scale, rows))[speech]).mean()
        for scale in (analyser.scaler.standardise, analyser.inputs)
    )
    assert after < before / 3


@pytest.mark.parametrize("audio", [small.recording(4).audio[:30_000], vowel(500, seconds=30)])
def test_a_word_or_a_held_vowel_is_left_as_it_is(analyser, audio):
    rows = analyser.front_end(audio, 25)[: 20 * 25]
    np.testing.assert_allclose(analyser.inputs(rows), analyser.scaler.standardise(rows), atol=1e-5)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    configs = (small.config(max_epochs=25, copies=copies) for copies in (0, 4))
    return [
        aai_jax.train(it, tmp_path_factory.mktemp("run"), data=small.corpus(), report=False).model
        for it in configs
    ]


def test_a_model_that_heard_changed_voices_follows_a_child_on_another_microphone(models):
    child = signal.lfilter([1, -0.9], 1, small.recording(4, 14, speaker="child").audio)
    without, with_them = (r2(model, [small.recording(4, 14)], [child]) for model in models)
    assert with_them > max(0.4, without + 0.05)


def test_the_warning_says_what_to_expect_and_what_to_do(models):
    without, with_them = models
    assert not with_them.analyse(small.recording(4).audio)[1]
    child = small.recording(4, speaker="child").audio
    (warning,) = with_them.analyse(child)[1]
    assert f"where its own speaker has {with_them.familiarity.own_r2:.2f}" in warning
    assert "init_from" in warning
    assert "A new run of inverter" in without.analyse(child)[1][0]


def test_features_come_from_the_cache_until_their_code_changes(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    lengths, log_mel = [], front_ends.LogMel.__call__
    sound = extraction.Sound(small.recording(0).audio, 150, 0.0, None, extraction.Copies(1, 25))

    def inputs(change=0):
        def counted(self, audio, *settings):
            lengths.append(len(audio))
            return log_mel(self, audio, *settings) + change

        lengths.clear()
        monkeypatch.setattr(front_ends.LogMel, "__call__", counted)
        extractor = extraction.Extractor(front_ends.LogMel(4), 25.0, changes_voices=True)
        (arrays,) = extractor.inputs(extractor.fit([sound], 0), [sound])
        return arrays, lengths.count(len(sound.audio))

    (first, computed), (second, computed_again) = inputs(), inputs()
    small.assert_same(first, second)
    assert (computed, computed_again, inputs(change=1)[1]) == (2, 0, 2)

    stale, *kept = tmp_path.rglob("*.npz")
    os.utime(stale, (0, 0))
    feature_cache.forget_unused()
    assert sorted(tmp_path.rglob("*.npz")) == sorted(kept)
    for file in kept:
        file.write_bytes(file.read_bytes()[:100])
    small.assert_same(inputs()[0], first)


def test_only_a_brief_tuning_of_a_model_of_any_voice_does_without_copies(models):
    without, with_them = (model.trunk.analyser for model in models)
    cases = (with_them, 60), (with_them, 600), (without, 60)
    assert [tuning_needs_copies(*case) for case in cases] == [False, True, True]
