"""Ridge regression from sums of products, with its penalty chosen on held-out data."""

import collections
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import ArrayLike, Float, Int

Moments = Float[np.ndarray, "_inputs _columns"]  # X'X beside X'Y.

_PENALTIES = np.logspace(-6, 0, 13)  # As shares of the inputs' total variance.


def moments(x: Float[np.ndarray, "rows inputs"], y: Float[np.ndarray, "rows outputs"]) -> Moments:
    """Rows with a gap in `y` are left out."""
    whole = np.isfinite(y).all(axis=1)
    x, y = x[whole], y[whole]
    return np.hstack([x.T @ x, x.T @ y]).astype(np.float64)


def around_gaps(
    targets: Sequence[Float[ArrayLike, "_rows outputs"]],
    solve_for: Callable[[Int[np.ndarray, " _columns"]], np.ndarray],
) -> Float[np.ndarray, "... outputs"]:
    """Solves columns together if they have the same gaps, so that no gap costs another its rows."""
    known = np.concatenate([np.isfinite(np.asarray(each)) for each in targets])
    groups = collections.defaultdict(list)
    for column in np.flatnonzero(known.any(axis=0)):
        groups[np.packbits(known[:, column]).tobytes()].append(column)
    solved = np.concatenate([solve_for(np.array(it)) for it in groups.values()], axis=-1)
    kernel = np.zeros((*solved.shape[:-1], known.shape[1]), np.float32)
    kernel[..., np.concatenate(list(groups.values()))] = solved
    return kernel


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
    penalties = _PENALTIES[:, None] * (variances.sum() or 1)  # A fold may hold only gaps.
    shrunk = axes.T @ cross / (variances + penalties)[..., None]
    return axes @ shrunk


def _errors(
    kernels: Float[np.ndarray, "penalties inputs outputs"], moments: Moments
) -> Float[np.ndarray, " penalties"]:
    """Each kernel's summed squared error, less that of predicting zero."""
    gram, cross = np.hsplit(moments, [len(moments)])
    return np.sum(kernels * (gram @ kernels - 2 * cross), axis=(1, 2))
