"""Labelled tongue shapes in millimetres, and the grids that they were measured on."""

from __future__ import annotations

import dataclasses
import hashlib

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from aai_jax.tongue.geometry import Geometry

LABELS = ("name", "speaker", "vowel", "token", "split")
FEWEST_TO_TRAIN = 4  # Three shapes always lie in a plane, so two numbers would fit them exactly.


@dataclasses.dataclass(frozen=True)
class Shapes:
    """Distances from the wall, tip to root, with a row of LABELS for each shape."""

    mm: Float[np.ndarray, "shapes lines"]
    labels: pd.DataFrame

    def __len__(self) -> int:
        return len(self.mm)

    @property
    def speakers(self) -> np.ndarray:
        return self.labels["speaker"].to_numpy(dtype=str)

    @property
    def vowels(self) -> np.ndarray:
        return self.labels["vowel"].to_numpy(dtype=str)

    def where(self, chosen: Bool[np.ndarray, " shapes"]) -> Shapes:
        return Shapes(self.mm[chosen], self.labels[chosen].reset_index(drop=True))

    def part(self, split: str) -> Shapes:
        return self.where((self.labels["split"] == split).to_numpy())

    def fingerprint(self) -> str:
        """Follows the content, whatever the files are called and however they were saved."""
        labels = self.labels[["speaker", "vowel", "split"]].to_csv(index=False)
        return hashlib.sha256(self.mm.round(4).tobytes() + labels.encode()).hexdigest()[:16]


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Shapes, each speaker's grid, and notes on what was inferred or left out."""

    shapes: Shapes
    geometry: dict[str, Geometry]
    notes: list[str]
    simulated: bool = False
    split_rule: int = 2  # The setting `data.split_rule`.
    leak: str = ""  # Under rule 1, what reached training that should not have.
