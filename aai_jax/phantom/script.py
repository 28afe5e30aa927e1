"""What the phantom says: pseudo-sentences of ARPAbet phones, and each phone's targets."""

from typing import NamedTuple

import numpy as np

from aai_jax.data.recording import Phone

SILENCE = "sil"


class Vowel(NamedTuple):
    """A posture of the whole tract. Lengths are in pixels."""

    gaps: tuple[float, ...]  # wall to tongue at `tract.KNOT_ANGLES`, tip to root
    tip: float  # the angle at which the tongue ends: larger is further back
    jaw: float  # how far the chin drops
    lips: float  # the opening between the lips
    rounding: float  # 0 spread .. 1 protruded


class Consonant(NamedTuple):
    """A constriction laid over the vowels on either side."""

    place: str  # one of `gestures.TONGUE_PLACES`, "lips" or "glottis"
    manner: str  # a key of `GAP_BY_MANNER`
    voiced: bool


# fmt: off
VOWELS = {
    "iy": Vowel((3.0, 1.2, 0.6, 0.7, 1.9, 4.4, 6.2, 6.6, 6.8), 30, 0.6, 3.2, 0.0),
    "ih": Vowel((3.4, 2.0, 1.4, 1.5, 2.4, 3.9, 4.8, 4.9, 5.6), 29, 1.2, 3.5, 0.1),
    "ey": Vowel((3.8, 2.3, 1.5, 1.5, 2.4, 4.1, 5.0, 4.8, 5.2), 27, 1.8, 4.0, 0.0),
    "eh": Vowel((4.3, 3.6, 3.0, 2.7, 2.9, 3.4, 3.4, 3.1, 4.2), 25, 2.4, 4.5, 0.1),
    "ae": Vowel((4.8, 4.9, 4.5, 4.0, 3.7, 3.5, 2.7, 1.9, 3.2), 18, 3.6, 5.6, 0.0),
    "aa": Vowel((6.2, 7.4, 7.4, 6.2, 4.3, 2.6, 1.2, 0.7, 2.2), 14, 4.0, 5.6, 0.1),
    "ah": Vowel((5.0, 5.4, 5.2, 4.5, 3.4, 2.7, 2.0, 1.9, 3.6), 24, 2.3, 3.9, 0.2),
    "ao": Vowel((7.0, 7.8, 7.4, 5.8, 3.4, 1.6, 0.8, 0.9, 2.8), 20, 3.2, 3.2, 0.7),
    "ow": Vowel((7.0, 7.2, 6.3, 4.3, 2.0, 1.0, 1.2, 2.1, 4.2), 26, 2.1, 1.9, 0.9),
    "uh": Vowel((5.6, 5.4, 4.5, 3.0, 1.7, 1.6, 2.4, 3.3, 4.9), 29, 1.4, 2.0, 0.7),
    "uw": Vowel((5.8, 5.0, 3.2, 1.3, 0.7, 1.6, 3.9, 5.6, 6.6), 33, 0.8, 1.1, 1.0),
}
REST = Vowel((2.6, 2.2, 2.0, 1.9, 2.0, 2.8, 3.6, 3.8, 4.8), 32, 0.5, 0.8, 0.2)
# fmt: on
GLIDES = {"w": "uw", "y": "iy"}
CONSONANTS = {
    "p": Consonant("lips", "stop", voiced=False),
    "b": Consonant("lips", "stop", voiced=True),
    "m": Consonant("lips", "nasal", voiced=True),
    "f": Consonant("lips", "fricative", voiced=False),
    "v": Consonant("lips", "fricative", voiced=True),
    "t": Consonant("alveolar", "stop", voiced=False),
    "d": Consonant("alveolar", "stop", voiced=True),
    "n": Consonant("alveolar", "nasal", voiced=True),
    "s": Consonant("alveolar", "fricative", voiced=False),
    "z": Consonant("alveolar", "fricative", voiced=True),
    "l": Consonant("alveolar", "approximant", voiced=True),
    "sh": Consonant("postalveolar", "fricative", voiced=False),
    "k": Consonant("velar", "stop", voiced=False),
    "g": Consonant("velar", "stop", voiced=True),
    "ng": Consonant("velar", "nasal", voiced=True),
    "hh": Consonant("glottis", "fricative", voiced=False),
}
# A closure aims beyond the wall, so that the tongue flattens against it.
GAP_BY_MANNER = {"stop": -0.5, "nasal": -0.5, "fricative": 0.3, "approximant": 0.7}

_ONSETS = [label for label in (*CONSONANTS, *GLIDES) if label != "ng"]
_CODAS = ["m", "n", "ng", "s", "z", "l", "t", "k", "p", "sh"]
_LEAST_PAUSE = 0.15


def compose(seconds: float, rng: np.random.Generator) -> tuple[Phone, ...]:
    """Phones that fill `seconds` without a gap, and start and end with silence."""
    phones: list[Phone] = []
    now, pause = 0.0, rng.uniform(0.2, 0.4)
    while True:
        sentence = _sentence(now + pause, seconds - _LEAST_PAUSE, rng)
        if not sentence:
            return (*phones, Phone(now, seconds, SILENCE))
        phones += [Phone(now, sentence[0].start, SILENCE), *sentence]
        now, pause = sentence[-1].end, rng.uniform(0.4, 0.8)


def _sentence(start: float, latest_end: float, rng: np.random.Generator) -> list[Phone]:
    phones: list[Phone] = []
    tempo = rng.uniform(0.9, 1.15)
    now = round(start, 3)
    for _ in range(rng.integers(5, 10)):
        labels = _word(rng)
        typical = np.array([0.17 if label in VOWELS else 0.095 for label in labels])
        lengths = typical * tempo * rng.uniform(0.8, 1.25, len(labels))
        edges = [now, *np.round(now + np.cumsum(lengths), 3).tolist()]
        if edges[-1] > latest_end:
            break
        word = "".join(labels)
        phones += [Phone(edges[k], edges[k + 1], label, word) for k, label in enumerate(labels)]
        now = edges[-1]
    return phones


def _word(rng: np.random.Generator) -> list[str]:
    slots = [_ONSETS, list(VOWELS)] * int(rng.integers(1, 3))
    if rng.random() < 0.35:
        slots.append(_CODAS)
    return [choices[rng.integers(len(choices))] for choices in slots]
