import numpy as np
import pytest
from scipy import ndimage

from aai_jax import phantom
from aai_jax.data.tongue.grid import normal_grid
from aai_jax.errors import InputError
from aai_jax.tongue.tracing import trace

SECONDS, MM, WALL = 25, phantom.MM_PER_PIXEL, phantom.wall()


@pytest.fixture(scope="module")
def speech():
    return phantom.recording(0, SECONDS)


@pytest.fixture(scope="module")
def truth():
    return normal_grid(WALL).measure(phantom.contours(0, SECONDS)) * MM


@pytest.fixture(scope="module")
def traced(speech):
    return trace(speech.frames, WALL, MM)


def test_it_finds_the_true_surface_within_a_fraction_of_a_pixel(traced, truth):
    errors = np.abs(traced.distances - truth)
    assert np.nanmedian(errors) < MM / 5
    assert np.nanquantile(errors, 0.99) < MM * 0.6
    np.testing.assert_allclose(normal_grid(WALL).distances(traced.points) * MM, traced.distances)


@pytest.mark.parametrize("radius", [9.0, 9.25, 9.5, 9.75, 12.1])
def test_the_half_way_level_finds_a_disc_to_a_tenth_of_a_pixel(radius):
    y, x = np.mgrid[:68, :68]
    disc = np.clip(radius + 0.5 - np.hypot(x - 33, y - 37), 0, 1)
    points = trace(disc[None], WALL, MM, edge_level=0.5).points[0]
    np.testing.assert_allclose(np.linalg.norm(points - (33, 37), axis=1), radius, atol=0.1)


def test_contact_with_the_palate_is_no_distance(traced, truth):
    touching = truth < 0.1
    assert touching.sum() > 50
    assert traced.distances[touching].mean() < 0.3
    assert traced.distances.min() == 0


def test_a_lowered_velum_is_not_the_tongue(speech, traced, truth):
    nasals = [p for p in speech.phones if p.label in ("m", "n", "sil")]
    frames = [int((p.start + p.end) / 2 * speech.frame_rate) for p in nasals]
    assert np.quantile(np.abs(traced.distances - truth)[frames, 7:10], 0.95) < MM / 2


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, rng: x * np.exp(-np.arange(68) / 16),
        lambda x, rng: x * rng.uniform(0.5, 2, (len(x), 1, 1)),
        lambda x, rng: np.hypot(x + rng.normal(0, 20, x.shape), rng.normal(0, 20, x.shape)),
        lambda x, rng: ndimage.gaussian_filter(x / 255, (0.7, 0.8, 0.8)),
        lambda x, rng: x + 60.0,
    ],
    ids=["shading", "flicker", "noise", "blurry prediction", "grey background"],
)
def test_poor_images_stay_within_a_third_of_a_pixel(speech, truth, spoil):
    distances = trace(spoil(speech.frames, np.random.default_rng(0)), WALL, MM).distances
    assert np.nanmedian(np.abs(distances - truth)) < MM / 3


def test_scale_size_and_facing_do_not_matter(speech):
    frames = speech.frames[:60]
    expected = trace(frames, WALL, MM).distances
    enlarged = ndimage.zoom(frames, (1, 3, 3), order=1, grid_mode=True, mode="nearest")
    for variant in (
        trace(frames / 255, WALL, MM),
        trace(frames[..., ::-1], WALL * (-1, 1) + (67, 0), MM),
        trace(frames[:, 10:60, 5:], WALL - (5, 10), MM),
        trace(enlarged, 3 * WALL + 1, MM / 3),
    ):
        assert np.quantile(np.abs(variant.distances - expected), 0.98) < 0.15


def test_one_frame_is_enough(speech, truth):
    errors = [trace(speech.frames[[k]], WALL, MM).distances - truth[k] for k in range(0, 500, 25)]
    assert np.nanmedian(np.abs(errors)) < MM / 4


@pytest.mark.parametrize("blank", [0, 255, np.nan, np.random.default_rng(0).random((68, 68)) * 6])
def test_blank_frames_are_nan_and_disturb_no_other(speech, blank):
    frames = speech.frames[:50].astype(float)
    frames[10:35] = blank
    distances, points = trace(frames, WALL, MM)
    assert np.isnan(distances[10:35]).all()
    assert np.isnan(points[10:35]).all()
    others = np.r_[:10, 35:50]
    np.testing.assert_allclose(
        distances[others], trace(frames[others], WALL, MM).distances, atol=1e-4
    )


@pytest.mark.parametrize("count", [0, 3])
def test_nothing_to_see(count):
    distances, points = trace(np.zeros((count, 68, 68)), WALL, MM)
    assert (distances.shape, points.shape) == ((count, 13), (count, 13, 2))
    assert np.isnan(distances).all()


@pytest.mark.parametrize(
    ("wall", "mm", "message"),
    [(3 * WALL, MM, "leaves the 68x68"), (WALL, 0.29, "13 mm long"), (WALL, 29, "mm_per_pixel")],
)
def test_a_wall_of_other_frames_is_refused(speech, wall, mm, message):
    with pytest.raises(InputError, match=message):
        trace(speech.frames[:2], wall, mm)


@pytest.mark.parametrize("point", phantom.landmarks())
def test_a_landmark_that_lost_its_part_is_not_taken_for_the_wall(speech, point):
    with pytest.raises(InputError, match=f"leaps back to {point[0]:g},{point[1]:g}"):
        trace(speech.frames[:2], np.vstack([WALL, point]), MM)


@pytest.mark.parametrize("name", ["F1", "F3", "M2"])
def test_real_speakers_match_their_masks_and_move_with_them(reference_data, name):
    from benchmarks.tracing import ours, read_masked

    speaker = read_masked(reference_data, name)
    points = speaker.apply(ours)
    error = np.median(speaker.errors(points))
    assert error < 1.45
    assert error < 0.85 * np.median(speaker.errors(speaker.still_points()))
    assert np.median(speaker.correlations(points)) > 0.75
