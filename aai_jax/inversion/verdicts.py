"""A run's scores as plain sentences."""

from collections.abc import Mapping
from typing import Any

_LEAST_GAIN = 0.01  # A smaller r2 is within the luck of a short test set.


def is_of_tracks(scores: Mapping[str, Any]) -> bool:
    return "pcc" in scores["test"]


def baseline_name(scores: Mapping[str, Any]) -> str:
    return "training mean" if is_of_tracks(scores) else "still mean frame"


def beats_baseline(scores: Mapping[str, Any]) -> bool:
    return any(
        scores[name]["r2"] >= _LEAST_GAIN for name in ("test", "test_repaired") if name in scores
    )


def verdict(scores: Mapping[str, Any]) -> str:
    """The result in one sentence."""
    r2, baseline = scores["test"]["r2"], baseline_name(scores)
    figures, frames = f"test r2 {r2:.3f}", ""
    if repaired := scores.get("test_repaired"):
        figures += f", and {repaired['r2']:.3f} on repaired frames"
        if r2 < _LEAST_GAIN:
            r2, frames = repaired["r2"], " once the frames are repaired"
    if is_of_tracks(scores):
        figures += f", mean PCC {scores['test']['pcc']:.3f}"
    if not beats_baseline(scores):
        return (
            f"The model does not beat the {baseline} ({figures}), so do not rely on its "
            "predictions."
        )
    return f"The model beats the {baseline}{frames}, with {r2:.0%} less squared error ({figures})."
