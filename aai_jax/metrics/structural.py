"""SSIM (Wang et al., 2004) and MS-SSIM (Wang, Simoncelli and Bovik, 2003)."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from .batching import score_images
from .inputs import as_images, on_one_scale
from .numerics import at_least, safe_sqrt, window_means

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_GAUSSIAN = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
_TAPS = (_GAUSSIAN / _GAUSSIAN.sum()).tolist()
_C1, _C2 = 0.01**2, 0.03**2
_SCALE_WEIGHTS = 0.0448, 0.2856, 0.3001, 0.2363, 0.1333  # The paper's, from fine to coarse.
_CHUNK_PIXELS = 2**17  # Four float32 planes of this size are 2 MB, which a CPU's caches hold.


def ssim(
    a: ArrayLike,
    b: ArrayLike,
    data_range: ArrayLike | None = None,
    *,
    channel_axis: int | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    gamma: float = 1.0,
    return_map: bool = False,
) -> Float[Array, "..."]:
    """Structural similarity: the mean of `luminance^alpha contrast^beta structure^gamma`.

    The local statistics come from an 11x11 Gaussian window of sigma 1.5, wherever it fits
    whole. That is scikit-image's `gaussian_weights=True, use_sample_covariance=False`, not its
    default.

    Args:
        a: Images, `[..., height, width]`.
        b: Images of the same shape, or a single image.
        data_range: White minus black. Needed unless the images are uint8 or uint16.
        channel_axis: The colour axis, if any. The channels' scores are averaged.
        alpha: Exponent of the luminance term; 0 leaves it out. A negative term keeps its sign.
        beta: Exponent of the contrast term.
        gamma: Exponent of the structure term.
        return_map: Return the local scores, `[..., height - 10, width - 10]`, not their mean.

    >>> float(ssim(jnp.eye(16), jnp.eye(16), data_range=1.0))
    1.0
    """
    a, b, data_range = on_one_scale(a, b, data_range)
    images = as_images(a, b, channel_axis=channel_axis)
    height, width = images.size
    if min(height, width) < len(_TAPS):
        raise ValueError(f"A {height}x{width} image is too small for SSIM: use at least 11x11.")
    if min(alpha, beta, gamma) < 0 or not (alpha or beta or gamma):
        raise ValueError(
            f"Pass exponents of 0 or more, at least one above 0, not {alpha}, {beta} and {gamma}."
        )
    return score_images(
        _ssim_map if return_map else _ssim,
        images,
        data_range,
        chunk_pixels=_CHUNK_PIXELS,
        exponents=(alpha, beta, gamma),
    )


def ms_ssim(
    a: ArrayLike,
    b: ArrayLike,
    data_range: ArrayLike | None = None,
    *,
    scales: int = 5,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """Multi-scale structural similarity, from 0 to 1, as torchmetrics computes it.

    The images are halved from one scale to the next. The score is a weighted product of SSIM at
    the coarsest scale, and of SSIM without its luminance term at each of the others. If one of
    those factors is negative, the score is 0, with a gradient of 0.

    Args:
        a: Images, `[..., height, width]`.
        b: Images of the same shape, or a single image.
        data_range: White minus black. Needed unless the images are uint8 or uint16.
        scales: From 1 to 5. The shorter side needs `11 * 2^(scales - 1)` pixels, so 176 for five.
            Fewer scales take the paper's first weights, scaled up to the same total.
        channel_axis: The colour axis, if any. Each scale's factor is averaged over the channels.

    >>> float(ms_ssim(np.eye(32), np.eye(32), data_range=1.0, scales=2))
    1.0
    """
    a, b, data_range = on_one_scale(a, b, data_range)
    images = as_images(a, b, channel_axis=channel_axis)
    if not isinstance(scales, int | np.integer) or not 1 <= scales <= len(_SCALE_WEIGHTS):
        raise ValueError(f"Pass a whole number of scales from 1 to 5, not {scales}.")
    height, width = images.size
    most = (min(height, width) // len(_TAPS)).bit_length()
    if scales > most:
        advice = f"pass scales={most}" if most else "use at least 11x11, with scales=1"
        raise ValueError(
            f"A {height}x{width} image is too small for MS-SSIM with scales={scales}, which needs"
            f" {len(_TAPS) * 2 ** (scales - 1)} pixels a side: {advice}."
        )
    return score_images(_ms_ssim, images, data_range, chunk_pixels=_CHUNK_PIXELS, scales=scales)


def _ms_ssim(
    a: Float[Array, "chunk channel height width"],
    b: Float[Array, "chunk channel height width"],
    data_range: Float[Array, ""],
    *,
    scales: int,
) -> Float[Array, " chunk"]:
    factors = []
    for _ in range(scales - 1):
        factors.append(_ssim(a, b, data_range, exponents=(0, 1, 1)))
        a, b = _halve(a), _halve(b)
    # At this scale alone, torchmetrics mirrors the edges and centres a window on every pixel.
    margins = [(0, 0)] * 2 + [(len(_TAPS) // 2,) * 2] * 2
    a, b = (jnp.pad(x, margins, "reflect") for x in (a, b))
    factors.append(_ssim(a, b, data_range, exponents=(1, 1, 1)))

    stretch = sum(_SCALE_WEIGHTS) / sum(_SCALE_WEIGHTS[:scales])
    weighted = zip(factors, _SCALE_WEIGHTS[:scales], strict=True)
    powers = (_power(at_least(factor, 0), weight * stretch) for factor, weight in weighted)
    return functools.reduce(jnp.multiply, powers)


def _halve(
    images: Float[Array, "chunk channel height width"],
) -> Float[Array, "chunk channel height//2 width//2"]:
    """The mean of each 2x2 block. An odd last row or column is dropped."""
    block = 1, 1, 2, 2
    return jax.lax.reduce_window(images, 0.0, jax.lax.add, block, block, "VALID") / 4


def _ssim(a: Array, b: Array, data_range: Array, *, exponents: tuple[float, ...]) -> Array:
    return 1 - jnp.mean(_shortfall(a, b, data_range, exponents), axis=(1, 2, 3))


def _ssim_map(a: Array, b: Array, data_range: Array, *, exponents: tuple[float, ...]) -> Array:
    return 1 - jnp.mean(_shortfall(a, b, data_range, exponents), axis=1)


def _shortfall(
    a: Float[Array, "chunk channel height width"],
    b: Float[Array, "chunk channel height width"],
    data_range: Float[Array, ""],
    exponents: tuple[float, ...],
) -> Float[Array, "chunk channel rows columns"]:
    """One minus the local index.

    It is computed from the images' sum and difference. That takes four filtered planes for the
    usual five, and is exactly 0 for identical images.
    """
    alpha, beta, gamma = exponents
    means, variances = _local_statistics([x * (1 / data_range) for x in (a + b, a - b)])
    luminance = 1 - 2 * means[1] ** 2 / (means[0] ** 2 + means[1] ** 2 + 2 * _C1)
    activity = variances[0] + variances[1] + 2 * _C2  # 2 (var(a) + var(b) + C2)
    if beta == gamma:  # Contrast and structure merge, and the standard deviations cancel.
        pattern = _power(1 - 2 * variances[1] / activity, beta)
    else:
        mismatch = (_local_deviation(a) - _local_deviation(b)) / data_range
        spread = at_least(activity - 2 * mismatch**2, 2 * _C2)  # 2 (2 std(a) std(b) + C2)
        structure = (activity - 2 * variances[1]) / spread
        pattern = _power(spread / activity, beta) * _power(structure, gamma)
    return at_least(1 - _power(luminance, alpha) * pattern, 0)


def _local_statistics(planes: list[Array]) -> tuple[list[Array], list[Array]]:
    """Each plane's mean and variance under the window."""
    # E[x^2] - E[x]^2 loses its digits far from 0, so measure from one of the plane's own pixels.
    origins = [jax.lax.stop_gradient(plane[..., :1, :1]) for plane in planes]
    planes = [plane - origin for plane, origin in zip(planes, origins, strict=True)]
    moments = jnp.unstack(window_means(jnp.stack(planes + [x**2 for x in planes]), _TAPS))
    first, second = moments[: len(planes)], moments[len(planes) :]
    return (
        [mean + origin for mean, origin in zip(first, origins, strict=True)],
        [at_least(square - mean**2, 0) for mean, square in zip(first, second, strict=True)],
    )


def _local_deviation(images: Array) -> Array:
    """The standard deviation under the window, exactly 0 wherever the image is flat.

    A square root would magnify the rounding in `E[x^2] - E[x]^2`. So this adds the variance
    within the window's columns to that between them, each measured from its middle sample.
    """
    taps = np.asarray(_TAPS, images.dtype)

    def shifts(x: Array, axis: int) -> Array:
        size = x.shape[axis] - taps.size + 1
        parts = [jax.lax.slice_in_dim(x, i, i + size, axis=axis) for i in range(taps.size)]
        return jnp.stack(parts, axis=-1)

    def moments(samples: Array) -> tuple[Array, Array]:
        middle = samples[..., taps.size // 2, None]
        offset = jnp.sum(taps * (samples - middle), -1)
        return middle[..., 0] + offset, jnp.sum(taps * (samples - middle) ** 2, -1) - offset**2

    column_means, within = moments(shifts(images, 2))
    _, between = moments(shifts(column_means, 3))
    return safe_sqrt(jnp.sum(taps * shifts(within, 3), -1) + between)


def _power(term: Array, exponent: float) -> Array:
    """`sign(term) |term|^exponent`, since a plain fractional power of a negative term is NaN."""
    if exponent in (0, 1):
        return term ** int(exponent)
    return jnp.sign(term) * jnp.where(term == 0, 1, jnp.abs(term)) ** exponent
