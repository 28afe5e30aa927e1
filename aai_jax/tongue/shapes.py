"""Labelled tongue shapes, and their division into training and test tokens."""

from __future__ import annotations

import dataclasses
import hashlib

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from aai_jax.errors import InputError
from aai_jax.tongue.geometry import Geometry

LABELS = ("name", "speaker", "vowel", "token", "split")
FEWEST_TO_TRAIN = 4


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


def split_by_token(shapes: Shapes, seed: int, test_share: float = 0.5) -> Shapes:
    """Deals whole tokens to train and test, evenly within each speaker and vowel.

    Shapes that come with a split keep it.
    """
    if not 0 < test_share < 1:
        raise InputError(f"data.test_share must lie between 0 and 1, not {test_share}.")
    labels = shapes.labels
    if (labels["split"] == "").all():
        labels = labels.assign(split=_deal(labels, np.random.default_rng(seed), test_share))
    else:
        _check_given_split(labels)
    train, test = (labels["split"] == "train").sum(), (labels["split"] == "test").sum()
    if train < FEWEST_TO_TRAIN or not test:
        raise InputError(
            f"There are {train} training and {test} test shapes, but a run needs at least "
            f"{FEWEST_TO_TRAIN} and 1, from different tokens."
        )
    return Shapes(shapes.mm, labels)


def hold_out(train: Shapes, share: float, seed: int) -> tuple[Shapes, Shapes]:
    """Sets whole tokens aside for validation; none if the rest would be too few to train on."""
    aside = _deal(train.labels, np.random.default_rng(seed), share) == "test"
    aside &= np.sum(~aside) >= FEWEST_TO_TRAIN
    return train.where(~aside), train.where(aside)


def _deal(labels: pd.DataFrame, rng: np.random.Generator, test_share: float) -> np.ndarray:
    token = labels.groupby(["speaker", "token"], sort=False).ngroup().to_numpy()
    tokens = labels.iloc[np.unique(token, return_index=True)[1]]
    cell = tokens.groupby(["speaker", "vowel"], sort=False).ngroup().to_numpy()
    shuffled_cell = rng.permutation(cell.max() + 1)[cell]
    speaker = pd.factorize(tokens["speaker"])[0]
    order = np.lexsort((rng.random(len(tokens)), shuffled_cell, speaker))
    is_test = np.empty(len(tokens), dtype=bool)
    is_test[order] = np.diff(np.floor(rng.random() + test_share * np.arange(len(tokens) + 1))) > 0
    return np.where(is_test[token], "test", "train")


def _check_given_split(labels: pd.DataFrame) -> None:
    if (blank := labels["split"] == "").any():
        raise InputError(
            f"{labels['name'][blank].iloc[0]}: no split, though other shapes have one."
        )
    sides = labels.groupby(["speaker", "vowel", "token"])["split"].transform("first")
    if (astride := sides != labels["split"]).any():
        name, token = labels.loc[astride, ["name", "token"]].iloc[0]
        raise InputError(f"{name}: token '{token}' is in two splits; keep its frames together.")
