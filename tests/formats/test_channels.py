"""Finding the speech among a recording's channels."""

import logging

import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile

import aai_jax
from aai_jax import phantom
from aai_jax.errors import InputError
from aai_jax.formats.audio import read_audio
from tests.media import ramp, save_video


@pytest.fixture(scope="module", params=["phantom", "rainbow"])
def speech(request):
    if request.param == "phantom":
        return phantom.recording(0, 4).audio.astype(np.float32)
    return read_audio(request.getfixturevalue("reference_data") / "rtmri/rainbow/rainbow.wav")


def others(speech):
    time, noise = np.arange(len(speech)), np.random.default_rng(0).normal(size=len(speech))
    voiced = np.convolve(np.abs(speech), np.hanning(800), "same")
    pitch = np.cumsum(120 + 30 * np.sin(time / 3000)) / 20_000
    return {
        "scanner": signal.lfilter([1], [1, -1.8, 0.9], time % 120 == 0) + 0.05 * noise,
        "egg": signal.sawtooth(2 * np.pi * pitch) * voiced / voiced.max() + 1e-3 * noise,
        "throat": signal.sosfilt(signal.butter(4, 400, fs=20_000, output="sos"), speech),
        "sync": 1.0 * (time % 863 < 40),
        "dc": np.ones(len(speech)),
    }


def save(path, *channels):
    wavfile.write(path, 20_000, np.stack(channels, axis=1).astype(np.float32))
    return path


def test_the_speech_is_found_beside_anything_louder(tmp_path, speech):
    quiet = 0.05 * speech
    loud = [0.9 * it / np.abs(it).max() for it in others(speech).values()]
    for channels in (*([it, quiet] for it in loud), [quiet, *loud]):
        np.testing.assert_array_equal(read_audio(save(tmp_path / "a.wav", *channels)), quiet)


def test_of_two_microphones_the_cleaner_is_taken_and_else_the_louder(tmp_path, speech):
    noisy = speech + np.random.default_rng(0).normal(0, speech.std(), len(speech))
    for other in (2 * noisy, 0.3 * np.roll(speech, 40)):
        np.testing.assert_array_equal(read_audio(save(tmp_path / "a.wav", other, speech)), speech)


def test_two_talkers_are_a_question_that_a_setting_answers(tmp_path, speech):
    path = save(tmp_path / "a.wav", speech, np.roll(speech, 30_000))
    with pytest.raises(InputError, match=r"channels 1 and 2 .*--channel or data\.channel"):
        read_audio(path)
    np.testing.assert_array_equal(read_audio(path, 2), np.roll(speech, 30_000))
    with pytest.raises(InputError, match="no channel 3"):
        read_audio(path, 3)


def test_a_corpus_logs_its_choice_once_and_again_when_it_is_reused(tmp_path, caplog):
    speech = phantom.recording(0, 4).audio
    for name in "abc":
        save_video(tmp_path / f"{name}.mkv", ramp(100), "ffv1", "gray")
        save(tmp_path / f"{name}.wav", others(speech)["sync"], 0.1 * speech)
    with caplog.at_level(logging.INFO, "aai_jax"):
        chosen, _ = (aai_jax.load_corpus(tmp_path) for _ in range(2))
    assert caplog.text.count("a.wav and 2 more: channel 2 is taken as the speech, not 1") == 2
    assert chosen.train[0].audio.max() < 0.2
    assert aai_jax.load_corpus(tmp_path, channel=1).train[0].audio.max() == 1


def test_speech_is_found_under_scanner_noise_that_is_louder_than_it(tmp_path, speech):
    noise = others(speech)["scanner"] / others(speech)["scanner"].std()
    microphone = np.float32(speech + 2 * speech.std() * noise)
    np.testing.assert_array_equal(
        read_audio(save(tmp_path / "a.wav", noise, microphone)), microphone
    )
