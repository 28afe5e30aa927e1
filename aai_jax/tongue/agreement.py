"""How closely predicted tongue shapes follow those traced in the real frames, in millimetres."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from aai_jax import metrics
from aai_jax.data.phones import CLASSES

Distances = Float[np.ndarray, "frames lines"]


def agreement(
    real: Distances,
    predicted: Distances,
    mean_shape: Float[np.ndarray, " lines"],
    classes: Sequence[str],
) -> dict[str, Any]:
    """RMSE and correlation, beside the RMSE of the still mean shape. Black frames are left out.

    `classes` gives each frame's phone class, or "" where there is no alignment.
    """
    traced = np.isfinite(real + predicted).all(axis=1)
    if not traced.any():
        return {}
    real, predicted, kinds = real[traced], predicted[traced], np.array(classes)[traced]

    def errors(chosen: np.ndarray | slice, axis: int | None = None) -> dict[str, Any]:
        return {
            name: np.sqrt(np.mean((real - guess)[chosen] ** 2, axis))
            for name, guess in (("rmse_mm", predicted), ("mean_shape_rmse_mm", mean_shape))
        }

    pcc = np.asarray(metrics.pcc(real, predicted, axis=0))
    return errors(slice(None)) | {
        "pcc": pcc.mean(),
        "per_line": errors(slice(None), axis=0) | {"pcc": pcc},
        "per_class": {
            kind: errors(kinds == kind) | {"frames": np.sum(kinds == kind)}
            for kind in CLASSES
            if kind in kinds
        },
    }
