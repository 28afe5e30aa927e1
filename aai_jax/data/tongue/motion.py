"""What is measured in each frame of a video."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Measures = dict[str, Float[np.ndarray, " time"]]


class Tongue(NamedTuple):
    """A tongue through time: in millimetres, in pixels and, with a tongue run, on its map."""

    distances: Float[np.ndarray, "time lines"]
    points: Float[np.ndarray, "time lines 2"]
    codes: Float[np.ndarray, "time 2"] | None
    measures: Measures = {}  # mm, in the order of `measures.MEASURES`  # noqa: RUF012
