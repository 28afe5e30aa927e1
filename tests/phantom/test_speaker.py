import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from scipy import linalg, ndimage, signal

from aai_jax import phantom
from aai_jax.data.phones import phone_class
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.phantom import scanner, voice

SECONDS = 40


@pytest.fixture(scope="module")
def speech():
    return phantom.recording(0, SECONDS)


def middles(speech, *labels):
    return np.array([(p.start + p.end) / 2 for p in speech.phones if p.label in labels])


def sounds(speech, *labels):
    centres = (middles(speech, *labels) * SAMPLE_RATE).astype(int)
    return speech.audio[centres[:, None] + np.arange(-300, 300)]


def formants(sound):
    """Linear prediction, as a phonetician would measure them."""
    sound = np.diff(signal.resample_poly(sound, 1, 2)) * np.hamming(len(sound) // 2 - 1)
    lags = np.correlate(sound, sound, "full")[len(sound) - 1 :]
    roots = np.roots([1, *-linalg.solve_toeplitz(lags[:12], lags[1:13])])
    roots = roots[(roots.imag > 0.01) & (np.abs(roots) > 0.88)]
    return np.sort(np.angle(roots))[:2] * SAMPLE_RATE / 2 / (2 * np.pi)


def test_sound_frames_and_labels_cover_the_same_time(speech):
    assert speech.frames.shape == (round(SECONDS * 1159 / 50), 68, 68)
    assert (speech.frames.dtype, speech.audio.dtype) == (np.uint8, np.float32)
    assert len(speech.audio) == SECONDS * SAMPLE_RATE
    assert 0.1 < np.abs(speech.audio).max() < 0.9
    assert [p.start for p in speech.phones] == [0, *(p.end for p in speech.phones[:-1])]
    assert speech.phones[-1].end == SECONDS
    classes = {phone_class(p.label) for p in speech.phones}
    assert classes == {"vowel", "stop", "fricative", "nasal", "approximant", "silence"}


def test_index_and_seed_decide_everything():
    first, again = phantom.recording(1, 2), phantom.recording(1, 2)
    np.testing.assert_array_equal(first.audio, again.audio)
    np.testing.assert_array_equal(first.frames, again.frames)
    assert phantom.recording(2, 2).phones != first.phones != phantom.recording(1, 2, 1).phones


@pytest.mark.parametrize(
    ("vowel", "expected"), [("iy", (270, 2290)), ("aa", (730, 1090)), ("uw", (300, 870))]
)
def test_formants_are_near_peterson_and_barneys_men(speech, vowel, expected):
    measured = np.median([formants(sound) for sound in sounds(speech, vowel)], axis=0)
    np.testing.assert_allclose(measured, expected, rtol=0.12, atol=45)


def test_a_uniform_tube_resonates_at_odd_quarter_wavelengths():
    hertz = np.arange(0.0, 4000, 5)
    response = np.abs(voice.tube_response(np.full((1, voice.SECTIONS), 3.0), hertz))[0]
    rigid = np.array([1, 3, 5, 7]) * voice.SOUND_CM_PER_S / (4 * voice.TRACT_CM)
    np.testing.assert_allclose(hertz[signal.find_peaks(response)[0]], rigid, atol=35)


def test_closures_are_quiet_and_sibilants_hiss(speech):
    def centroid(label):
        hertz, power = signal.periodogram(sounds(speech, label), SAMPLE_RATE)
        return np.average(hertz, weights=power.mean(axis=0))

    assert np.median(sounds(speech, "p", "t", "k").std(axis=1)) < sounds(speech, "aa").std() / 20
    assert centroid("s") > centroid("sh") + 1000 > 3000 > centroid("m")


def test_the_true_contour_lies_on_the_drawn_edge(speech):
    frames = (middles(speech, "aa", "ae", "ao") * speech.frame_rate).round().astype(int)
    x, y = phantom.contours(0, SECONDS)[frames, 14].T
    air, edge, tongue = (
        ndimage.map_coordinates(speech.frames.astype(float), [frames, y + down, x], order=1).mean()
        for down in (-2, 0, 2)
    )
    assert tongue > 8 * air
    assert edge == pytest.approx((air + tongue) / 2, rel=0.12)


def test_stops_touch_the_wall_at_their_own_place(speech):
    contours, wall = phantom.contours(0, SECONDS), phantom.wall()

    def gap(labels, part):
        shapes = contours[(middles(speech, *labels) * speech.frame_rate).round().astype(int)]
        gaps = np.linalg.norm(shapes[:, :, None] - wall[part], axis=-1)
        return np.median(gaps.min(axis=(1, 2)))

    ridge, velum = slice(0, 3), slice(10, 15)
    assert gap("td", ridge) < 0.4 < 1.5 < gap("kg", ridge)
    assert gap("kg", velum) < 0.4 < 1.5 < gap("td", velum)


def test_motion_outweighs_noise(speech):
    frames = speech.frames.astype(float)
    noise = np.median(np.diff(frames, axis=0).var(axis=0)) / 2
    assert frames.var(axis=0).mean() > 5 * noise


def test_coverage_matches_counting_points():
    star = np.array([(2.2, 1.1), (6.4, 4), (11.7, 0.6), (9, 6.3), (10.5, 9.2), (1.3, 8.4), (4, 5)])
    y, x = (np.mgrid[:400, :520] + 0.5) / 40 - 0.5
    inside = Polygon(star).contains_points(np.stack([x.ravel(), y.ravel()], axis=1))
    counted = inside.reshape(10, 40, 13, 40).mean(axis=(1, 3))
    covered = scanner.coverage(star[None], 10, 13)[0]
    np.testing.assert_allclose(covered, counted, atol=0.15)
    assert covered.sum() == pytest.approx(counted.sum(), rel=0.002)


def test_vowel_tokens_vary_but_keep_their_vowel():
    contours, vowels, tokens = phantom.vowel_contours()
    shapes, vowels, tokens = contours.reshape(240, -1), np.array(vowels), np.array(tokens)
    names = np.array(list("aeiou"))
    means = np.array([shapes[vowels == name].mean(axis=0) for name in names])
    distances = np.linalg.norm(shapes[:, None] - means, axis=-1)
    assert np.mean(names[distances.argmin(axis=1)] == vowels) > 0.95
    assert 0.3 < distances.min(axis=1).mean() / 48**0.5 * phantom.MM_PER_PIXEL < 3
    assert set(np.unique(tokens, return_counts=True)[1]) == {4}
    assert len(phantom.vowel_contours(7).contours) == 7


def test_a_very_short_recording_is_silence():
    assert [phone.label for phone in phantom.recording(0, 0.1).phones] == ["sil"]


@pytest.mark.parametrize("arguments", [(0, 0), (0, float("nan")), (0, 1e9), (-1, 1), (0, 1, -1)])
def test_impossible_requests_are_refused(arguments):
    with pytest.raises(InputError):
        phantom.recording(*arguments)
