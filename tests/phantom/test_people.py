import itertools

import numpy as np
import pytest
from scipy import signal

from aai_jax import phantom
from aai_jax.data.tongue.grid import normal_grid
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.inversion.audit import shows_head
from aai_jax.tongue.tracing import trace

SECONDS = 3
NAMES = (*phantom.SPEAKERS, "phantom9")


@pytest.fixture(scope="module")
def speech():
    return {name: phantom.recording(0, SECONDS, speaker=name) for name in NAMES}


def test_everyone_says_the_same_at_the_same_time(speech):
    assert len({(it.phones, it.frames.shape, len(it.audio)) for it in speech.values()}) == 1
    assert [each.speaker for each in speech.values()] == list(NAMES)
    np.testing.assert_array_equal(speech["phantom"].frames, phantom.recording(0, SECONDS).frames)


def test_the_audit_sees_different_heads(speech):
    for a, b in itertools.combinations(speech.values(), 2):
        assert not shows_head(a, b.frames.mean(axis=0))


@pytest.mark.parametrize("name", NAMES[1:])
def test_tracing_from_their_own_wall_finds_the_true_tongue(speech, name):
    wall, contours = phantom.wall(name), phantom.contours(0, SECONDS, speaker=name)
    found = trace(speech[name].frames, wall, phantom.MM_PER_PIXEL).distances
    errors = np.abs(found - normal_grid(wall).measure(contours) * phantom.MM_PER_PIXEL)
    assert np.isnan(errors).mean() < 0.01 and np.nanmean(errors) < 0.7


@pytest.mark.parametrize(("name", "pitch", "formants"), [("woman", 1.8, 1.17), ("bass", 0.78, 0.9)])
def test_voices_differ_in_pitch_and_formants(speech, name, pitch, formants):
    def stretch(length, band):
        """The factor by which this voice's spectrogram is the first one's, stretched."""
        options = {"nperseg": length, "nfft": 2048, "window": "hann"}
        (hertz, _, first), (_, _, own) = (
            signal.spectrogram(speech[who].audio, SAMPLE_RATE, **options)
            for who in ("phantom", name)
        )
        first, own = (np.gradient(np.log(it + 1e-10), axis=0) for it in (first, own))
        bins, factors = np.flatnonzero((hertz > band[0]) & (hertz < band[1])), np.r_[0.6:2.2:0.01]
        matches = [np.sum(first[bins] * own[np.rint(bins * it).astype(int)]) for it in factors]
        return factors[np.argmax(matches)]

    assert stretch(1024, (80, 500)) == pytest.approx(pitch, rel=0.03)
    assert stretch(80, (1000, 3500)) == pytest.approx(formants, rel=0.04)


@pytest.mark.parametrize("speaker", ["nobody", "phantom1", -1])
def test_an_unknown_speaker_is_refused(speaker):
    with pytest.raises(InputError, match="woman, child, bass"):
        phantom.wall(speaker)
