import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soxr

from aai_jax import features, phantom
from aai_jax.errors import InputError

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def speech():
    return phantom.recording(0, 4).audio


def test_a_tone_lands_in_its_band():
    mels = np.linspace(*2595 * np.log10(1 + np.array([50, 7500]) / 700), 42)[1:-1]
    for band in (3, 20, 39):
        hertz = 700 * (10 ** (mels[band] / 2595) - 1)
        tone = np.sin(2 * np.pi * hertz * np.arange(20000) / 20000)
        assert features.log_mel(tone, 20000, bands=40)[50].argmax() == band


def test_white_noise_is_flat_at_the_speech_level():
    noise = np.random.default_rng(0).normal(0, 0.01, 400_000)
    np.testing.assert_allclose(np.exp(features.log_mel(noise, 20000)).mean(axis=0), 1, atol=0.15)


def test_level_silence_and_offset_change_nothing(speech):
    plain = features.log_mel(speech, 20000)
    np.testing.assert_allclose(features.log_mel(speech / 20, 20000), plain, atol=1e-3)
    padded = features.log_mel(np.pad(speech, 200_000), 20000)
    np.testing.assert_allclose(padded[1000:-1000], plain, atol=0.01)
    np.testing.assert_allclose(padded[:990], np.log(1e-4), rtol=1e-6)
    np.testing.assert_allclose(features.log_mel(speech + 0.05, 20000)[2:-2], plain[2:-2], atol=0.05)


def test_storage_hardly_matters(speech):
    plain = features.log_mel(speech, 20000)
    narrow = features.log_mel(soxr.resample(speech, 20000, 16000), 16000)
    np.testing.assert_allclose(narrow, plain, atol=0.1)
    quiet = features.log_mel(np.round(speech / 20 * 32768) / 32768, 20000)
    assert np.abs(quiet - plain).mean() < 0.03 * plain.std()


def test_log_mel_is_centred_on_the_clock():
    rate = 65040 / 781
    audio = np.zeros(2_000_000)
    audio[round(8000 * 20000 / rate)] = 1
    energy = features.log_mel(audio, 20000, rate)[:, 30]
    assert energy.argmax() == 8000
    assert energy[7999] == pytest.approx(energy[8001], abs=0.1)


@pytest.mark.parametrize("frame_rate", [features.PAPER_FRAME_RATE, 83.3])
def test_f0_follows_a_known_glide(frame_rate):
    hertz = 130 + 30 * np.sin(2 * np.pi * np.arange(22 * 16000) / 16000 / 3)
    audio = 0.3 * scipy.signal.sawtooth(2 * np.pi * np.cumsum(hertz) / 16000)
    audio[:16000] = 0
    track = features.f0(audio, 16000, frame_rate)
    times = np.arange(len(track)) / frame_rate
    voiced = (times > 1.1) & (times < 21.9)
    assert not track[times < 0.9].any()
    np.testing.assert_allclose(track[voiced], hertz[(times[voiced] * 16000).astype(int)], rtol=0.02)


@pytest.mark.parametrize("front_end", [features.mgc_lsp, features.log_mel, features.f0])
def test_front_ends_agree_on_lengths_and_refusals(front_end):
    for samples, frames in ((0, 0), (1, 1), (441, 1), (442, 2)):
        values = front_end(np.zeros(samples), 44100, 100)
        assert len(values) == frames
        assert np.isfinite(values).all()
    for arguments, message in (
        ((np.zeros((100, 2)), 16000), "mono"),
        ((16000, np.zeros(100)), "and then its sample rate"),
        ((np.zeros(100, np.int16), 16000), "floats"),
        ((np.array([0, np.nan]), 16000), "NaN"),
        ((np.zeros(100), 16), "sample rate"),
        ((np.zeros(100), 16000, 0), "frame rate"),
    ):
        with pytest.raises(InputError, match=message):
            front_end(*arguments)


def test_imports_are_light_and_need_no_setuptools():
    script = """
import sys
from aai_jax import features
assert not {"pysptk", "av", "tensorflow_datasets", "flax"} & set(sys.modules)
assert features.pitch.import_pysptk().swipe
assert "pkg_resources" not in sys.modules
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True, cwd=ROOT)
