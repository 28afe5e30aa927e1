"""Ridge regression from sums of products, with its penalty chosen on held-out data."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

Moments = Float[np.ndarray, "_inputs _columns"]  # X'X beside X'Y.

_PENALTIES = np.logspace(-6, 0, 13)  # As shares of the inputs' total variance.


def moments(x: Float[np.ndarray, "rows inputs"], y: Float[np.ndarray, "rows outputs"]) -> Moments:
    return np.hstack([x.T @ x, x.T @ y]).astype(np.float64)


def solve(folds: Sequence[Moments], valid: Moments) -> Float[np.ndarray, "inputs outputs"]:
    """The kernel of all the folds. If there are several, each also helps to choose the penalty."""
    whole = sum(folds[1:], start=folds[0])
    kernels = _kernels(whole)
    errors = _errors(kernels, valid)
    if len(folds) > 1:
        errors += sum(_errors(_kernels(whole - fold), fold) for fold in folds)
    return kernels[errors.argmin()].astype(np.float32)


def _kernels(moments: Moments) -> Float[np.ndarray, "penalties inputs outputs"]:
    gram, cross = np.hsplit(moments, [len(moments)])
    variances, axes = np.linalg.eigh(gram)
    shrunk = axes.T @ cross / (variances + _PENALTIES[:, None] * variances.sum())[..., None]
    return axes @ shrunk


def _errors(
    kernels: Float[np.ndarray, "penalties inputs outputs"], moments: Moments
) -> Float[np.ndarray, " penalties"]:
    """Each kernel's summed squared error, less that of predicting zero."""
    gram, cross = np.hsplit(moments, [len(moments)])
    return np.sum(kernels * (gram @ kernels - 2 * cross), axis=(1, 2))
