"""From the pixels that a file stores to square pixels on a known scale of grey."""

import numpy as np
import PIL.Image
from jaxtyping import Real, UInt8

Stored = Real[np.ndarray, "_time _height _width"]

# The brightest level of a 16-bit file, and the level that is then white. Scanners fill only 10 or
# 12 of the bits, and seldom all of those. A file that fills over a quarter of 16 means all of them.
# Nothing jumps in between, so that recordings which are alike get a like scale.
_PEAKS, _WHITES = (255, 4095, 16_384), (255, 4095, 65_535)
_SAMPLED_FRAMES = 256


def white_level(frames: Stored) -> float:
    """The stored value that stands for white."""
    if frames.dtype.kind == "f":
        return 1.0
    if frames.dtype.itemsize == 1:
        return 255.0
    # The usual frame's peak, since the first frames of a scan are brighter than the rest.
    peak = np.median([_peak(frame) for frame in frames[:: len(frames) // _SAMPLED_FRAMES + 1]])
    return float(np.interp(peak, _PEAKS, _WHITES))


def _peak(frame: np.ndarray) -> float:
    """A hot pixel or burnt-in text, far above all else, does not count."""
    top = float(frame.max())
    below = float(frame.max(initial=0, where=frame < top))
    return below if 0 < below < top / 4 else top


def as_bytes(
    frames: Real[np.ndarray, "time height width"],
) -> UInt8[np.ndarray, "time height width"]:
    if frames.dtype == np.uint8:
        return frames
    scale, grey = 255 / white_level(frames), np.empty(frames.shape, np.uint8)
    for target, frame in zip(grey, frames, strict=True):
        target[:] = np.rint(np.clip(frame * scale, 0, 255))
    return grey


def with_square_pixels(image: np.ndarray, aspect: float) -> np.ndarray:
    """`aspect` is a stored pixel's width over its height. As in a player, the height stays."""
    height, width = image.shape
    if (wanted := max(1, round(width * aspect))) == width:
        return image
    resized = PIL.Image.fromarray(image).resize((wanted, height), PIL.Image.Resampling.LANCZOS)
    return np.asarray(resized)
