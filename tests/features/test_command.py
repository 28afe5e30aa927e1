import numpy as np
import pytest

from aai_jax import features, phantom
from aai_jax.formats.audio import read_audio, write_wav


@pytest.fixture
def wav(tmp_path):
    write_wav(tmp_path / "take.1.wav", phantom.recording(0, 1.5).audio)
    return tmp_path / "take.1.wav"


def test_writes_what_the_functions_give(cli, wav, tmp_path):
    audio = read_audio(wav)
    cli("features", wav, "--out", tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), features.mgc_lsp(audio, 20000))
    cli(
        "features",
        wav,
        "--out",
        tmp_path / "a.npy",
        "--kind=log_mel",
        "--frame_rate=100",
        "--overwrite",
    )
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), features.log_mel(audio, 20000))


def test_writes_sptks_raw_files(cli, wav, tmp_path):
    cli("features", wav, "--out", tmp_path / "sptk")
    spectra = np.fromfile(tmp_path / "sptk/take.1.mgclsp", "<f4").reshape(-1, 25)
    np.testing.assert_array_equal(spectra, features.mgc_lsp(read_audio(wav), 20000))
    cli("features", wav, "--out", tmp_path / "a.lf0")
    hertz = features.f0(read_audio(wav), 20000)
    assert hertz.any() and not hertz.all()
    for name in ("a.lf0", "sptk/take.1.lf0"):
        logs = np.fromfile(tmp_path / name, "<f4")
        np.testing.assert_allclose(np.exp(logs[hertz > 0]), hertz[hertz > 0], rtol=1e-5)
        assert (logs[hertz == 0] == -1e10).all()


def test_refuses_what_would_lose_data(cli, wav, tmp_path):
    before = wav.read_bytes()
    for words, message in (
        ([wav, "--out", wav], "must be a .npy"),
        ([wav, wav, "--out", tmp_path / "a.npy"], "give a folder"),
        ([wav, wav, "--out", tmp_path], "two inputs are named take.1"),
        ([wav, "--out", tmp_path / "a.lf0", "--kind=log_mel"], "cannot hold"),
        ([tmp_path / "missing.wav", "--out", tmp_path / "a.npy"], "missing.wav"),
    ):
        with pytest.raises(SystemExit, match=message):
            cli("features", *words)
    assert list(tmp_path.iterdir()) == [wav]
    assert wav.read_bytes() == before
