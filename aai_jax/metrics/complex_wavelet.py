"""CW-SSIM (Sampat, Wang, Gupta, Bovik and Markey, 2009)."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from . import filters
from .batching import score_images
from .inputs import as_images, in_same_units
from .numerics import safe_divide, safe_sqrt


def cw_ssim(a, b, levels=4, orientations=8, *, channel_axis=None):
    """Complex-wavelet structural similarity, one score per image."""
    images = as_images(*in_same_units(a, b), channel_axis=channel_axis)
    filters.check_pyramid(images[0].shape[-2:], levels, orientations)
    return score_images(
        _cw_ssim, images, chunk_pixels=2**17, levels=levels, orientations=orientations
    )


def _cw_ssim(a, b, *, levels, orientations):
    shape = a.shape[-2:]
    response = filters.bandpass(shape, levels - 1, orientations).astype(np.complex64)
    h, w = response.shape[1:]
    rows, columns = filters.middle(shape, (h, w))

    def bands(x):
        x = jnp.fft.fftshift(jnp.fft.fft2(x - x[..., :1, :1]), axes=(-2, -1))
        return jnp.fft.ifft2(x[..., None, rows, columns] * response)

    def box(x):
        x = sum(x[..., i : h - 6 + i, :] for i in range(7))
        return sum(x[..., i : w - 6 + i] for i in range(7))

    s, d = bands(a + b), bands(a - b)
    ss, dd, sd = box((s * s.conj()).real), box((d * d.conj()).real), box((s * d.conj()).imag)
    index = safe_divide(safe_sqrt((ss - dd) ** 2 + 4 * sd**2), ss + dd, 1.0)
    y, x = (np.arange(n - 6) - (n - 7) / 2 for n in (h, w))
    weights = np.exp(-(y[:, None] ** 2 + x**2) / (2 * (h / 4) ** 2))
    return (index * (weights / weights.sum())).sum((-2, -1)).mean((1, 2))
