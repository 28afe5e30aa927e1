"""Principal axes of frames or features, without forming their covariance."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Shaped

from aai_jax.data.spool import streamed

_SAMPLE_VALUES = 2**25  # Some 7,000 frames of 68x68.


def sample(
    arrays: Sequence[Shaped[np.ndarray, "_time ..."]], transform: Callable = np.asarray
) -> Shaped[np.ndarray, "some ..."]:
    """Evenly spaced rows of the transformed arrays, as many as `principal_axes` needs."""
    stride = -(-sum(array.size for array in arrays) // _SAMPLE_VALUES)
    return np.concatenate([transform(array)[::stride].copy() for array in streamed(arrays)])


def principal_axes(
    centred: Float[np.ndarray, "rows size"], count: int
) -> tuple[Float[np.ndarray, "count size"], float]:
    """Orthonormal axes, and the RMS of the rows' coordinates, by randomised subspace iteration.

    Axes beyond the rank of the data are zero.
    """
    sketch = np.random.default_rng(0).standard_normal((len(centred), count + 16), np.float32)
    for _ in range(3):
        sketch = np.linalg.qr(centred @ (centred.T @ sketch)).Q
    _, strengths, found = np.linalg.svd(sketch.T @ centred, full_matrices=False)
    axes = np.zeros((count, centred.shape[1]), np.float32)
    axes[: len(found)] = found[:count]
    return axes, float(np.sqrt(np.sum(strengths[:count] ** 2) / (len(centred) * count) + 1e-12))
