"""pyssim's "CW-SSIM": a real, one-dimensional Ricker transform of the flattened image."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from .batching import score_images
from .inputs import as_images, on_one_scale

_WIDTHS = 30
_REACH = 8 * _WIDTHS + 1


def cw_ssim_ricker(a, b, data_range=None, *, channel_axis=None):
    """pyssim's CW-SSIM, one score per image."""
    a, b, data_range = on_one_scale(a, b, data_range)
    images = as_images(a, b, channel_axis=channel_axis)
    return score_images(_ricker, images, data_range, chunk_pixels=2**13)


def _wavelets():
    t = np.linspace(-8, 8, 2**12)
    step = t[1] - t[0]
    integral = np.cumsum((1 - t**2) * np.exp(-(t**2) / 2)) * step * 2 / (3**0.5 * np.pi**0.25)
    bank = np.zeros((_WIDTHS, 2 * _REACH + 1))
    for width, row in enumerate(bank, start=1):
        picks = (np.arange(16 * width + 1) / (width * step)).astype(int)
        taps = -np.sqrt(width) * np.diff(integral[picks[picks < t.size]][::-1], prepend=0, append=0)
        start = _REACH - (taps.size - 1) // 2
        row[start : start + taps.size] = taps
    return bank


def _ricker(a, b, data_range):
    n = a.shape[-2] * a.shape[-1]
    size = -(-(n + 2 * _REACH) // 1024) * 1024
    response = np.fft.rfft(_wavelets(), size).astype(np.complex64)

    def energy(x):
        x = jnp.fft.rfft(x.reshape(*x.shape[:2], 1, n) * (255 / data_range), size)
        return (jnp.fft.irfft(x * response)[..., _REACH : _REACH + n] ** 2).sum(-2)

    s, d = energy(a + b), energy(a - b)
    return 1 - (2 * jnp.minimum(s, d) / (s + d + 0.02)).mean((1, 2))
