"""The two points that a wall may come with, which place the lips and the velum."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class Landmarks(NamedTuple):
    """x and y in pixels, like the wall. Either may be missing."""

    lips: Float[np.ndarray, "2"] | None = None  # where the lips meet
    velum: Float[np.ndarray, "2"] | None = None  # where the raised velum meets the rear wall

    def given(self) -> dict[str, Float[np.ndarray, "2"]]:
        return {part: point for part, point in self._asdict().items() if point is not None}


NO_LANDMARKS = Landmarks()
