"""CW-SSIM (Sampat, Wang, Gupta, Bovik and Markey, 2009).

The index reads only the pyramid's coarsest oriented bands, and only the lowest frequencies
reach those. So the images are shrunk to the bands' size first, and no other level is built.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from . import filters
from .batching import score_images
from .inputs import AnyArray, as_array, as_images, namespace, on_one_scale, scales_may_differ
from .numerics import at_least, safe_sqrt, window_means

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_WINDOW = 7
# Variation this small beside the brightest pixel is rounding, not structure.
_ROUNDING = 16 * float(np.finfo(np.float32).eps)
# Up to this many samples, a matrix product is quicker than the FFTs that it stands for.
_MATRIX_LIMIT = 160
_CHUNK_PIXELS = 2**18  # So that a chunk's working arrays stay in a CPU's cache.


def cw_ssim(
    a: ArrayLike,
    b: ArrayLike,
    levels: int = 4,
    orientations: int = 8,
    *,
    k: float = 0.0,
    guard_band: int = 0,
    data_range: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """Complex-wavelet structural similarity, from 0 to 1, as its authors compute it.

    In each band `x`, `y` of the coarsest level of the complex steerable pyramid, the local index
    over 7x7 windows is `(2 |mean(x conj(y))| + k) / (mean(|x|^2 + |y|^2) + k)`. It is pooled
    with a Gaussian whose sigma is a quarter of the band's height, and averaged over
    orientations. It forgives small shifts, and is blind to brightness and to fine detail: as a
    loss, add a pixel term. pyssim's score of the same name is `cw_ssim_ricker`.

    Args:
        a: Images, `[..., height, width]`.
        b: Images of the same shape, or a single image.
        levels: Depth of the pyramid. The shorter side needs `2^(levels + 2)` pixels.
        orientations: Bands in each level.
        k: The paper's stabilising constant K, for pixels on the 0..255 scale.
        guard_band: Pixels to ignore at each edge, rounded up to whole band samples.
        data_range: White minus black. Floats need it only when `k` is not 0.
        channel_axis: The colour axis, if any. The channels' scores are averaged.

    >>> float(cw_ssim(jnp.eye(64), jnp.eye(64)))
    1.0
    """
    if k < 0 or guard_band < 0:
        raise ValueError(f"Pass k and guard_band of 0 or more, not {k} and {guard_band}.")
    a, b = as_array(a), as_array(b)
    if k or data_range is not None or scales_may_differ(a, b):
        a, b, data_range = on_one_scale(a, b, data_range)
    else:
        data_range = 1.0
    images = as_images(a, b, channel_axis=channel_axis)

    shape = images.size
    filters.check_pyramid(shape, levels, orientations)
    stride = 2 ** (levels - 1)
    margin = math.ceil(guard_band / stride)
    widest = (min(filters.level_shape(shape, levels - 1)) - _WINDOW) // 2
    if margin > widest:
        raise ValueError(
            f"guard_band={guard_band} leaves too little of a {shape[0]}x{shape[1]} image at"
            f" {levels} levels: pass at most {widest * stride}, or fewer levels."
        )
    return score_images(
        _cw_ssim,
        images,
        data_range,
        float(k),
        chunk_pixels=_CHUNK_PIXELS,
        level=levels - 1,
        orientations=orientations,
        margin=margin,
    )


def _cw_ssim(
    a: Float[Array, "chunk channel height width"],
    b: Float[Array, "chunk channel height width"],
    data_range: Float[Array, ""],
    k: Float[Array, ""],
    *,
    level: int,
    orientations: int,
    margin: int,
) -> Float[Array, " chunk"]:
    response = filters.bandpass(a.shape[-2:], level, orientations)
    band_shape = response.shape[-2:]
    peak = jnp.max(jax.lax.stop_gradient(jnp.maximum(abs(a), abs(b))), (-2, -1), keepdims=True)
    peak = jnp.where(peak == 0, 1, peak)

    # The bands ignore brightness, so taking it away first only saves digits. Working with the
    # images' sum and difference makes the score exactly symmetric, and exactly 1 for twins.
    a, b = (x - jax.lax.stop_gradient(x[..., :1, :1]) for x in (a, b))
    if max(band_shape) > _MATRIX_LIMIT:  # Two large FFTs side by side can deadlock JAX 0.11's CPU.
        small = _shrink(jnp.stack([a + b, a - b]), band_shape) / peak
    else:
        small = jnp.stack([_shrink(x, band_shape) / peak for x in (a + b, a - b)])
    bands = _linear(functools.partial(_bands, response=response, margin=margin), small)
    (total_re, gap_re), (total_im, gap_im) = map(jnp.unstack, jnp.unstack(bands, axis=-4))
    products = [
        total_re**2 + total_im**2,
        gap_re**2 + gap_im**2,
        total_re * gap_im - total_im * gap_re,
    ]
    total_energy, gap_energy, cross = jnp.unstack(_linear(_box_means, jnp.stack(products)))
    energy = (total_energy + gap_energy) / 2  # mean(|x|^2 + |y|^2)
    agreement = safe_sqrt(((total_energy - gap_energy) / 2) ** 2 + cross**2)  # 2|mean(x conj y)|

    # The energy that white noise of the size of rounding would leave in the two bands.
    gain = math.prod(a.shape[-2:]) / math.prod(band_shape) * float(np.mean(abs(response) ** 2))
    noise = 2 * gain * _ROUNDING**2
    is_structure = jnp.clip(energy / noise - 1, 0, 1)
    stabiliser = (jnp.sqrt(k) * data_range / 255 / peak[..., None]) ** 2
    shortfall = is_structure * (energy - agreement) / (at_least(energy, noise) + stabiliser)

    weights = _pooling_weights(shortfall.shape[-2:]).astype(shortfall.dtype)
    pooled = jnp.sum(at_least(shortfall, 0) * weights, axis=(-2, -1))
    return at_least(1 - jnp.mean(pooled, axis=(1, 2)), 0)


def _shrink(
    images: Float[Array, "*batch height width"], shape: tuple[int, ...]
) -> Float[Array, "*batch rows columns"]:
    """Keeps only the frequencies that fit `shape`, as the pyramid does on its way down."""
    for axis, equation in (-1, "...hw,wk->...hk"), (-2, "...hw,hk->...kw"):
        size, kept = images.shape[axis], shape[axis]
        if kept == size:
            continue
        if kept > _MATRIX_LIMIT:
            images = jnp.fft.irfft(jnp.fft.rfft(images, axis=axis), kept, axis=axis)
        else:
            turns = np.outer(np.arange(size), np.arange(kept // 2 + 1)) / size
            matrix = np.fft.irfft(np.exp(-2j * np.pi * turns), kept).astype(images.dtype)
            images = jnp.einsum(equation, images, matrix, precision="highest")
    return images


def _bands(
    planes: Float[AnyArray, "*batch height width"], *, response: np.ndarray, margin: int
) -> Float[AnyArray, "*batch 2 orientation rows columns"]:
    """The real and imaginary parts of the oriented bands, without their margins."""
    xp = namespace(planes)
    spectrum = xp.fft.fft2(planes)[..., None, :, :]
    bands = xp.fft.ifft2(spectrum * np.fft.ifftshift(response, (-2, -1)).astype(spectrum.dtype))
    height, width = planes.shape[-2:]
    bands = bands[..., margin : height - margin, margin : width - margin]
    return xp.stack([bands.real, bands.imag], axis=-4)


def _box_means(planes: AnyArray) -> AnyArray:
    return window_means(planes, [1 / _WINDOW] * _WINDOW)


def _linear(function: Callable, planes: Float[Array, "*batch height width"]) -> Array:
    """`function(planes)`, for a linear function of each plane that NumPy can also evaluate.

    On small planes it runs as one matrix product, tabulated from the function's own answers.
    """
    batch, shape = planes.shape[:-2], planes.shape[-2:]
    size = math.prod(shape)
    if size > _MATRIX_LIMIT:
        return function(planes)
    answers = function(np.eye(size).reshape(size, *shape)).astype(planes.dtype)
    product = jnp.dot(planes.reshape(*batch, size), answers.reshape(size, -1), precision="highest")
    return product.reshape(batch + answers.shape[1:])


def _pooling_weights(shape: tuple[int, ...]) -> Float[np.ndarray, "rows columns"]:
    sigma = (shape[0] + _WINDOW - 1) / 4
    y, x = (np.arange(size) - (size - 1) / 2 for size in shape)
    weights = np.exp(-(y[:, None] ** 2 + x**2) / (2 * sigma**2))
    return weights / weights.sum()
