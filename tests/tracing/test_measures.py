from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from aai_jax import phantom
from aai_jax.data.tongue.grid import normal_grid
from aai_jax.errors import InputError
from aai_jax.formats.files import as_json
from aai_jax.jobs import articulation
from aai_jax.phantom.speaker import _frame_times, rehearse
from aai_jax.tongue.measures import MEASURES, PLACES, Landmarks, measure
from aai_jax.tongue.tracing import trace
from benchmarks import measures as reference

SECONDS, MM, WALL, POINTS = 12, phantom.MM_PER_PIXEL, phantom.wall(), phantom.landmarks()


def measured(frames, wall=WALL, mm=MM, landmarks=POINTS):
    return measure(frames, trace(frames, wall, mm).distances, wall, mm, landmarks)


def true_gestures(speaker=""):
    _, gestures, _ = rehearse(0, SECONDS, 0, phantom.person(speaker))
    return gestures.at(_frame_times(SECONDS))


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def assert_close(measures, expected, mm):
    assert list(measures) == list(expected)
    for name in expected:
        assert np.mean(np.abs(measures[name] - expected[name])) < mm, name


@pytest.fixture(scope="module")
def speech():
    return phantom.recording(0, SECONDS)


@pytest.fixture(scope="module")
def measures(speech):
    return measured(speech.frames)


@pytest.mark.parametrize("speaker", ["phantom", "child", "bass"])
def test_the_lips_and_the_velum_follow_their_gestures(speaker):
    frames = phantom.recording(0, SECONDS, speaker=speaker).frames
    measures, truth = (
        articulation.open_wall("phantom", 0.0, speaker).follow([frames]).measures,
        true_gestures(speaker),
    )
    assert tuple(measures) == MEASURES
    assert correlation(measures["lip_aperture"], truth.lips) > 0.97
    assert measures["lip_aperture"][truth.lips < 0.1].max() < 0.5
    assert measures["lip_aperture"][truth.lips > 2].min() > 1.5
    assert correlation(measures["velum_opening"], truth.velum) > 0.9
    assert np.median(measures["velum_opening"][truth.velum == 0]) < 1


@pytest.mark.parametrize("half", [0, 3, 8, 19])
def test_a_slit_between_two_blocks_has_its_width(half):
    """Drawn ten times finer, between two rows of pixels, where a narrow slit shows least."""
    fine = np.ones((680, 680))
    fine[295 - half : 295 + half] = 0
    frame = ndimage.gaussian_filter(fine, 3).reshape(68, 10, 68, 10).mean(axis=(1, 3))
    aperture = measure(frame[None], np.ones((1, 13)), WALL, MM, POINTS)["lip_aperture"]
    assert aperture == pytest.approx(2 * half * MM / 10, abs=1.3)


def test_the_places_follow_the_true_surface(measures):
    true = normal_grid(WALL).measure(phantom.contours(0, SECONDS)) * MM
    raised = true_gestures().velum == 0
    for place, lines in PLACES.items():
        errors = measures[place] - np.fmin.reduce(true[:, lines], axis=1)
        assert np.nanmedian(np.abs(errors[raised])) < 1, place
        assert measures[place].min() >= 0


@pytest.mark.parametrize(
    ("phones", "closed", "open_"), [("t d n", "alveolar", "velar"), ("k g", "velar", "alveolar")]
)
def test_a_stop_closes_at_its_own_place(speech, measures, phones, closed, open_):
    stops = [phone for phone in speech.phones if phone.label in phones.split()]
    middles = [round((phone.start + phone.end) / 2 * speech.frame_rate) for phone in stops]
    assert np.median(measures[closed][middles]) < 0.5
    assert np.median(measures[open_][middles]) > 2


def test_a_tilted_head_that_faces_right_at_another_resolution(speech, measures):
    turn = np.radians(35)
    matrix = 1.5 * np.array([[-np.cos(turn), np.sin(turn)], [np.sin(turn), np.cos(turn)]])

    def moved(points):
        return (points - 34) @ matrix.T + 70

    sources = (np.moveaxis(np.indices((140, 140))[::-1], 0, -1) - 70) @ np.linalg.inv(matrix).T + 34
    frames = [
        ndimage.map_coordinates(f, sources.T[::-1].swapaxes(1, 2), float)
        for f in speech.frames[:80]
    ]
    other = measured(np.array(frames), moved(WALL), MM / 1.5, Landmarks(*map(moved, POINTS)))
    assert_close(other, {name: track[:80] for name, track in measures.items()}, 0.5)


@pytest.mark.parametrize("slip", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_a_point_may_be_a_pixel_off(speech, measures, slip):
    other = measured(speech.frames, landmarks=Landmarks(*np.add(POINTS, slip)))
    assert np.mean(np.abs(other["lip_aperture"] - measures["lip_aperture"])) < 0.2
    assert correlation(other["velum_opening"], true_gestures().velum) > 0.85


def test_blurred_floats_like_a_prediction(speech):
    blurred = measured(ndimage.gaussian_filter(speech.frames / np.float32(255), (0.5, 0.6, 0.6)))
    assert correlation(blurred["lip_aperture"], true_gestures().lips) > 0.95
    assert correlation(blurred["velum_opening"], true_gestures().velum) > 0.85


@pytest.mark.parametrize("part", [slice(100, 101), slice(60, 130)])
def test_the_other_frames_hardly_matter(speech, measures, part):
    alone = measured(speech.frames[part])
    assert_close(alone, {name: track[part] for name, track in measures.items()}, 0.5)


def test_a_black_frame_has_no_measures(speech):
    frames = speech.frames[:9].copy()
    frames[4] = 0
    for track in measured(frames).values():
        assert np.flatnonzero(np.isnan(track)).tolist() == [4]
    assert all(track.shape == (0,) for track in measured(frames[:0]).values())


def test_each_point_adds_only_its_own_measure(speech, measures):
    for landmarks, names in [
        (Landmarks(), []),
        (Landmarks(lips=POINTS.lips), ["lip_aperture"]),
        (Landmarks(velum=POINTS.velum), ["velum_opening"]),
    ]:
        expected = {name: measures[name] for name in [*names, *PLACES]}
        assert_close(measured(speech.frames, landmarks=landmarks), expected, 1e-9)


@pytest.mark.parametrize(
    ("landmarks", "message"),
    [
        (Landmarks(lips=np.array([-3.0, 29])), "lips point -3,29 is outside the 68x68"),
        (Landmarks(lips=POINTS.velum), "lips point .* 79 mm from the wall's start"),
        (Landmarks(velum=POINTS.lips), "velum point .* mm from the wall's rear"),
    ],
)
def test_a_misplaced_point_is_refused(speech, landmarks, message):
    with pytest.raises(InputError, match=message):
        measured(speech.frames[:2], landmarks=landmarks)


def test_a_run_keeps_its_landmarks_and_an_older_run_has_none(speech, tmp_path):
    stored = as_json(articulation.to_facts(articulation.open_wall("phantom", 0.0), [speech]))
    run = SimpleNamespace(facts={"shapes": stored}, path=tmp_path)
    mean_frame = speech.frames.mean(axis=0)
    np.testing.assert_array_equal(articulation.for_run(run, mean_frame).landmarks, POINTS)
    del stored["landmarks"]
    assert articulation.for_run(run, mean_frame).landmarks == (None, None)


@pytest.mark.parametrize("speaker", reference.VOICES)
def test_simulated_voices_match_their_true_tracks(reference_data, speaker):
    table = reference.voice_frames(reference_data, speaker)
    assert reference.lip_error(table) < 0.8
    assert table["velum_opening"].corr(table["true_velum_opening"]) > 0.9
    assert reference.closures(table, "lip_aperture").mean() > 0.95
    assert reference.closures(table, "alveolar").mean() > 0.75
    assert reference.closures(table, "velar").mean() > 0.75


@pytest.fixture(scope="module")
def mask_correlations(reference_data):
    tables = {name: reference.masked_frames(reference_data, name) for name in reference.LIPS}
    return {name: reference.mask_correlation(table) for name, table in tables.items()}


def test_real_lips_move_with_their_masks(mask_correlations):
    for name, least in {"F1": 0.72, "F3": 0.82, "M2": 0.45}.items():
        assert mask_correlations[name] > least


@pytest.mark.xfail(strict=True, reason="0.69: M2's masks flicker about as much as the lips move")
def test_real_lips_reach_the_target_on_average(mask_correlations):
    assert np.mean(list(mask_correlations.values())) >= 0.72
