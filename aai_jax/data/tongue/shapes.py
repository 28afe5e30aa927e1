"""Labelled tongue shapes in millimetres, and the grids that they were measured on."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from aai_jax.data.tongue.geometry import Geometry, schematic
from aai_jax.errors import InputError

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


@dataclasses.dataclass(frozen=True, repr=False)
class ShapeCorpus:
    """Shapes, each speaker's grid, and notes on what was inferred or left out."""

    shapes: Shapes
    geometry: dict[str, Geometry]
    notes: list[str]
    simulated: bool = False
    split_rule: int = 2  # The setting `data.split_rule`.
    leak: str = ""  # Under rule 1, what reached training that should not have.
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Its `config.data`.

    @classmethod
    def from_arrays(
        cls,
        mm: ArrayLike,
        *,
        vowels: Sequence[Any] | None = None,
        speakers: Sequence[Any] | None = None,
        tokens: Sequence[Any] | None = None,
        splits: Sequence[str] | None = None,
    ) -> ShapeCorpus:
        """Shapes from `[shapes, lines]` of millimetres, tip to root, with a label for each shape.

        Frames of one utterance need one token, so that a split keeps them together. Without
        `splits` ("train", "valid" or "test"), training deals the tokens.
        """
        distances = np.array(mm, dtype=float)
        if distances.ndim != 2 or distances.shape[1] < 3 or not np.isfinite(distances).all():
            raise InputError("mm must be [shapes, lines] with 3 or more lines, and hold no NaN")
        count, lines = distances.shape
        given = {"speaker": speakers, "vowel": vowels, "token": tokens, "split": splits}
        labels = pd.DataFrame({"name": [f"shape {index}" for index in range(count)]})
        for label, values in given.items():
            if values is None:
                labels[label] = labels["name"] if label == "token" else ""
            elif np.shape(values) == (count,):
                labels[label] = np.asarray(values, dtype=str)
            else:
                raise InputError(f"{label}s must have one entry for each of the {count} shapes")
        if splits is not None and not set(splits) <= {"train", "valid", "test"}:
            raise InputError("splits must be train, valid or test")
        geometry = dict.fromkeys(sorted(set(labels["speaker"])), schematic(lines))
        return cls(Shapes(distances, labels), geometry, notes=[])

    def __repr__(self) -> str:
        counts = self.shapes.labels["split"].value_counts().to_dict()
        return f"ShapeCorpus({counts}, speakers {list(self.geometry)})"

    @property
    def train(self) -> Shapes:
        return self.shapes.part("train")

    @property
    def valid(self) -> Shapes:
        return self.shapes.part("valid")

    @property
    def test(self) -> Shapes:
        return self.shapes.part("test")

    def fingerprint(self) -> str:
        return self.shapes.fingerprint()


def is_loss(note: str) -> bool:
    """Whether a corpus's note tells of shapes that are not used."""
    return "left out" in note or "skipped" in note
