"""The phantom's speakers. Each is the first one, reshaped by a smooth map and given a new voice.

One map moves the tissues, the wall and the true tongue surface, so they all still agree.
"""

import dataclasses
import functools
import re

import numpy as np
from jaxtyping import Float

from aai_jax.errors import InputError
from aai_jax.phantom.gestures import Gestures
from aai_jax.phantom.tract import CENTRE

SIZE = 68  # of an image, in pixels
TRACT_CM = 17.0  # the first speaker's


@dataclasses.dataclass(frozen=True)
class Person:
    """How a speaker differs from the first one."""

    name: str
    number: int  # seeds the small features of the head
    depth: float = 1.0  # the head's scale from front to back
    height: float = 1.0
    jut: float = 0.0  # pixels by which the head leans forwards, for each pixel further down
    dome: float = 0.0  # pixels by which the hard palate is higher
    fronting: float = 0.0  # the log of how much narrower vowels are at the tongue's tip
    tract_cm: float = TRACT_CM
    pitch: float = 1.0  # as a multiple of the first speaker's

    def reshape(self, points: Float[np.ndarray, "*shape 2"]) -> Float[np.ndarray, "*shape 2"]:
        """Where points of the first speaker's head lie in this one."""
        if not self.number:
            return points
        shift = (points - CENTRE) @ np.array([[self.depth - 1, 0], [-self.jut, self.height - 1]])
        x, y = np.moveaxis(points, -1, 0)
        places = np.array([_PALATE, *_LANDMARKS])
        squares = (x[..., None] - places[:, 0]) ** 2 + (y[..., None] - places[:, 1]) ** 2
        shift += np.exp(-0.5 * squares / _REACH**2) @ self._landmark_shifts
        # The scalp and the neck run out of the image, and must go on doing so.
        return points + shift * np.clip(np.minimum(points, SIZE - points) / _MARGIN, 0, 1)

    def articulate(self, gestures: Gestures) -> Gestures:
        """The same movements, with this speaker's own shape of the tongue in vowels."""
        along = np.linspace(-1, 1, gestures.gaps.shape[1])
        return gestures._replace(gaps=gestures.gaps * np.exp(self.fronting * along))

    @functools.cached_property
    def _landmark_shifts(self) -> Float[np.ndarray, "landmarks 2"]:
        turns = np.random.default_rng([0, self.number]).uniform(0, 2 * np.pi, len(_LANDMARKS))
        shifts = _LANDMARK_SHIFT * np.stack([np.cos(turns), np.sin(turns)], axis=1)
        return np.vstack([(0, -self.dome), shifts])


_PALATE = (30, 22)
# The nose, the forehead, the base of the skull, the back of the head, two vertebrae and the chin.
_LANDMARKS = ((13, 15), (27, 6), (44, 11), (59, 20), (57, 36), (57, 53), (19, 45))
_LANDMARK_SHIFT, _REACH = 2.2, 6.0  # pixels; gentle enough that the map never folds
_MARGIN = 14  # pixels from the image's edge over which the map fades

_NAMED = (
    Person("phantom", 0),
    Person("woman", 1, 0.92, 0.86, 0.06, -0.8, 0.12, tract_cm=14.6, pitch=1.8),
    Person("child", 2, 0.80, 0.74, -0.08, -1.2, -0.10, tract_cm=12.6, pitch=2.3),
    Person("bass", 3, 1.06, 1.14, -0.06, 1.6, -0.15, tract_cm=18.8, pitch=0.78),
)
SPEAKERS = tuple(each.name for each in _NAMED)
_NUMBERED = re.compile(r"phantom([4-9]|[1-9]\d+)")
_GOLDEN = (5**0.5 - 1) / 2


def is_speaker(name: str) -> bool:
    return name.lower() in SPEAKERS or bool(_NUMBERED.fullmatch(name.lower()))


def person(speaker: str | int = "") -> Person:
    """One of `SPEAKERS`, by name or index, or a further one: 4 or `phantom4`, and so on."""
    if isinstance(speaker, str):
        name = speaker.lower() or SPEAKERS[0]
    else:
        name = SPEAKERS[speaker] if 0 <= speaker < len(SPEAKERS) else f"phantom{speaker}"
    if name in SPEAKERS:
        return _NAMED[SPEAKERS.index(name)]
    if match := _NUMBERED.fullmatch(name):
        return _drawn(name, int(match[1]))
    raise InputError(
        f"the phantom has no speaker {speaker}; there are {', '.join(SPEAKERS)}, and phantom4, "
        "phantom5 and so on"
    )


def _drawn(name: str, number: int) -> Person:
    """Even numbers are smaller, with higher voices. Steps of the golden ratio keep sizes apart."""
    rng, share = np.random.default_rng([1, number]), number // 2 * _GOLDEN % 1
    size, pitch = (0.97 + 0.16 * share, 1.2 - 0.4 * share)
    if number % 2 == 0:
        size, pitch = (0.80 + 0.14 * share, 2.1 - 0.5 * share)
    oval, jut, dome, fronting = (rng.uniform(-1, 1, 4) * (0.06, 0.12, 1.6, 0.15)).tolist()
    depth, height = size * (1 + oval), size * (1 - oval)
    return Person(name, number, depth, height, jut, dome, fronting, TRACT_CM * size, pitch)
