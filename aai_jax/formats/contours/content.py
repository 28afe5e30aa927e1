"""What every reader of contours gives, and what a user can tell it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from aai_jax.data.tongue.curves import return_point

_ZIGZAG = 0.3  # The share of steps that turn back.


class Contours(NamedTuple):
    """Missing points are NaN, and so are those that pad a short contour."""

    points: Float[np.ndarray, "contours points 2"]
    labels: pd.DataFrame
    in_pixels: bool  # Whether the format is known not to be in millimetres.
    tip: int | None = None  # The tip's end, 0 or -1, where the file names its points.


class Hints(NamedTuple):
    """Settings that take the place of a reader's own choices."""

    columns: str = ""  # Such as "vowel=target,contour=image".
    parts: str = ""  # DeepLabCut's parts in order, or AAA's spline. Each may be a glob.
    has_scale: bool = False  # Then a file's pixels are read, even if it also has millimetres.


NO_HINTS = Hints()


def stack_contours(contours: Sequence[np.ndarray]) -> Float[np.ndarray, "contours points 2"]:
    """Pads contours of unequal lengths with NaN."""
    stacked = np.full((len(contours), max(map(len, contours), default=0), 2), np.nan)
    for padded, contour in zip(stacked, contours, strict=True):
        padded[: len(contour)] = contour
    return stacked


def comes_back(contour: Float[np.ndarray, "points 2"]) -> bool:
    """A tongue never does, but several that were read as one do, and so do lips."""
    points = contour[~np.isnan(contour).any(axis=1)]
    steps = np.diff(points, axis=0)
    # Where the points of several take turns, the line zigzags all along.
    reversals = np.sum(np.sum(steps[1:] * steps[:-1], axis=1) < 0)
    return bool(reversals > max(2, _ZIGZAG * len(steps))) or return_point(points) is not None
