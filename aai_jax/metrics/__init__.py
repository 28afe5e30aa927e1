"""Image similarity in JAX: exact, differentiable, and dependent on jax and numpy alone.

Images are the last two axes, and each gets one score. Either argument may be a single
image, which is then compared with every image of the other.

>>> import numpy as np
>>> from aai_jax import metrics
>>> video = np.random.default_rng(0).integers(0, 256, (3, 68, 68), np.uint8)
>>> metrics.cw_ssim(video, video).tolist()
[1.0, 1.0, 1.0]
"""

from .complex_wavelet import cw_ssim
from .filters import max_levels
from .pixelwise import nmse, pcc, psnr, r2, rmse
from .pyramid import Pyramid, inverse_steerable_pyramid, steerable_pyramid
from .ricker import cw_ssim_ricker
from .structural import ms_ssim, ssim

__all__ = [
    "Pyramid",
    "cw_ssim",
    "cw_ssim_ricker",
    "inverse_steerable_pyramid",
    "max_levels",
    "ms_ssim",
    "nmse",
    "pcc",
    "psnr",
    "r2",
    "rmse",
    "ssim",
    "steerable_pyramid",
]
