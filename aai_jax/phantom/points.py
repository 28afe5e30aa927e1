"""The points that a user would click on the phantom, beside its wall."""

import numpy as np

from aai_jax.data.tongue.landmarks import Landmarks
from aai_jax.phantom.people import person

# The first speaker's, in pixels, read from the outlines in `anatomy`.
_LIPS, _VELUM = (17.5, 29.0), (48.5, 25.0)


def landmarks(speaker: str | int = "") -> Landmarks:
    """Where the lips meet, and where the raised velum meets the rear wall."""
    return Landmarks(*person(speaker).reshape(np.array([_LIPS, _VELUM])))
