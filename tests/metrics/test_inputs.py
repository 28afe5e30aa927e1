"""Types, ranges, colour, the errors that callers see, and the package's independence."""

import doctest
import functools
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from aai_jax import metrics

MS_SSIM = functools.partial(metrics.ms_ssim, scales=2)
CW_SSIM = functools.partial(metrics.cw_ssim, levels=3, orientations=4)
RANGED = [metrics.nmse, metrics.psnr, metrics.ssim, MS_SSIM, metrics.cw_ssim_ricker]
GREY = np.zeros((68, 68), np.uint8)


@pytest.mark.parametrize("score", [*RANGED, CW_SSIM])
def test_uint8_implies_its_range(score, make_pair):
    a, b = ((image * 255).astype(np.uint8) for image in make_pair())
    expected = score(a / np.float32(255), b / np.float32(255), data_range=1)
    assert score(a, b) == pytest.approx(float(expected), rel=1e-5)


def test_uint16_and_mixed_types(make_pair):
    a, b = ((image * 255).astype(np.uint8) for image in make_pair())
    wide_a, wide_b = (image.astype(np.uint16) * 257 for image in (a, b))
    expected = pytest.approx(float(metrics.psnr(a, b)), rel=1e-5)
    assert metrics.psnr(wide_a, wide_b) == expected
    assert metrics.psnr(a, wide_b) == expected
    assert metrics.psnr(a, b.astype(np.float32), data_range=255) == expected
    assert CW_SSIM(a, wide_b) == pytest.approx(float(CW_SSIM(a, b)), rel=1e-5)


def swapped(array):
    """The same numbers in the other byte order, as FITS files and some scanners store them."""
    return np.asarray(array).astype(array.dtype.newbyteorder())


def test_byte_order_does_not_matter(score, make_pair):
    for a, b in make_pair(), make_pair(3):
        expected = score(a, b)  # First, because only a compiled function misreads the bytes.
        np.testing.assert_array_equal(score(swapped(a), swapped(b)), expected)
        np.testing.assert_array_equal(score(a, swapped(b)), expected)


@pytest.mark.parametrize("dtype", ["f2", "f8", "longdouble", "i2", "u2", "i4", "u8"])
def test_every_type_in_either_byte_order(make_pair, dtype):
    a, b = ((image * 1000).astype(dtype) for image in make_pair())
    expected = np.sqrt(np.mean((a.astype(float) - b.astype(float)) ** 2))
    assert metrics.rmse(a, b) == pytest.approx(expected, rel=1e-5)
    assert metrics.rmse(swapped(a), swapped(b)) == metrics.rmse(a, b)


def test_byte_order_of_ranges_baselines_and_constants(make_pair):
    a, b = make_pair()
    wide_a, wide_b = ((image * 65535).astype(np.uint16) for image in (a, b))
    number = np.array(2, np.float32)
    for call, arrays in [
        (metrics.psnr, (wide_a, wide_b)),
        (metrics.psnr, (a, b, number)),
        (metrics.r2, (a, b, a / 2)),
        (lambda a, b: metrics.pcc(a, b, axis=-1), (a, b)),
        (lambda k: metrics.cw_ssim(a, b, 3, 4, k=k, data_range=1.0), (number,)),
    ]:
        expected = call(*arrays)
        np.testing.assert_array_equal(call(*map(swapped, arrays)), expected)


def test_byte_order_of_pyramids():
    images = np.random.default_rng(0).random((2, 33, 48), np.float32)
    pyramid = metrics.steerable_pyramid(images, 3, 2)
    rebuilt = metrics.inverse_steerable_pyramid(jax.device_get(pyramid))
    again = metrics.steerable_pyramid(swapped(images), 3, 2)
    jax.tree.map(np.testing.assert_array_equal, again, pyramid)
    stored = jax.tree.map(swapped, pyramid)
    np.testing.assert_array_equal(metrics.inverse_steerable_pyramid(stored), rebuilt)


@pytest.mark.parametrize("score", RANGED)
@pytest.mark.parametrize("dtype", [np.float32, np.int32, bool])
def test_other_types_need_a_range(score, dtype):
    with pytest.raises(ValueError, match="pass data_range"):
        score(GREY.astype(dtype), GREY.astype(dtype))


def test_channels_are_scored_apart_and_averaged(score, make_pair):
    a, b = make_pair(2, 3)
    if getattr(score, "func", score) in (metrics.psnr, metrics.rmse, metrics.pcc, metrics.r2):
        expected = score(a.reshape(2, 99, 40), b.reshape(2, 99, 40))  # These pool the pixels.
    elif score.func is metrics.ms_ssim:
        return  # It averages within each scale, which the comparison with torchmetrics checks.
    else:
        expected = np.asarray(score(a, b)).mean(axis=1)
    np.testing.assert_allclose(score(a, b, channel_axis=1), expected, rtol=1e-5)


def test_the_colour_axis_may_be_anywhere(make_pair):
    a, b = make_pair(2, 3)
    first = np.asarray(metrics.ssim(a, b, 1.0, channel_axis=1))
    for axis in 0, -1:
        moved = np.moveaxis(a, 1, axis), np.moveaxis(b, 1, axis)
        np.testing.assert_allclose(metrics.ssim(*moved, 1.0, channel_axis=axis), first, rtol=1e-5)
    against_one = metrics.ssim(moved[0], moved[1][0], 1.0, channel_axis=3)
    assert np.asarray(against_one)[0] == pytest.approx(first[0], rel=1e-5)


@pytest.mark.parametrize(
    "a, b, message",
    [
        ((68, 68), (68, 67), "do not match"),
        ((3, 68, 68), (4, 68, 68), "do not match"),
        ((5, 1, 68, 68), (5, 68, 68), "do not match"),
        ((68, 68, 3), (68, 68, 3), "pass channel_axis=-1"),
        ((5, 68, 68, 1), (5, 68, 68, 1), "pass channel_axis=-1"),
        ((68,), (68,), "height, width"),
    ],
)
def test_wrong_shapes(score, a, b, message):
    with pytest.raises(ValueError, match=message):
        score(np.zeros(a), np.zeros(b))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: metrics.ssim(GREY[:10], GREY[:10]), "at least 11x11"),
        (lambda: metrics.ssim(GREY, GREY, 0), "positive"),
        (lambda: metrics.ssim(GREY, GREY, (0, 255)), "one number"),
        (lambda: metrics.ssim(GREY, GREY / 255, 1.0), "one type and one scale"),
        (lambda: metrics.ssim(GREY, GREY, channel_axis=-1), "leave channel_axis out"),
        (lambda: metrics.ssim(GREY, GREY, gamma=-1), "0 or more"),
        (lambda: metrics.ssim(GREY, GREY, alpha=0, beta=0, gamma=0), "one above 0"),
        (lambda: metrics.rmse(GREY.astype("m8[s]"), GREY), "array of pixels"),
        (lambda: metrics.ssim("a.png", "b.png"), "array of pixels"),
        (lambda: metrics.ms_ssim(GREY, GREY), "needs 176 pixels a side: pass scales=3"),
        (lambda: metrics.ms_ssim(*np.zeros((2, 400, 175), np.uint8)), "pass scales=4"),
        (lambda: metrics.ms_ssim(GREY[:10], GREY[:10]), "at least 11x11"),
        (lambda: metrics.ms_ssim(GREY, GREY, scales=0), "from 1 to 5"),
        (lambda: metrics.ms_ssim(GREY, GREY, scales=2.0), "whole number"),
        (lambda: metrics.cw_ssim(GREY, GREY, levels=5), "pass levels=4"),
        (lambda: metrics.cw_ssim(GREY[:7], GREY[:7]), "at least 8x8"),
        (lambda: metrics.cw_ssim(GREY, GREY, orientations=1), "2 or more"),
        (lambda: metrics.cw_ssim(GREY, GREY, guard_band=9), "at most 8"),
        (lambda: metrics.cw_ssim(GREY, GREY, k=-1), "0 or more"),
        (lambda: metrics.cw_ssim(GREY / 255, GREY / 255, k=0.1), "pass data_range"),
        (lambda: metrics.cw_ssim(GREY, GREY / 255), "pass data_range"),
        (lambda: metrics.steerable_pyramid(GREY[:40]), "pass levels=3"),
        (lambda: metrics.steerable_pyramid(np.zeros((68, 68, 3))), "colour axis to the front"),
        (lambda: metrics.rmse(GREY, GREY / 255), "one type and one scale"),
        (lambda: metrics.rmse(np.zeros((5, 1)), np.zeros(5), axis=-1), "do not match"),
        (lambda: metrics.pcc(GREY, GREY, axis=-1, channel_axis=0), "not both"),
    ],
)
def test_errors_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_docstring_examples():
    modules = [module for name, module in sys.modules.items() if name.startswith(metrics.__name__)]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) >= 10
    assert not any(result.failed for result in results)


def test_a_copy_needs_only_jax_and_numpy_and_changes_no_setting(tmp_path):
    shutil.copytree(Path(metrics.__file__).parent, tmp_path / "copied")
    script = """
import sys, jax, jax.numpy, numpy
modules, settings = set(sys.modules), dict(jax.config.values)
import copied
new = {name.split(".")[0] for name in set(sys.modules) - modules} - sys.stdlib_module_names
assert new == {"copied"}, new
assert not jax._src.xla_bridge.backends_are_initialized()
assert copied.cw_ssim(numpy.eye(64), numpy.eye(64)) == 1
assert jax.config.values == settings
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "copied" / "py.typed").exists()
