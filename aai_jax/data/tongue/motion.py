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

    @property
    def columns(self) -> Measures:
        """All that is in millimetres, by its name in a table: `g1` to `gN`, then the measures."""
        lines = {f"g{line}": column for line, column in enumerate(self.distances.T, start=1)}
        return lines | self.measures

    @property
    def tracks(self) -> Float[np.ndarray, "time columns"]:
        return np.stack(list(self.columns.values()), axis=1, dtype=np.float32)
