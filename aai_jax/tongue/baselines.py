"""The classical tongue models: two principal components, and two PARAFAC factors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import khatri_rao, orthogonal_procrustes


class Pca(NamedTuple):
    """The best plane through centred shapes. A step of 1 in a code moves the tongue 1 mm RMS."""

    axes: Float[np.ndarray, "2 lines"]  # Orthogonal, each with a root mean square of 1.

    @classmethod
    def fit(
        cls, centred: Float[np.ndarray, "shapes lines"], directions: Float[np.ndarray, "lines 2"]
    ) -> Pca:
        """The codes are turned within the plane to follow the tongue: backwards, then upwards.

        `directions` are the grid's, with the lips to the left and y up.
        """
        axes = np.linalg.eigh(centred.T @ centred)[1][:, -2:].T * np.sqrt(centred.shape[1])
        # Whitened, so that the tongue's larger movement along one axis does not tilt the other.
        left, _, right = np.linalg.svd(directions, full_matrices=False)
        return cls(orthogonal_procrustes(axes.T, left @ right)[0].T @ axes)

    def encode(self, centred: Float[np.ndarray, "n lines"]) -> Float[np.ndarray, "n 2"]:
        return centred @ self.axes.T / self.axes.shape[1]

    def decode(self, codes: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, "n lines"]:
        return codes @ self.axes


class Parafac(NamedTuple):
    """table[s, v, l] = sum over the two factors of speakers[s] * vowels[v] * lines[l]."""

    speakers: Float[np.ndarray, "speakers 2"]
    vowels: Float[np.ndarray, "vowels 2"]
    lines: Float[np.ndarray, "lines 2"]
    r: float  # Between the fitted and the centred table.
    rmse_mm: float


def parafac(table: Float[np.ndarray, "speakers vowels lines"], starts: int = 4) -> Parafac:
    """Harshman et al.'s (1977) model of a table centred across vowels: the best of several fits."""
    centred = table - table.mean(axis=1, keepdims=True)
    fits = (_alternate(centred, np.random.default_rng(start)) for start in range(starts))
    return min(fits, key=lambda fit: fit.rmse_mm)


def _alternate(table: np.ndarray, rng: np.random.Generator) -> Parafac:
    """Alternating least squares."""
    factors = [rng.normal(size=(size, 2)) for size in table.shape]
    error = np.inf
    for _ in range(500):
        for mode, size in enumerate(table.shape):
            others = khatri_rao(*factors[:mode], *factors[mode + 1 :])
            unfolded = np.moveaxis(table, mode, 0).reshape(size, -1)
            factors[mode] = np.linalg.lstsq(others, unfolded.T)[0].T
        fitted = np.einsum("sf,vf,lf->svl", *factors)
        previous, error = error, float(np.sqrt(np.mean((fitted - table) ** 2)))
        if previous - error < 1e-8:
            break
    r = float(np.corrcoef(fitted.ravel(), table.ravel())[0, 1])
    return Parafac(factors[0], factors[1], factors[2], r, error)
