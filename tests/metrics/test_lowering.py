"""Every metric and its gradient can be lowered for a GPU and a TPU, which needs neither."""

import functools
import re

import jax
import numpy as np
import pytest

from aai_jax import metrics


def assert_lowers(function, shape):
    def value_and_slopes(a, b):
        value, pull_back = jax.vjp(function, a, b)
        return value, pull_back(value)

    images = jax.ShapeDtypeStruct(shape, np.float32)
    export = jax.export.export(jax.jit(value_and_slopes), platforms=("cuda", "tpu"))
    program = export(images, images).mlir_module().splitlines()
    # Left to their default precision, these devices round a product's factors to 8 or 11 bits.
    products = [line for line in program if re.search(r"stablehlo\.(dot|convolution)", line)]
    assert all("[HIGHEST, HIGHEST]" in line for line in products)


def test_every_metric(score):
    assert_lowers(score, (50_000, 33, 40))  # Long enough for the loop over chunks.


@pytest.mark.parametrize(
    "function",
    [
        functools.partial(metrics.ssim, data_range=1.0, beta=0.5, return_map=True),
        functools.partial(metrics.cw_ssim, levels=2, orientations=2),  # By FFT, at this size.
        functools.partial(metrics.r2, axis=None),
        lambda a, b: metrics.inverse_steerable_pyramid(metrics.steerable_pyramid(a - b, 1, 2)),
    ],
    ids=["ssim_map", "cw_ssim_fft", "axis", "pyramid"],
)
def test_other_paths(function):
    assert_lowers(function, (32, 400))
