"""SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from .batching import score_images
from .inputs import as_images, on_one_scale

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Real

_WINDOW = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
_WINDOW /= _WINDOW.sum()
_C1, _C2 = 0.01**2, 0.03**2


def ssim(a, b, data_range=None, *, channel_axis=None):
    """Structural similarity, one score per image."""
    a, b, data_range = on_one_scale(a, b, data_range)
    images = as_images(a, b, channel_axis=channel_axis)
    return score_images(_ssim, images, data_range, chunk_pixels=2**16)


def _blur(x):
    for axis in (-1, -2):
        n = x.shape[axis]
        band = sum(w * np.eye(n, n - 10, -i) for i, w in enumerate(_WINDOW)).astype(x.dtype)
        x = jnp.tensordot(x, band, (axis, 0), precision=jax.lax.Precision.HIGHEST)
    return x


def _ssim(a, b, data_range):
    s, d = (a + b) / data_range, (a - b) / data_range
    ms, md, ss, dd = (_blur(x) for x in (s, d, s * s, d * d))
    vs, vd = jnp.maximum(ss - ms**2, 0), jnp.maximum(dd - md**2, 0)
    index = (1 - 2 * md**2 / (ms**2 + md**2 + 2 * _C1)) * (1 - 2 * vd / (vs + vd + 2 * _C2))
    return index.mean((1, 2, 3))
