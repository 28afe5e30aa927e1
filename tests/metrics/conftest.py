import functools

import jax
import numpy as np
import pytest
from scipy import ndimage

from aai_jax import metrics

SCORES = {
    "nmse": functools.partial(metrics.nmse, data_range=1.0),
    "psnr": functools.partial(metrics.psnr, data_range=1.0),
    "ssim": functools.partial(metrics.ssim, data_range=1.0),
    "ms_ssim": functools.partial(metrics.ms_ssim, data_range=1.0, scales=2),
    "cw_ssim": functools.partial(metrics.cw_ssim, levels=3, orientations=4),
    "cw_ssim_ricker": functools.partial(metrics.cw_ssim_ricker, data_range=1.0),
    "r2": metrics.r2,
    "rmse": metrics.rmse,
    "pcc": metrics.pcc,
}


@pytest.fixture(params=SCORES)
def score(request):
    """Each metric, ready for floats in 0..1 that are at least 32 pixels a side."""
    return SCORES[request.param]


@pytest.fixture(params=["ssim", "ms_ssim", "cw_ssim", "cw_ssim_ricker", "pcc"])
def similarity(request):
    """Each metric that is symmetric and at most 1."""
    return SCORES[request.param]


@pytest.fixture(scope="session")
def quick_jit():
    """`jax.jit` without the slow last stage of compiling, for tests that are not about rounding."""
    return functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


@pytest.fixture(scope="session")
def make_pair():
    """Smooth random images in 0..1, and noisy copies of them.

    Most of these tests' time is compilation, so use the default size and type where they will do.
    """

    def make(*batch, size=(33, 40), seed=0):
        random = np.random.default_rng(seed)
        a = ndimage.gaussian_filter(random.normal(size=batch + size), 2, axes=(-2, -1)) + 0.5
        b = a + random.normal(scale=0.1, size=a.shape)
        return tuple(np.clip(x, 0, 1).astype(np.float32) for x in (a, b))

    return make
