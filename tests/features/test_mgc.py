import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import soxr

from aai_jax import features, phantom
from aai_jax.features.lsp import line_spectral_frequencies
from aai_jax.features.mgc import _analyse
from aai_jax.formats.audio import read_audio
from benchmarks.features import sptk_mgc_lsp

TIME = np.arange(10_000) / 20000


@pytest.fixture(scope="module")
def speech():
    voice = phantom.recording(0, 1.5).audio[10_000:]
    return voice + np.random.default_rng(0).normal(0, 3e-3, len(voice)).astype(np.float32)


def assert_matches(ours, theirs):
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours[:, 0], theirs[:, 0], rtol=1e-3)
    np.testing.assert_allclose(ours[:, 1:], theirs[:, 1:], atol=1e-3, rtol=0)


def test_matches_sptks_own_file(reference_data):
    audio = read_audio(reference_data / "rtmri/rainbow/rainbow.wav")
    theirs = np.fromfile(reference_data / "reference/rainbow.mgclsp", "<f4").reshape(-1, 25)
    assert_matches(features.mgc_lsp(audio, 20000), theirs)


@pytest.mark.parametrize("rate", [20000, 11025, 48000])
def test_matches_pysptk_plainly_and_under_jit(speech, rate):
    audio = soxr.resample(speech, 20000, rate)
    theirs = sptk_mgc_lsp(speech if rate == 20000 else soxr.resample(audio, rate, 20000))
    assert_matches(features.mgc_lsp(audio, rate), theirs)
    assert_matches(np.asarray(jax.jit(features.mgc_lsp, static_argnums=1)(audio, rate)), theirs)


def test_works_under_vmap_and_in_a_closure(speech):
    clips = speech.reshape(2, -1)
    batched = jax.vmap(lambda clip: features.mgc_lsp(clip, 8000))(clips)
    closed_over = jax.jit(lambda: features.mgc_lsp(clips[1], 8000))()
    assert_matches(np.asarray(batched[1]), np.asarray(closed_over))


@pytest.mark.parametrize(
    ("audio", "rate"),
    [
        (0 * TIME, 20000),
        (0 * TIME + 1, 20000),
        (np.eye(1, 10_000, 863)[0], 20000),
        (np.sign(np.sin(2 * np.pi * 625 * TIME + 0.1)), 20000),
        *((np.sin(2 * np.pi * hertz * TIME), 20000) for hertz in (20, 440, 5000, 9990)),
        *((np.random.default_rng(0).uniform(-1, 1, 8000), rate) for rate in (8000, 16000)),
    ],
)
def test_stays_finite_and_ordered(audio, rate):
    values = features.mgc_lsp(audio, rate)
    assert np.isfinite(values).all()
    assert (values[:, 0] > 0).all()
    assert (np.diff(values[:, 1:], prepend=0, append=np.pi) > 0).all()


def test_finds_roots_that_lie_close_together():
    roots = np.linspace(0.2, 3, 24)
    roots[10:13] = 1.5 + 1e-3 * np.arange(3)  # All within one step of SPTK's search.
    halves = [
        np.poly(np.r_[end, np.exp(1j * half), np.exp(-1j * half)]).real
        for end, half in ((-1, roots[::2]), (1, roots[1::2]))
    ]
    polynomial = jnp.asarray(np.mean(halves, axis=0)[1:-1, None])
    np.testing.assert_allclose(line_spectral_frequencies(polynomial)[:, 0], roots, atol=1e-4)


def test_new_lengths_do_not_compile(speech):
    features.mgc_lsp(speech, 20000)
    compiled = _analyse._cache_size()
    for samples, frames in ((0, 0), (1, 1), (863, 1), (864, 2), (863 * 129, 129)):
        assert features.mgc_lsp(np.resize(speech, samples), 20000).shape == (frames, 25)
    assert _analyse._cache_size() == compiled


def test_an_hour_neither_drifts_nor_fills_memory():
    rate, last = 1.0007, 3600
    audio = np.zeros(20000 * 3600, np.float32)
    audio[round(last * 20000 / rate)] = 1
    tracemalloc.start()
    gain = features.mgc_lsp(audio, 20000, rate)[:, 0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert gain[last] == pytest.approx(32768 / np.linalg.norm(np.blackman(1024)), rel=1e-3)
    assert peak < audio.nbytes / 5
