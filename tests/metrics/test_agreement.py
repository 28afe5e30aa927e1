"""Each metric against another implementation."""

import csv

import jax
import numpy as np
import PIL.Image
import pytest
import skimage.data
import skimage.metrics
import sklearn.metrics
import ssim as pyssim
from pyrtools.pyramids import SteerablePyramidFreq
from scipy import ndimage, signal, stats

from aai_jax import metrics

pytestmark = pytest.mark.filterwarnings("ignore:Image.Image.getdata:DeprecationWarning")


def skimage_ssim(a, b, **options):
    return skimage.metrics.structural_similarity(
        a, b, gaussian_weights=True, use_sample_covariance=False, **options
    )


def pyrtools_pyramid(image, levels, orientations):
    return SteerablePyramidFreq(image, levels, orientations - 1, is_complex=True).pyr_coeffs


def plain_cw_ssim(a, b, levels, orientations, k=0.0, margin=0):
    pyramids = [pyrtools_pyramid(image, levels, orientations) for image in (a, b)]
    box, scores = np.full((7, 7), 1 / 49), []
    for orientation in range(orientations):
        x, y = (pyramid[levels - 1, orientation] for pyramid in pyramids)
        x, y = (band[margin : -margin or None, margin : -margin or None] for band in (x, y))
        top = 2 * abs(signal.convolve2d(x * y.conj(), box, "valid")) + k
        index = top / (signal.convolve2d(abs(x) ** 2 + abs(y) ** 2, box, "valid") + k)
        weights = np.outer(*(signal.windows.gaussian(n, len(x) / 4) for n in index.shape))
        scores.append(np.average(index, weights=weights))
    return np.mean(scores)


def degraded(image):
    noise = np.random.default_rng(0).normal(scale=8, size=image.shape)
    blurred = ndimage.gaussian_filter(np.roll(image, 2, 1), 1.5, axes=(0, 1))
    return np.clip(blurred + noise, 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def photo():
    return skimage.data.camera()[:384]


@pytest.mark.parametrize(
    "column, score",
    {
        "ssim": metrics.ssim,
        "pyssim_cw": metrics.cw_ssim_ricker,
        "cw_ssim_l4_o8": metrics.cw_ssim,
        "cw_ssim_l3_o8": lambda a, b: metrics.cw_ssim(a, b, 3, 8),
        "cw_ssim_l2_o16": lambda a, b: metrics.cw_ssim(a, b, 2, 16),
        "cw_ssim_l1_o4": lambda a, b: metrics.cw_ssim(a, b, 1, 4),
    }.items(),
)
def test_reference_values(reference_data, quick_jit, column, score):
    if score not in vars(metrics).values():  # The default settings are called as users call them.
        score = quick_jit(score)
    folder = reference_data / "reference"
    rows = list(csv.DictReader((folder / "metric_values.csv").read_text().splitlines()))
    with np.load(folder / "metric_pairs.npz") as pairs:
        ours = [score(pairs[row["pair"] + "_a"], pairs[row["pair"] + "_b"]) for row in rows]
    assert rows
    np.testing.assert_allclose(ours, [float(row[column]) for row in rows], atol=1e-5)


def test_ssim_and_its_map_on_a_photograph(photo):
    expected, expected_map = skimage_ssim(photo, degraded(photo), full=True)
    assert metrics.ssim(photo, degraded(photo)) == pytest.approx(expected, abs=1e-5)
    ours = metrics.ssim(photo, degraded(photo), return_map=True)
    np.testing.assert_allclose(ours, expected_map[5:-5, 5:-5], atol=1e-3)


def test_ssim_and_psnr_in_colour():
    a = skimage.data.astronaut()[:101, 200:290]
    b = degraded(a)
    assert metrics.ssim(a, b, channel_axis=-1) == pytest.approx(
        skimage_ssim(a, b, channel_axis=-1), abs=1e-5
    )
    assert metrics.psnr(a, b, channel_axis=-1) == pytest.approx(
        skimage.metrics.peak_signal_noise_ratio(a, b), abs=1e-4
    )


def test_ssim_far_from_zero(make_pair):
    a, b = (image + 1000 for image in make_pair())
    expected = skimage_ssim(a.astype(float), b.astype(float), data_range=1)
    assert metrics.ssim(a, b, 1.0) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("exponents", [(2, 0.5, 0.5), (0.5, 2, 1.5), (0, 0, 1)])
def test_ssim_exponents(make_pair, exponents):
    a, b = (image.astype(float) for image in make_pair())
    b[17:] = 1  # Flat against textured, where a standard deviation is hardest to get right.
    b[:17, :20] = 1 - b[:17, :20]  # Negative structure terms.

    def blur(x):
        return ndimage.gaussian_filter(x, 1.5, radius=5)[5:-5, 5:-5]

    mean_a, mean_b = blur(a), blur(b)
    std_a, std_b = (np.sqrt(abs(blur(x**2) - blur(x) ** 2)) for x in (a, b))
    terms = (
        (2 * mean_a * mean_b + 1e-4) / (mean_a**2 + mean_b**2 + 1e-4),
        (2 * std_a * std_b + 9e-4) / (std_a**2 + std_b**2 + 9e-4),
        (blur(a * b) - mean_a * mean_b + 4.5e-4) / (std_a * std_b + 4.5e-4),
    )
    powers = [np.sign(x) * abs(x) ** e for x, e in zip(terms, exponents, strict=True) if e]
    options = dict(zip(("alpha", "beta", "gamma"), exponents, strict=True))
    expected = np.prod(powers, axis=0).mean()
    assert metrics.ssim(a, b, 1.0, **options) == pytest.approx(expected, abs=1e-5)


def torchmetrics_ms_ssim(a, b, **options):
    """Takes `[batch, channel, height, width]` in uint8."""
    import torch  # Here, because it takes seconds.
    from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

    a, b = (torch.from_numpy(x.astype(np.float32)) for x in (a, b))
    return multiscale_structural_similarity_index_measure(
        a, b, data_range=255.0, reduction="none", **options
    ).numpy()


@pytest.mark.parametrize("rows, columns, channels", [(176, 208, 1), (191, 223, 3)])
def test_ms_ssim(quick_jit, rows, columns, channels):
    """The smallest size that five scales allow, and one that is odd at every scale."""
    image = skimage.data.astronaut()[:rows, 150 : 150 + columns, :channels]
    one_channel_off = np.dstack([np.roll(image[..., :1], 9, 0), image[..., 1:]])
    b = np.stack([degraded(image), image // 2, one_channel_off, 255 - image])
    a = np.broadcast_to(image, b.shape)
    expected = torchmetrics_ms_ssim(np.moveaxis(a, -1, 1), np.moveaxis(b, -1, 1))
    assert expected[:-1].min() > 0.1 and expected[-1] == 0
    if channels == 1:
        ours = metrics.ms_ssim(a[..., 0], b[..., 0])
    else:
        ours = quick_jit(lambda a, b: metrics.ms_ssim(a, b, channel_axis=-1))(a, b)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_ms_ssim_of_mri_sized_frames(photo):
    a, b = photo[100:168, 200:268], degraded(photo)[100:168, 200:268]
    betas = tuple(1.0001 * weight / 0.6305 for weight in (0.0448, 0.2856, 0.3001))
    expected = torchmetrics_ms_ssim(a[None, None], b[None, None], betas=betas)
    assert metrics.ms_ssim(a, b, scales=3) == pytest.approx(expected.item(), abs=1e-4)


@pytest.mark.parametrize(
    "rows, columns, levels, orientations",
    [(384, 512, 4, 8), (200, 400, 2, 3), (68, 68, 4, 8), (40, 52, 1, 2)],
)
def test_cw_ssim(photo, rows, columns, levels, orientations):
    a, b = photo[-rows:, -columns:], degraded(photo)[-rows:, -columns:]
    expected = plain_cw_ssim(a, b, levels, orientations)
    assert metrics.cw_ssim(a, b, levels, orientations) == pytest.approx(expected, abs=1e-5)


def test_cw_ssim_k_and_guard_band(photo):
    a, b = photo[100:196, 200:280], degraded(photo)[100:196, 200:280]
    expected = plain_cw_ssim(a, b, 3, 4, k=50_000, margin=2)
    assert abs(expected - plain_cw_ssim(a, b, 3, 4, margin=2)) > 0.01
    options = {"levels": 3, "orientations": 4, "k": 50_000, "guard_band": 7}
    assert metrics.cw_ssim(a, b, **options) == pytest.approx(expected, abs=1e-5)
    as_floats = metrics.cw_ssim(a / 255, b / 255, data_range=1.0, **options)
    assert as_floats == pytest.approx(expected, abs=1e-5)


def test_cw_ssim_of_odd_sizes_is_built_on_the_public_pyramid(make_pair):
    a, b = make_pair(size=(49, 51))
    x, y = (np.asarray(metrics.steerable_pyramid(image, 3, 4).bands[-1]) for image in (a, b))
    x, y = x[:, 3:-3, 3:-3], y[:, 3:-3, 3:-3]  # The guard band leaves a single window.
    index = 2 * abs(np.sum(x * y.conj(), (1, 2))) / np.sum(abs(x) ** 2 + abs(y) ** 2, (1, 2))
    assert metrics.cw_ssim(a, b, 3, 4, guard_band=12) == pytest.approx(index.mean(), abs=1e-5)


@pytest.mark.parametrize("rows, columns", [(5, 7), (67, 77), (384, 512)])
def test_cw_ssim_ricker(photo, rows, columns):
    a, b = photo[:rows, :columns], degraded(photo)[:rows, :columns]
    expected = pyssim.SSIM(PIL.Image.fromarray(a)).cw_ssim_value(PIL.Image.fromarray(b))
    assert metrics.cw_ssim_ricker(a, b) == pytest.approx(expected, abs=1e-5)


def test_cw_ssim_ricker_between_black_and_white():
    a, b = np.zeros((67, 77), np.uint8), np.full((67, 77), 255, np.uint8)
    expected = pyssim.SSIM(PIL.Image.fromarray(a)).cw_ssim_value(PIL.Image.fromarray(b))
    assert metrics.cw_ssim_ricker(a, b) == pytest.approx(expected, abs=1e-4)


def test_pyramid_agrees_with_pyrtools(photo):
    image = photo[100:168, 200:284] / 255
    ours, theirs = metrics.steerable_pyramid(image), pyrtools_pyramid(image, 4, 8)
    pairs = [(ours.highpass, "residual_highpass"), (ours.lowpass, "residual_lowpass")]
    pairs += [(np.asarray(ours.bands[i])[j], (i, j)) for i in range(4) for j in range(8)]
    for band, key in pairs:
        # pyrtools interpolates its filters from tables.
        np.testing.assert_allclose(band, theirs[key], atol=1e-4 * abs(theirs[key]).max())


@pytest.mark.parametrize("size, orientations", [((33, 48), 2), ((34, 39), 5)])
def test_pyramid_reconstructs_its_input(size, orientations):
    images = np.random.default_rng(0).random((2, *size), np.float32)
    pyramid = metrics.steerable_pyramid(images, 3, orientations)
    np.testing.assert_allclose(metrics.inverse_steerable_pyramid(pyramid), images, atol=1e-5)


def test_pyramid_under_jit_vmap_and_grad(quick_jit):
    def round_trip(image):
        return metrics.inverse_steerable_pyramid(metrics.steerable_pyramid(image, 1, 2))

    images = np.random.default_rng(0).random((2, 9, 12), np.float32)
    slope = quick_jit(jax.grad(lambda x: (jax.vmap(round_trip)(x) * images).sum()))(images)
    np.testing.assert_allclose(slope, images, atol=1e-5)


def test_pixelwise_scores(make_pair):
    a, b = make_pair(3)
    flat_a, flat_b = a.reshape(3, -1).astype(float), b.reshape(3, -1).astype(float)
    error = np.mean((flat_a - flat_b) ** 2, axis=1)
    r2 = sklearn.metrics.r2_score(flat_a.T, flat_b.T, multioutput="raw_values")
    pcc = stats.pearsonr(flat_a, flat_b, axis=1).statistic
    np.testing.assert_allclose(metrics.nmse(a, b, 2.0), error / 4, rtol=1e-5)
    np.testing.assert_allclose(metrics.psnr(a, b, 1.0), -10 * np.log10(error), rtol=1e-5)
    for score, expected in (metrics.rmse, error**0.5), (metrics.r2, r2), (metrics.pcc, pcc):
        np.testing.assert_allclose(score(a, b), expected, rtol=1e-5)
        np.testing.assert_allclose(score(flat_a, flat_b, axis=-1), expected, rtol=1e-5)


def test_r2_against_a_mean_frame(make_pair):
    a, b = make_pair(3)
    mean_frame = make_pair(5, seed=1)[0].mean(axis=0)
    error, baseline = (np.mean((a - x) ** 2, axis=(1, 2)) for x in (b, mean_frame))
    np.testing.assert_allclose(metrics.r2(a, b, mean_frame), 1 - error / baseline, rtol=1e-5)
    overall = 1 - error.sum() / baseline.sum()
    assert metrics.r2(a, b, mean_frame, axis=None) == pytest.approx(overall, rel=1e-5)
    assert metrics.r2(a, mean_frame, mean_frame, axis=None) == 0
