"""How well a tongue model restores shapes, and how well its map separates vowels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree, distance

from aai_jax.data.tongue.shapes import Shapes
from aai_jax.tongue.model import TongueModel

Codes = Float[np.ndarray, "shapes 2"]
Scores = dict[str, float]

_MOST_FOR_SILHOUETTE = 3000  # It compares every pair.


class Errors(NamedTuple):
    """For each shape, across its grid lines."""

    rmse_mm: Float[np.ndarray, " shapes"]
    pcc: Float[np.ndarray, " shapes"]

    @classmethod
    def between(cls, mm: np.ndarray, restored: np.ndarray) -> Errors:
        a, b = (rows - rows.mean(axis=1, keepdims=True) for rows in (mm, restored))
        norms = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        pcc = np.sum(a * b, axis=1) / np.maximum(norms, 1e-12)
        return cls(np.sqrt(np.mean((mm - restored) ** 2, axis=1)), pcc)

    def summary(self, widest: float) -> Scores:
        """`rmse` is on the paper's 0..1 scale."""
        rmse_mm = float(np.sqrt(np.mean(self.rmse_mm**2)))
        return {"rmse_mm": rmse_mm, "rmse": rmse_mm / widest, "pcc": float(self.pcc.mean())}


def round_trip(model: TongueModel, shapes: Shapes) -> tuple[Codes, Errors]:
    """Each shape's code, and how far its decoded shape is from it."""
    model = model.meeting(shapes)
    codes = model.encode(shapes.mm, shapes.speakers)
    return codes, Errors.between(shapes.mm, model.decode(codes, shapes.speakers))


def score(model: TongueModel, test: Shapes, train: Shapes | None) -> Scores:
    """Without `train`, a shape's neighbours are the model's mean vowels."""
    codes, errors = round_trip(model, test)
    if train is None:
        vowels = model.vowels
        known, names = np.reshape(list(vowels.values()), (-1, 2)), np.array(list(vowels), dtype=str)
    else:
        known, names = model.encode(train.mm, train.speakers), train.vowels
    return errors.summary(model.statistics.widest) | {
        "silhouette": silhouette(codes, test.vowels),
        "neighbour_accuracy": neighbour_accuracy(known, names, codes, test.vowels),
        "speaker_silhouette": silhouette(codes, test.speakers),
    }


def over_seeds(scores: Sequence[Scores]) -> dict[str, float]:
    """Each score's mean, and its standard deviation under `NAME_sd`."""
    table = {name: [each[name] for each in scores] for name in scores[0]}
    degrees = int(len(scores) > 1)
    return {name: float(np.mean(values)) for name, values in table.items()} | {
        f"{name}_sd": float(np.std(values, ddof=degrees)) for name, values in table.items()
    }


def silhouette(codes: Codes, labels: np.ndarray) -> float:
    """Rousseeuw's mean silhouette of the labelled codes, -1..1; NaN unless there are clusters."""
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(labels != ""))
    chosen = chosen[:_MOST_FOR_SILHOUETTE]
    names, own, sizes = np.unique(labels[chosen], return_inverse=True, return_counts=True)
    if not 1 < len(names) < len(chosen):
        return np.nan
    member = own[:, None] == np.arange(len(names))
    totals = distance.cdist(codes[chosen], codes[chosen]) @ member
    within = totals[member] / np.maximum(sizes[own] - 1, 1)
    nearest = np.where(member, np.inf, totals / sizes).min(axis=1)
    widths = (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-12)
    return float(np.mean(widths * (sizes[own] > 1)))


def neighbour_accuracy(
    known: Float[np.ndarray, "known 2"], known_labels: np.ndarray, codes: Codes, labels: np.ndarray
) -> float:
    """The share of labelled codes whose nearest known code has the same label."""
    guides, asked = known_labels != "", labels != ""
    if len(set(known_labels[guides])) < 2 or not asked.any():
        return np.nan
    _, nearest = KDTree(known[guides]).query(codes[asked])
    return float(np.mean(known_labels[guides][nearest] == labels[asked]))
