"""Frames made large enough to watch, in a way that a reader can undo.

The factor is odd, so the middle pixel of each enlarged one keeps the original value.
"""

import math
import re

import numpy as np
from jaxtyping import UInt8
from PIL import Image

_NOTE = re.compile(r"^enlarged=(\d+) from (\d+)x(\d+)$", re.MULTILINE)


def factor_for(shape: tuple[int, ...], side: int) -> int:
    """The least factor that makes the longer side at least `side` pixels."""
    return math.ceil(side / max(shape)) // 2 * 2 + 1


def enlarge(
    frame: UInt8[np.ndarray, "height width"], factor: int
) -> UInt8[np.ndarray, "tall wide"]:
    size = frame.shape[1] * factor, frame.shape[0] * factor
    return np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC))


def with_note(comment: str, shape: tuple[int, ...], factor: int) -> str:
    """A video's comment, with what `true_pixels` needs. `shape` is that before enlarging."""
    return comment if factor == 1 else f"{comment}\nenlarged={factor} from {shape[1]}x{shape[0]}"


def true_pixels(comment: str, height: int, width: int) -> tuple[slice, slice]:
    """The rows and columns of a decoded frame that hold the frame as it was before enlarging."""
    if note := _NOTE.search(comment):
        factor, columns, rows = map(int, note.groups())
        # An mp4 rounds odd sides up. Any other size means that an editor has kept the comment.
        if factor and {height - rows * factor, width - columns * factor} <= {0, 1}:
            return slice(factor // 2, rows * factor, factor), slice(
                factor // 2, columns * factor, factor
            )
    return slice(None), slice(None)
