"""The phantom's recordings, and the true tongue shapes behind them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.data.limits import MAX_SECONDS
from aai_jax.data.recording import Phone, Recording
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.errors import InputError
from aai_jax.phantom import scanner, script, tract, voice
from aai_jax.phantom.gestures import Gestures, perform
from aai_jax.phantom.people import Person, person

FRAME_RATE = 1159 / 50

_CARDINAL_VOWELS = {"a": "aa", "e": "ey", "i": "iy", "o": "ow", "u": "uw"}
_FRAMES_PER_TOKEN = 4


class VowelContours(NamedTuple):
    """Tongue surfaces in pixels, tip to root. Frames of one utterance share a token."""

    contours: Float[np.ndarray, "shapes points 2"]
    vowels: list[str]
    tokens: list[str]


def recording(index: int, seconds: float, seed: int = 0, speaker: str | int = "") -> Recording:
    """Pseudo-sentences with their sound, 68x68 frames and phones; each `index` says others.

    Every `speaker` says the same words with the same timing. See `person` for who there is.
    """
    who = person(speaker)
    audio, phones, gestures, rng = say(index, seconds, seed, who)
    return Recording(
        name=f"{who.name}_{index:03d}",
        audio=audio,
        frames=scanner.scan(gestures, _frame_times(seconds), rng, who),
        frame_rate=FRAME_RATE,
        phones=phones,
        simulated=True,
        speaker="" if speaker == "" else who.name,
    )


def contours(
    index: int, seconds: float, seed: int = 0, speaker: str | int = ""
) -> Float[np.ndarray, "time points 2"]:
    """The true tongue surface, in pixels from tip to root, in each frame of that `recording`."""
    who = person(speaker)
    _, gestures, _ = rehearse(index, seconds, seed, who)
    return who.reshape(tract.tongue_surface(gestures.at(_frame_times(seconds))))


def wall(speaker: str | int = "") -> Float[np.ndarray, "points 2"]:
    """The outer wall in pixels: from the upper teeth along the palate and down the pharynx."""
    return person(speaker).reshape(tract.wall())


def vowel_contours(count: int = 240, seed: int = 0, speaker: str | int = "") -> VowelContours:
    """`count` shapes of a, e, i, o and u, said in turn after various consonants, four a token."""
    if count < 1:
        raise InputError(f"the phantom needs a count of at least 1, not {count}")
    who, rng = person(speaker), _generator(0, seed)
    names = list(_CARDINAL_VOWELS)
    token_of_shape, frame_in_token = np.divmod(np.arange(count), _FRAMES_PER_TOKEN)
    vowels = [names[token % len(names)] for token in range(token_of_shape[-1] + 1)]
    period, onset, release = 0.6, 0.25, 0.35
    phones = []
    for token, vowel in enumerate(vowels):
        start = token * period
        phones += [
            Phone(start, start + onset, script.SILENCE),
            Phone(start + onset, start + release, str(rng.choice(["b", "d", "g", "hh"]))),
            Phone(start + release, start + period, _CARDINAL_VOWELS[vowel]),
        ]
    times = token_of_shape * period + release + 0.05 + frame_in_token / FRAME_RATE
    gestures = who.articulate(perform(phones, rng))
    return VowelContours(
        contours=who.reshape(tract.tongue_surface(gestures.at(times))),
        vowels=[vowels[token] for token in token_of_shape],
        tokens=[f"{vowels[token]}{token // len(names) + 1}" for token in token_of_shape],
    )


def say(
    index: int, seconds: float, seed: int, who: Person
) -> tuple[Audio, tuple[Phone, ...], Gestures, np.random.Generator]:
    """The sound, and then what `rehearse` gives."""
    phones, gestures, rng = rehearse(index, seconds, seed, who)
    if who.number:  # Or all speakers would have the same noise.
        rng = np.random.default_rng([seed, index, who.number])
    return voice.synthesise(gestures, round(seconds * SAMPLE_RATE), rng, who), phones, gestures, rng


def rehearse(
    index: int, seconds: float, seed: int, who: Person
) -> tuple[tuple[Phone, ...], Gestures, np.random.Generator]:
    """The phones and their movements, and the generator that any noise goes on to use."""
    if not 0.1 <= seconds <= MAX_SECONDS:
        raise InputError(f"a phantom recording lasts from 0.1 to {MAX_SECONDS} s, not {seconds}")
    rng = _generator(index, seed)
    phones = script.compose(seconds, rng)
    return phones, who.articulate(perform(phones, rng)), rng


def _generator(index: int, seed: int) -> np.random.Generator:
    if min(index, seed) < 0:
        raise InputError(f"the phantom's seed and index are 0 or more, not {min(index, seed)}")
    return np.random.default_rng([seed, index])


def _frame_times(seconds: float) -> Float[np.ndarray, " time"]:
    return np.arange(round(seconds * FRAME_RATE)) / FRAME_RATE
