"""Scores of predicted tracks, for each channel over all frames. Gaps in the truth are left out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.inversion.intervals import Estimate, Values

SCORE_NAMES = {"pcc": "PCC", "rmse": "RMSE", "r2": "r²", "coverage": "coverage"}


class Compared(NamedTuple):
    """One recording's real tracks, and what was predicted for them."""

    name: str
    real: Values
    estimate: Estimate


def summarise(
    recordings: Sequence[Compared], mean: Float[np.ndarray, " channels"]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's scores, and those of always predicting each channel's training `mean`."""
    real = np.concatenate([each.real for each in recordings])
    values, low, high = (
        np.concatenate(parts) for parts in zip(*(it.estimate[1:] for it in recordings), strict=True)
    )
    ours, still = {}, {}
    for index, channel in enumerate(recordings[0].estimate.channels):
        truth, lower, upper = real[:, index], low[:, index], high[:, index]
        still[channel.name] = agreement(truth, np.full_like(truth, mean[index]), mean[index])
        known = np.isfinite(truth)
        ours[channel.name] = agreement(truth, values[:, index], mean[index]) | {
            "coverage": _mean(((lower <= truth) & (truth <= upper))[known]),
            "width": _mean((upper - lower)[known]),
            "wide_over_narrow": _wide_over_narrow(
                (truth - values[:, index])[known], (upper - lower)[known]
            ),
            "frames": int(known.sum()),
            "unit": channel.unit,
        }
    return _with_means(ours), _with_means(still)


def agreement(
    real: Float[np.ndarray, " time"], predicted: Float[np.ndarray, " time"], mean: Any
) -> dict[str, Any]:
    """A score that is not defined, such as the PCC of a constant, is NaN."""
    known = np.isfinite(real + predicted)
    real, predicted = real[known].astype(float), predicted[known].astype(float)
    error, baseline = _mean((predicted - real) ** 2), _mean((mean - real) ** 2)
    both_move = known.any() and np.ptp(real) > 0 and np.ptp(predicted) > 0
    return {
        "pcc": float(np.corrcoef(real, predicted)[0, 1]) if both_move else np.nan,
        "rmse": error**0.5,
        "r2": 1 - error / baseline if baseline else np.nan,
    }


def _wide_over_narrow(
    errors: Float[np.ndarray, " time"], widths: Float[np.ndarray, " time"]
) -> float:
    """The RMSE in the third of the frames with the widest intervals, over that in the narrowest."""
    narrow, _, wide = (_mean(it**2) for it in np.array_split(errors[np.argsort(widths)], 3))
    return (wide / narrow) ** 0.5 if narrow else np.nan


def _with_means(per_channel: dict[str, dict[str, Any]]) -> dict[str, Any]:
    def over_channels(name: str) -> float:
        scores = np.array([each.get(name, np.nan) for each in per_channel.values()])
        return _mean(scores[np.isfinite(scores)])

    names = (*SCORE_NAMES, "wide_over_narrow")
    return {name: over_channels(name) for name in names} | {"per_channel": per_channel}


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
