"""Phones -> smooth movements. Consonants ride on a slower vowel-to-vowel gesture (Ohman, 1966)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.data.recording import Phone
from aai_jax.phantom.script import (
    CONSONANTS,
    GAP_BY_MANNER,
    GLIDES,
    REST,
    SILENCE,
    VOWELS,
    Vowel,
)

TRACK_RATE = 200
TONGUE_PLACES = ("alveolar", "postalveolar", "velar")

Track = Float[np.ndarray, " time"]


class Gestures(NamedTuple):
    """The state of every articulator over time. Lengths are in pixels."""

    gaps: Float[np.ndarray, "time knots"]
    tip: Track
    jaw: Track
    lips: Track
    rounding: Track
    reach: Float[np.ndarray, "time places"]  # 0..1 of the way to each of `TONGUE_PLACES`
    reach_gap: Track  # what the consonant leaves open once it is there
    velum: Track  # 0 raised .. 1 lowered
    voicing: Track
    pressure: Track  # air behind the constriction, which makes frication and bursts
    aspiration: Track
    pitch: Track  # Hz

    def at(self, times: Track) -> "Gestures":
        """Interpolates tracks sampled at `TRACK_RATE` to `times`, in seconds."""
        position = np.clip(times * TRACK_RATE, 0, len(self.jaw) - 1)
        before = np.minimum(position.astype(int), len(self.jaw) - 2)
        weight = position - before
        return Gestures(*((x[before].T * (1 - weight) + x[before + 1].T * weight).T for x in self))


def perform(phones: Sequence[Phone], rng: np.random.Generator) -> Gestures:
    """Speaks `phones`, each token a little differently, as tracks sampled at `TRACK_RATE`."""
    times = np.arange(int(phones[-1].end * TRACK_RATE) + 2) / TRACK_RATE
    current = np.searchsorted([phone.start for phone in phones], times, side="right") - 1
    labels = np.array([phone.label for phone in phones])

    def during(chosen: Sequence[str], blur: float) -> Track:
        return _smooth(np.isin(labels, chosen)[current].astype(float), blur)

    def reaching(place: str) -> Track:
        return np.minimum(1.25 * during(_consonants(place=place), 0.026), 1)

    gaps, (tip, jaw, lips, rounding) = _vowel_gesture(phones, times, rng)
    oral = [label for label, consonant in CONSONANTS.items() if consonant.place != "glottis"]
    reach_gap = sum(
        gap * during([label for label in _consonants(manner=manner) if label in oral], 0.026)
        for manner, gap in GAP_BY_MANNER.items()
    ) / (during(oral, 0.026) + 1e-9)
    reach = np.stack([reaching(place) for place in TONGUE_PLACES], axis=1)
    closing = reaching("lips")
    # The jaw helps the lips and the tongue tip, and takes the lower lip with it.
    lift = jaw * 0.7 * np.minimum(closing + reach[:, 0] + reach[:, 1] + 0.4 * reach[:, 2], 1)
    lips = lips - 0.6 * lift * (1 - rounding)
    voiceless = [SILENCE, *_consonants(voiced=False)]
    obstruents = _consonants(manner="stop") + _consonants(manner="fricative")
    # Air pressure and an open glottis outlast the closure: hence bursts and voice onset time.
    late = np.maximum(np.arange(len(times)) - round(0.02 * TRACK_RATE), 0)
    pressure = during([label for label in obstruents if label in oral], 0.008)
    unvoiced = during(voiceless, 0.008)
    return Gestures(
        gaps=gaps,
        tip=tip,
        jaw=jaw - lift,
        lips=np.maximum(lips + closing * (reach_gap - lips), 0),
        rounding=np.maximum(rounding, 0.6 * reach[:, 1]),
        reach=reach,
        reach_gap=reach_gap,
        velum=np.minimum(1.2 * during([SILENCE, *_consonants(manner="nasal")], 0.04), 1),
        voicing=(1 - np.maximum(unvoiced, unvoiced[late])) * (1 - 0.6 * pressure),
        pressure=np.maximum(pressure, pressure[late]) * (0.4 + 0.6 * unvoiced[late]),
        aspiration=during(["hh"], 0.012) + 0.5 * during(["p", "t", "k"], 0.008)[late],
        pitch=_intonation(labels, current, rng),
    )


def _consonants(**features: object) -> list[str]:
    return [
        label
        for label, consonant in CONSONANTS.items()
        if all(getattr(consonant, name) == value for name, value in features.items())
    ]


def _vowel_gesture(
    phones: Sequence[Phone], times: Track, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "time knots"], Float[np.ndarray, "4 time"]]:
    """Holds each vowel, glide or pause over its middle, and moves on through the consonants."""
    held = [phone for phone in phones if phone.label not in CONSONANTS]
    targets = np.array(
        [_token(VOWELS.get(GLIDES.get(phone.label, phone.label), REST), rng) for phone in held]
    )
    edges = np.array([(phone.start, phone.end) for phone in held]) + np.array([0.01, -0.01])
    tracks = np.array(
        [
            _smooth(np.interp(times, edges.ravel(), np.repeat(column, 2)), 0.028)
            for column in targets.T
        ]
    )
    return tracks[:-4].T, tracks[-4:]


def _token(vowel: Vowel, rng: np.random.Generator) -> Float[np.ndarray, " parameters"]:
    """One utterance of a vowel: more or less reduced, and off target by a few smooth modes."""
    target, rest = (np.hstack(posture) for posture in (vowel, REST))
    token = target + rng.uniform(-0.03, 0.12) * (rest - target)
    along = np.linspace(0, np.pi, len(vowel.gaps))
    wobble = rng.normal(0, 0.06, 4) @ np.cos(np.arange(4)[:, None] * along)
    token[: len(along)] *= np.exp(wobble)
    token[len(along) :] += rng.normal(0, [1.0, 0.15, 0.08, 0.02])
    return token


def _intonation(labels: np.ndarray, current: np.ndarray, rng: np.random.Generator) -> Track:
    """Pitch that falls through each sentence, with an accent on some phones."""
    steps = np.arange(len(current))
    pauses = np.where(labels[current] == SILENCE, steps, 0)
    last_pause = np.maximum.accumulate(pauses)
    declination = 98 + 34 * np.exp(-(steps - last_pause) / (1.6 * TRACK_RATE))
    return _smooth(declination * np.exp(rng.normal(0, 0.1, len(labels)))[current], 0.07)


def _smooth(track: Track, seconds: float) -> Track:
    radius = int(3 * seconds * TRACK_RATE) + 1
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (seconds * TRACK_RATE)) ** 2)
    return np.convolve(np.pad(track, radius, mode="edge"), kernel / kernel.sum(), mode="valid")
