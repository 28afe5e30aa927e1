"""The brightness of many frames at the same few places between their pixels."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy import sparse


def sampler(
    places: Float[np.ndarray, "copies *shape 2"], image_shape: tuple[int, ...]
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from frames to `[time, *shape]`: the mean brightness of each place's copies.

    It interpolates bilinearly, as one sparse matrix on the few pixels that the places touch.
    A place outside the image takes the nearest pixel.
    """
    height, width = image_shape
    points = np.clip(places, 0, (width - 1, height - 1)).reshape(len(places), -1, 2)
    corners = np.floor(points) + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])[:, None, None]
    weights = np.prod(1 - np.abs(corners - points), axis=-1) / len(places)
    x, y = np.moveaxis(corners.astype(int), -1, 0)
    touched = np.ravel_multi_index((y, x), (height, width), mode="clip").ravel()
    pixels, columns = np.unique(touched, return_inverse=True)
    rows = np.indices(weights.shape)[-1].ravel()
    matrix = sparse.csr_array((weights.ravel().astype(np.float32), (rows, columns)))
    y, x = np.divmod(pixels, width)

    def sample(frames: np.ndarray) -> np.ndarray:
        values = matrix @ frames[:, y, x].T.astype(np.float32)
        return values.T.reshape(len(frames), *places.shape[1:-1])

    return sample
