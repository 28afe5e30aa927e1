"""The same speech gives the same prediction, however it was saved."""

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import resample_poly

import aai_jax
from aai_jax.formats.audio import read_audio
from tests.compiling import optimised
from tests.media import save_sound

FORMATS = [
    ("a.wav", 22_050, "pcm_s16le", (1,), 0.02),
    ("a.wav", 48_000, "pcm_s24le", (1, 1), 0.02),
    ("a.wav", 96_000, "pcm_f32le", (0, 1), 0.02),
    ("a.flac", 44_100, "flac", (1, 0), 0.02),
    ("a.wav", 16_000, "pcm_s16le", (1,), 0.05),
    ("a.mp3", 44_100, "mp3", (1,), 0.1),
    ("a.m4a", 44_100, "aac", (1,), 0.1),
]


@pytest.fixture(scope="module")
@optimised()
def models(cli, corpus, trained, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("cnn")
    data = f"--config.data.path={corpus}"
    cli(
        "--config=cnn_m1",
        data,
        "--config.train.max_epochs=25",
        "--skip_report",
        f"--workdir={workdir}",
    )
    return {"paper": aai_jax.load(workdir), "inverter": aai_jax.load(trained)}


def difference(found, expected):
    """As a share of the predicted motion's variance."""
    return np.mean((found[: len(expected)] - expected) ** 2) / expected.var(axis=0).mean()


@pytest.mark.parametrize("name", ["paper", "inverter"])
@pytest.mark.parametrize(("file", "rate", "codec", "gains", "limit"), FORMATS)
def test_formats(models, speech, tmp_path, name, file, rate, codec, gains, limit):
    audio = read_audio(speech)
    saved = read_audio(save_sound(tmp_path / file, audio, rate, codec, gains))
    predict = models[name].predict
    assert difference(predict(saved, 20_000), predict(audio, 20_000)) < limit


@pytest.mark.parametrize("name", ["paper", "inverter"])
def test_another_resampler_and_leading_silence(models, speech, name):
    audio, predict = read_audio(speech), models[name].predict
    expected = predict(audio, 20_000)
    assert difference(predict(resample_poly(audio, 12, 5), 48_000), expected) < 0.02
    fifty_frames = np.zeros(round(50 / 23.18 * 20_000), np.float32)
    late = predict(np.concatenate([fifty_frames, audio]), 20_000)
    assert np.isfinite(late).all()
    assert difference(late[60:], expected[10:]) < 0.02


def test_the_inverter_does_not_mind_26_db_less(models, speech, tmp_path):
    audio, predict = read_audio(speech), models["inverter"].predict
    quiet = read_audio(save_sound(tmp_path / "a.wav", audio / 20))
    assert difference(predict(quiet, 20_000), predict(audio, 20_000)) < 0.02


def test_commands_find_the_speech_and_obey_the_channel(cli, trained, speech, tmp_path):
    audio, flags = read_audio(speech), (f"--workdir={trained}", "--overwrite")
    noise = np.random.default_rng(0).normal(0, 0.3, len(audio))
    wavfile.write(tmp_path / "a.wav", 20_000, np.float32([noise, audio]).T)

    def predicted(*words):
        cli("predict", *words, *flags, f"--out={tmp_path / 'a.npy'}")
        return np.load(tmp_path / "a.npy")

    expected = predicted(speech)
    np.testing.assert_array_equal(predicted(tmp_path / "a.wav"), expected)
    assert difference(predicted(tmp_path / "a.wav", "--channel=1"), expected) > 0.5
    for words in (["evaluate", *flags, speech.parent], ["features", speech]):
        with pytest.raises(SystemExit, match="has no channel 2"):
            cli(*words, "--channel=2", f"--out={tmp_path / 'out'}")
