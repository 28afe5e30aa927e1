"""The complex steerable pyramid (Portilla and Simoncelli, 2000) and its inverse."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from . import filters
from .inputs import as_array, check_is_image, readable_by_jax, working_dtype

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Complex, Float


class Pyramid(NamedTuple):
    """An image split by scale and orientation. `bands` runs from fine to coarse."""

    highpass: Float[Array, "... height width"]
    bands: tuple[Complex[Array, "... orientation _rows _columns"], ...]
    lowpass: Float[Array, "... _rows _columns"]


def steerable_pyramid(image: ArrayLike, levels: int = 4, orientations: int = 8) -> Pyramid:
    """Splits images into complex oriented bands, each level half the size of the one before.

    Edges wrap around. Coefficients are scaled as in pyrtools'
    `SteerablePyramidFreq(image, levels, orientations - 1, is_complex=True)`.

    >>> [band.shape for band in steerable_pyramid(jnp.ones((68, 68)), levels=3).bands]
    [(8, 68, 68), (8, 34, 34), (8, 17, 17)]
    """
    image = as_array(image)
    check_is_image(image, "move the colour axis to the front")
    filters.check_pyramid(image.shape[-2:], levels, orientations)
    return _analyse(image, levels, orientations)


def inverse_steerable_pyramid(pyramid: Pyramid) -> Float[Array, "... height width"]:
    """Rebuilds the images, of odd or even size, that `steerable_pyramid` split."""
    return _synthesise(jax.tree.map(readable_by_jax, pyramid))


@jax.jit
def _synthesise(pyramid: Pyramid) -> Float[Array, "... height width"]:
    shape = pyramid.highpass.shape[-2:]
    spectrum = _spectrum(pyramid.highpass)
    dtype = spectrum.dtype
    parts = [_spectrum(pyramid.lowpass) * filters.lowpass(shape, len(pyramid.bands)).astype(dtype)]
    for level, bands in enumerate(pyramid.bands):
        # A band holds half the plane at twice the amplitude; the real part restores the rest.
        synthesis = filters.bandpass(shape, level, bands.shape[-3]).conj() / 2
        parts.append(jnp.sum(_spectrum(bands) * synthesis.astype(dtype), axis=-3))

    spectrum *= filters.highpass(shape).astype(dtype)
    for part in parts:
        rows, columns = filters.middle(shape, part.shape[-2:])
        margins = (rows.start, shape[0] - rows.stop), (columns.start, shape[1] - columns.stop)
        spectrum += jnp.pad(part, ((0, 0),) * (part.ndim - 2) + margins)
    return _image(spectrum).real


@functools.partial(jax.jit, static_argnums=(1, 2))
def _analyse(image: Array, levels: int, orientations: int) -> Pyramid:
    shape = image.shape[-2:]
    spectrum = _spectrum(image.astype(working_dtype(image)))

    def filtered(spectrum: Array, response: ArrayLike) -> Array:
        response = jnp.asarray(response, spectrum.dtype)
        rows, columns = filters.middle(shape, response.shape[-2:])
        return _image(spectrum[..., rows, columns] * response)

    return Pyramid(
        highpass=filtered(spectrum, filters.highpass(shape)).real,
        bands=tuple(
            filtered(spectrum[..., None, :, :], filters.bandpass(shape, level, orientations))
            for level in range(levels)
        ),
        lowpass=filtered(spectrum, filters.lowpass(shape, levels)).real,
    )


def _spectrum(image: Array) -> Array:
    return jnp.fft.fftshift(jnp.fft.fft2(image), axes=(-2, -1))


def _image(spectrum: Array) -> Array:
    return jnp.fft.ifft2(jnp.fft.ifftshift(spectrum, axes=(-2, -1)))
