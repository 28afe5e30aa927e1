"""What must hold for any image: symmetry, bounds, and sense at the degenerate cases."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from aai_jax import metrics
from tests.compiling import optimised

SIZE = (33, 40)


@pytest.fixture(autouse=True)
def rounding_of_optimised_code():
    with optimised():
        yield


def awkward_images():
    rows, columns = np.indices(SIZE)
    noise = np.random.default_rng(0).random(SIZE)
    flat = [np.full(SIZE, level) for level in (0, 0.3, 1)]
    dot, stripes, checks = (rows == 9) & (columns == 9), columns // 4 % 2, (rows + columns) % 2
    return np.stack([*flat, dot, stripes, checks, rows / 32, noise, 1e-6 * noise], dtype="float32")


def every_pairing(images):
    return np.repeat(images, len(images), axis=0), np.tile(images, (len(images), 1, 1))


def test_identical_images_score_exactly_one(similarity):
    assert similarity(awkward_images(), awkward_images()).tolist() == [1] * 9


def test_identical_images_have_no_error():
    images = awkward_images()
    assert not metrics.nmse(images, images, 1.0).any()
    assert not metrics.rmse(images, images).any()
    assert metrics.psnr(images, images, 1.0).tolist() == [np.inf] * 9
    assert metrics.r2(images, images).tolist() == [1] * 9


def test_symmetric_and_bounded(similarity, make_pair):
    for a, b in every_pairing(awkward_images()), make_pair(50, seed=1):
        scores = np.asarray(similarity(a, b))
        np.testing.assert_allclose(scores, similarity(b, a), atol=1e-6)
        assert scores.min() >= -1 and scores.max() <= 1


def test_nearly_identical_images_do_not_exceed_one(similarity, make_pair):
    a, _ = make_pair(50)
    scores = np.asarray(similarity(a, np.nextafter(a, 1)))
    assert scores.min() > 0.9999 and scores.max() <= 1


@pytest.mark.parametrize("level", [0.3, 0.9])
def test_rounding_noise_is_not_structure(similarity, level):
    steps = np.random.default_rng(0).integers(-1, 2, (2, 9, *SIZE)).astype(np.float32)
    a, b = np.float32(level) + steps * np.spacing(np.float32(level))
    np.testing.assert_allclose(similarity(a, b), 1, atol=1e-4)


def spoilt(*images):
    """Batches of the images with one bad pixel, in every combination. The first row is clean."""
    rows = [np.stack(images)]
    places = (0, 0), (16, 20), (-1, -1)  # The origin of the sums, the middle, and an odd edge.
    for values in list(itertools.product([None, np.nan, np.inf, -np.inf], repeat=len(images)))[1:]:
        for place in places:
            rows.append(np.stack(images))
            for image, value in zip(rows[-1], values, strict=True):
                if value is not None:
                    image[place] = value
    return np.stack(rows, axis=1)


def assert_only_the_first_is_plausible(scores, worst=np.nan):
    first, *rest = np.asarray(scores)
    assert np.isfinite(first)
    assert (np.isnan(rest) | np.equal(rest, worst)).all()


def test_a_non_finite_pixel_spoils_its_own_image_and_no_other(score, make_pair):
    a, b = make_pair()
    flat = np.full_like(a, 0.5)
    worst = {metrics.nmse: np.inf, metrics.rmse: np.inf, metrics.psnr: -np.inf, metrics.r2: -np.inf}
    for pair in (a, b), (a, flat), (flat, b):
        scores = score(*spoilt(*pair))
        assert_only_the_first_is_plausible(scores, worst.get(getattr(score, "func", score), np.nan))


@pytest.mark.parametrize("axis", [(-2, -1), (1, 2)])
def test_r2_with_a_non_finite_pixel_and_a_baseline(make_pair, axis):
    a, b = make_pair()
    for baseline in a, a / 2:
        scores = metrics.r2(*spoilt(a, b, baseline), axis=axis)
        assert_only_the_first_is_plausible(scores, -np.inf)


@pytest.mark.parametrize("alpha, beta, gamma", [(1, 0, 0), (0, 0, 1)])
def test_one_term_of_ssim_notices_a_non_finite_pixel(make_pair, alpha, beta, gamma):
    score = functools.partial(metrics.ssim, data_range=1.0, alpha=alpha, beta=beta, gamma=gamma)
    assert_only_the_first_is_plausible(list(map(score, *spoilt(*make_pair()))))


def test_cw_ssim_sees_the_faintest_uint16_structure():
    a, b = np.random.default_rng(0).integers(0, 3, (2, 68, 68), np.uint16)
    assert metrics.cw_ssim(a, b) < 0.9
    assert metrics.cw_ssim(a + 65000, b + 65000) == pytest.approx(
        float(metrics.cw_ssim(a, b)), abs=1e-5
    )


def test_cw_ssim_with_orientations_that_hold_nothing():
    # Vertical stripes leave the horizontal band empty; the other three see half the contrast.
    stripes = np.tile(np.sin(np.arange(64) * np.pi / 8, dtype=np.float32), (64, 1))
    assert metrics.cw_ssim(stripes, stripes / 2, 3, 4) == pytest.approx((1 + 3 * 0.8) / 4, abs=1e-5)


@pytest.mark.parametrize("scale", [1e-25, 255, 1e25])
def test_cw_ssim_does_not_depend_on_the_scale(make_pair, scale):
    a, b = make_pair(size=(68, 68))
    assert metrics.cw_ssim(a * scale, b * scale) == pytest.approx(
        float(metrics.cw_ssim(a, b)), abs=1e-5
    )


def test_cw_ssim_forgives_a_small_shift_that_ssim_does_not(make_pair):
    a, _ = make_pair(20, size=(68, 68))
    shifted = np.roll(a, (1, 1), axis=(1, 2))
    assert min(metrics.cw_ssim(a, shifted).tolist()) > 0.98
    assert max(metrics.ssim(a, shifted, 1.0).tolist()) < 0.85
    assert max(metrics.cw_ssim(a, a[::-1]).tolist()) < 0.8


def test_gradients_are_finite_at_awkward_images(score, quick_jit):
    slopes = quick_jit(jax.grad(lambda a, b: score(a, b).sum(), (0, 1)))
    assert np.isfinite(slopes(*every_pairing(awkward_images()))).all()


def test_gradients_are_finite_with_fractional_exponents(quick_jit):
    def total(a, b):
        return metrics.ssim(a, b, 1.0, alpha=0.5, beta=0.3, gamma=0.7).sum()

    assert np.isfinite(quick_jit(jax.grad(total))(*every_pairing(awkward_images()))).all()


def test_gradients_match_finite_differences(score, make_pair, quick_jit):
    a, b = (image.astype(float) for image in make_pair())
    step = 1e-6 * np.random.default_rng(1).normal(size=SIZE)
    with jax.enable_x64():
        value_and_slope = quick_jit(jax.value_and_grad(score))
        ahead, behind = (float(value_and_slope(x, b)[0]) for x in (a + step, a - step))
        slope = np.asarray(value_and_slope(a, b)[1])
    assert np.vdot(slope, step) == pytest.approx((ahead - behind) / 2, rel=1e-5)


def test_half_precision_is_scored_in_float32(score, make_pair):
    a, b = make_pair(3)
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.float16)
    assert jax.eval_shape(score, a, b).dtype == jnp.float32


def test_half_precision_loses_no_further_digits(make_pair):
    a, b = make_pair(3)
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.float16)
    for score in lambda a, b: metrics.ssim(a, b, 1.0), lambda a, b: metrics.r2(a, b, axis=None):
        expected = score(a.astype("float32"), b.astype("float32"))
        np.testing.assert_allclose(score(a, b), expected, rtol=1e-5)
