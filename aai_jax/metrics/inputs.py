"""Checks on what callers pass. They read shapes and types only, so they also run under jit."""

from __future__ import annotations

import math
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from jax.typing import ArrayLike

type AnyArray = jax.Array | np.ndarray

_IMPLIED_RANGES = {np.dtype(np.uint8): 255.0, np.dtype(np.uint16): 65535.0}
_MAX_CHANNELS = 4


def as_array(values: ArrayLike) -> AnyArray:
    """Leaves NumPy data on the host, so that a long video is never copied whole."""
    array = readable_by_jax(values)
    if array.dtype.kind in "cmMOSU" or array.dtype.names:
        raise ValueError(f"Expected real numbers, got {array.dtype}: pass an array of pixels.")
    return array


def readable_by_jax(values: ArrayLike) -> AnyArray:
    """The same numbers in this machine's byte order, and in no more than double precision.

    A function that JAX has already compiled reads any array's bytes as native, without an error.
    """
    if isinstance(values, jax.Array):
        return values
    array = np.asarray(values)
    if array.dtype.type is np.longdouble:
        return array.astype(np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def namespace(array: AnyArray) -> ModuleType:
    """`jax.numpy` or `numpy`, whichever the array belongs to."""
    return jnp if isinstance(array, jax.Array) else np


def working_dtype(*arrays: AnyArray) -> np.dtype:
    """float32, unless an input is float64 and JAX has been told to keep that."""
    double = any(array.dtype == np.float64 for array in arrays)
    return jax.dtypes.canonicalize_dtype(np.float64 if double else np.float32)


def check_is_image(image: AnyArray, advice: str) -> None:
    """Refuses an array whose last two axes are plainly not height and width."""
    if image.ndim < 2 or 0 in image.shape[-2:]:
        raise ValueError(f"Expected images shaped [..., height, width], got {image.shape}.")
    if image.ndim > 2 and image.shape[-1] <= _MAX_CHANNELS:
        raise ValueError(f"Shape {image.shape} looks like channels-last colour: {advice}.")


class Images(NamedTuple):
    """Arrays that pair up: batches of one shape, or single images that stand for such a batch."""

    arrays: tuple[AnyArray, ...]
    channel_axis: int | None = None  # One of the last three axes, counted from the end.

    @property
    def rank(self) -> int:
        """How many axes one image has."""
        return 2 if self.channel_axis is None else 3

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return max((array.shape[: -self.rank] for array in self.arrays), key=len)

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.arrays[0].shape[-self.rank :]

    @property
    def size(self) -> tuple[int, ...]:
        """Height and width."""
        sides = enumerate(self.image_shape, start=-self.rank)
        return tuple(side for axis, side in sides if axis != self.channel_axis)


def as_images(*values: ArrayLike, channel_axis: int | None) -> Images:
    """Checks that the arrays are images, and that they pair up."""
    arrays = tuple(as_array(value) for value in values)
    if channel_axis is None:
        for array in arrays:
            check_is_image(array, "pass channel_axis=-1")
        images = Images(arrays)
    else:
        images = _colour_images(arrays, channel_axis)

    allowed = images.image_shape, images.batch_shape + images.image_shape
    if any(array.shape not in allowed for array in images.arrays):
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise ValueError(
            f"Shapes {shapes} do not match: resize or trim them to one shape, or pass a single"
            " image to compare with every image of a batch."
        )
    return images


def _colour_images(arrays: tuple[AnyArray, ...], channel_axis: int) -> Images:
    # Counted from the end, the axis is also right for a single image beside a batch.
    axis = channel_axis - max(x.ndim for x in arrays) if channel_axis >= 0 else channel_axis
    for array in arrays:
        if array.ndim < 3 or not -array.ndim <= axis < 0:
            raise ValueError(
                f"channel_axis={channel_axis} does not fit shape {array.shape}: name the colour"
                " axis, or leave channel_axis out for grey images."
            )
    if axis < -3:
        return Images(tuple(namespace(x).moveaxis(x, axis, -3) for x in arrays), -3)
    return Images(arrays, axis)


def on_one_scale(
    a: ArrayLike, b: ArrayLike, data_range: ArrayLike | None
) -> tuple[AnyArray, AnyArray, ArrayLike]:
    """Returns both images in the same units, and the distance from black to white in those."""
    a, b = as_array(a), as_array(b)
    implied = _IMPLIED_RANGES.get(a.dtype), _IMPLIED_RANGES.get(b.dtype)
    if data_range is None:
        if implied[0] is None or implied[1] is None:
            raise ValueError(
                f"The range of {a.dtype if implied[0] is None else b.dtype} images cannot be"
                " guessed: pass data_range=1.0 for pixels in 0..1, or 255 for pixels in 0..255."
            )
        if a.dtype == b.dtype:
            return a, b, implied[0]
        a, b = (x.astype(np.uint16) * 257 if x.dtype == np.uint8 else x for x in (a, b))
        return a, b, 65535.0

    if np.ndim(data_range):
        raise ValueError(f"data_range must be one number, white minus black; got {data_range}.")
    if isinstance(data_range, jax.core.Tracer):
        return a, b, data_range
    span = float(np.asarray(data_range))
    if not 0 < span < math.inf:
        raise ValueError(f"data_range must be positive and finite, white minus black; got {span}.")
    if scales_may_differ(a, b) and set(implied) - {None, span}:
        raise ValueError(
            f"It is unclear whether data_range={span:g} holds for both the {a.dtype} and the"
            f" {b.dtype} image: convert them to one type and one scale."
        )
    return a, b, span


def scales_may_differ(a: AnyArray, b: AnyArray) -> bool:
    """Whether one image's type implies a range that the other's does not."""
    return _IMPLIED_RANGES.get(a.dtype) != _IMPLIED_RANGES.get(b.dtype)


def in_same_units(a: ArrayLike, b: ArrayLike) -> tuple[AnyArray, AnyArray]:
    """For scores that need no range, but would be wrong between 0..255 and 0..1."""
    a, b = as_array(a), as_array(b)
    if scales_may_differ(a, b):
        raise ValueError(
            f"A {a.dtype} and a {b.dtype} image may be on different scales: convert them to one"
            " type and one scale."
        )
    return a, b
