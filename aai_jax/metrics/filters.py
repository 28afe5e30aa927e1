"""The frequency responses of Simoncelli's complex steerable pyramid, as NumPy constants.

Spectra are centred, as after `fftshift`. Level 0 has the image's size, and each later level
keeps the middle half of the frequencies, rounded up.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Complex, Float

Shape = tuple[int, ...]


def level_shape(shape: Shape, level: int) -> Shape:
    """Height and width of the bands at `level`."""
    return tuple(-(-size // 2**level) for size in shape)


def frequencies(size: int) -> np.ndarray:
    """Cycles per image at each index of a centred spectrum."""
    return np.arange(size) - size // 2


def middle(shape: Shape, inner: Shape) -> tuple[slice, ...]:
    """Where the frequencies of a smaller centred spectrum lie in a larger one."""
    starts = (size // 2 - kept // 2 for size, kept in zip(shape, inner, strict=True))
    return tuple(slice(start, start + kept) for start, kept in zip(starts, inner, strict=True))


def max_levels(shape: Shape) -> int:
    """The deepest pyramid that images of this height and width allow.

    >>> max_levels((68, 68)), max_levels((48, 512))
    (4, 3)
    """
    return max(0, min(shape).bit_length() - 3)


def check_pyramid(shape: Shape, levels: int, orientations: int) -> None:
    """Refuses settings for which the pyramid is not defined."""
    if levels < 1 or orientations < 2:
        raise ValueError(
            f"Pass levels of 1 or more and orientations of 2 or more, not {levels} and"
            f" {orientations}."
        )
    deepest = max_levels(shape)
    if levels > deepest:
        advice = f"pass levels={deepest}" if deepest >= 1 else "use images of at least 8x8"
        raise ValueError(
            f"A {shape[0]}x{shape[1]} image is too small for {levels} levels: {advice}."
        )


def highpass(shape: Shape) -> Float[np.ndarray, "height width"]:
    """What is left above the finest bands."""
    return _rise(_polar(shape, 0)[0])


def lowpass(shape: Shape, level: int) -> Float[np.ndarray, "rows columns"]:
    """What reaches `level`; after the last level, the low-pass residual."""
    return np.sqrt(1 - _rise(_polar(shape, level)[0] * 2**level) ** 2)


def bandpass(
    shape: Shape, level: int, orientations: int
) -> Complex[np.ndarray, "orientation rows columns"]:
    """The oriented filters of `level`. Each covers half the plane, so its band is complex."""
    radius, angle = _polar(shape, level)
    radial = lowpass(shape, level) * _rise(radius * 2 ** (level + 1))
    order = orientations - 1
    directions = np.pi * np.arange(orientations)[:, None, None] / orientations
    angular = np.maximum(np.cos(angle - directions), 0) ** order
    gain = 2 * math.sqrt(4**order / (orientations * math.comb(2 * order, order)))
    return (-1j) ** order * gain * angular * radial


def _polar(shape: Shape, level: int) -> tuple[np.ndarray, np.ndarray]:
    """Radius, with the image's Nyquist frequency at 1, and angle of a level's frequencies."""
    rows, columns = level_shape(shape, level)
    y = frequencies(rows)[:, None] / (shape[0] / 2)
    x = frequencies(columns) / (shape[1] / 2)
    return np.hypot(y, x), np.arctan2(y, x)


def _rise(radius: np.ndarray) -> np.ndarray:
    """Climbs from 0 at radius 1/2 to 1 at radius 1; its square is a raised cosine in octaves."""
    return np.sin(np.pi / 2 * np.log2(np.clip(2 * radius, 1, 2)))
