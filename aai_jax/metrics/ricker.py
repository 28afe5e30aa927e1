"""pyssim's "CW-SSIM": a real, one-dimensional Ricker transform of the flattened image."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from .batching import score_images
from .inputs import Images, as_images, on_one_scale

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_WIDTHS = 30
_K = 0.01  # For pixels on the 0..255 scale.
_REACH = 8 * _WIDTHS + 1  # Of the widest wavelet, to either side.
_LONGEST_FFT = 2048  # Longer signals are cut into segments, which stay in the cache.
_SEGMENTS_AT_ONCE = 4  # Fills the vector lanes of the FFT, and stays in the cache.
_CHUNK_PIXELS = 2**16  # So that a chunk's working arrays stay in a CPU's cache.


def cw_ssim_ricker(
    a: ArrayLike,
    b: ArrayLike,
    data_range: ArrayLike | None = None,
    *,
    channel_axis: int | None = None,
) -> Float[Array, "..."]:
    """The score that pyssim 0.7.1 calls CW-SSIM, for comparison with work that used it.

    Each image is read row by row as one signal on the 0..255 scale, and filtered with Ricker
    wavelets of widths 1 to 30. With sums over the widths, the score is the mean over pixels of
    `(2 |sum(x y)| + 0.01) / (sum(x^2 + y^2) + 0.01)`. It is neither complex nor
    two-dimensional, so prefer `cw_ssim`. Unlike pyssim, it does not round floats to 8 bits.

    >>> float(cw_ssim_ricker(jnp.eye(16), jnp.eye(16), data_range=1.0))
    1.0
    """
    a, b, data_range = on_one_scale(a, b, data_range)
    images = as_images(a, b, channel_axis=channel_axis)
    return score_images(_ricker, images, data_range, chunk_pixels=_CHUNK_PIXELS)


def _ricker(
    a: Float[Array, "chunk channel height width"],
    b: Float[Array, "chunk channel height width"],
    data_range: Float[Array, ""],
) -> Float[Array, " chunk"]:
    chunk, channels, height, width = a.shape
    length = height * width
    # Overlapping segments keep each FFT in the cache, however large the image.
    count = math.ceil(length / (_LONGEST_FFT - 2 * _REACH))
    size = 256 * max(4, math.ceil((length / count + 2 * _REACH) / 256))
    hop = size - 2 * _REACH

    def segments(images: Array) -> Float[Array, "chunk channel count 1 size"]:
        signal = images.reshape(chunk, channels, length) * (255 / data_range)
        signal = jnp.pad(signal, ((0, 0), (0, 0), (_REACH, count * hop + _REACH - length)))
        heads = signal[..., : count * hop].reshape(chunk, channels, count, hop)
        tails = signal[..., 2 * _REACH :].reshape(chunk, channels, count, hop)
        joined = jnp.concatenate([heads[..., : 2 * _REACH], tails], axis=-1)
        return joined.reshape(chunk, channels, count, 1, size)

    pairs = Images((segments(a + b), segments(a - b)))
    # An FFT takes a chunk from every device. From 2**15 values it waits for a thread pool, which
    # in JAX 0.11 deadlocks once CPU devices have taken all of the pool's threads.
    each = max(1, _SEGMENTS_AT_ONCE // jax.device_count())
    shortfall = score_images(_shortfall, pairs, chunk_pixels=each * size)
    return 1 - jnp.mean(shortfall.reshape(chunk, channels, count * hop)[..., :length], (1, 2))


def _shortfall(
    total: Float[Array, "segment 1 1 size"], gap: Float[Array, "segment 1 1 size"]
) -> Float[Array, "segment hop"]:
    """One minus the index at each pixel, from the images' sum and difference."""
    signals = jnp.stack([total[:, 0, 0], gap[:, 0, 0]])
    # Every wavelet sums to 0, so taking the mean away first only saves digits.
    spectra = jnp.fft.fft(signals - jax.lax.stop_gradient(signals.mean(-1, keepdims=True)))
    # One complex transform filters with two real wavelets, and its power is the sum of theirs.
    responses = np.fft.fft(_wavelets()[::2] + 1j * _wavelets()[1::2], signals.shape[-1])

    def add_power(energy: Array, response: Array) -> tuple[Array, None]:
        filtered = jnp.fft.ifft(spectra * response)[..., 2 * _REACH :]
        return energy + filtered.real**2 + filtered.imag**2, None

    nothing = jnp.zeros_like(signals[..., 2 * _REACH :])
    energies, _ = jax.lax.scan(add_power, nothing, jnp.asarray(responses, spectra.dtype))
    total_energy, gap_energy = jnp.unstack(energies)
    return 2 * jnp.minimum(total_energy, gap_energy) / (total_energy + gap_energy + 2 * _K)


@functools.cache
def _wavelets() -> Float[np.ndarray, "width tap"]:
    """The kernels of PyWavelets' `cwt(..., "mexh")`, centred on tap `_REACH`.

    They are the wavelet's running integral, read from a table without interpolation, and
    differenced. That leaves them slightly jagged, which pyssim's values depend on.
    """
    time = np.linspace(-8, 8, 2**12)
    step = time[1] - time[0]
    wavelet = 2 / (3**0.5 * np.pi**0.25) * (1 - time**2) * np.exp(-(time**2) / 2)
    integral = np.cumsum(wavelet) * step
    bank = np.zeros((_WIDTHS, 2 * _REACH + 1))
    for width, row in enumerate(bank, start=1):
        picks = (np.arange(16 * width + 1) / (width * step)).astype(int)
        samples = integral[picks[picks < time.size]][::-1]
        taps = -np.sqrt(width) * np.diff(samples, prepend=0, append=0)
        start = _REACH - (taps.size - 1) // 2
        row[start : start + taps.size] = taps
    return bank
