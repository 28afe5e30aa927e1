"""The network's inputs for a corpus, in the speakers' own voices and in others.

Only the inputs are kept, so an encoder's thousands of columns are never held for a whole corpus.
"""

import functools
import itertools
import math
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import aai_jax
from aai_jax.data.spool import streamed
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.features import voices
from aai_jax.features.clock import fit_length
from aai_jax.inversion.analyser import Analyser, Scaler
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.front_ends import Features, FrontEnd
from aai_jax.inversion.level import LevelModel
from aai_jax.jobs.inversion.feature_cache import Arrays, cached, digest
from aai_jax.progress import progress
from aai_jax.threads import two_at_a_time

# A voice should last long enough to be normalised away, but a short corpus needs many voices too.
_SECONDS_PER_VOICE, _ENOUGH_VOICES = (6, 25), 64
_MOST_CHANGED_SECONDS = 3600  # A long corpus has many voices even in a single copy.


class Copies(NamedTuple):
    """How often a sound is spoken again, and for how long one voice speaks at most."""

    number: int = 0
    seconds: float = 0.0

    @classmethod
    def of_corpus(cls, wanted: int, seconds: float) -> "Copies":
        number = min(wanted, max(1, int(_MOST_CHANGED_SECONDS / seconds)))
        return cls(number, float(np.clip(number * seconds / _ENOUGH_VOICES, *_SECONDS_PER_VOICE)))


class Sound(NamedTuple):
    """An utterance as the features see it."""

    audio: Audio
    steps: int
    level_db: float
    levels: LevelModel | None
    copies: Copies

    @classmethod
    def of(
        cls, utterance: Utterance, levels: LevelModel | None, rate: float, copies: Copies
    ) -> "Sound":
        audio = utterance.recording.audio
        return cls(audio, utterance.steps(rate), utterance.level_db, levels, copies)


class _Raw(NamedTuple):
    own: Features
    other_voices: list[list[Features]]  # For each copy, its pieces in order of time.


class Extractor:
    """Computes each sound's features once, and not at all if they are in the cache."""

    def __init__(self, front_end: FrontEnd, rate: float, changes_voices: bool) -> None:
        self._front_end, self._rate, self._changes_voices = front_end, rate, changes_voices
        self._waiting: dict[str, _Raw | None] = {}  # Computed for `fit`, and not yet asked for.

    def fit(self, train: Sequence[Sound], encoder_axes: int) -> Analyser:
        """On all the sounds or, if the features are very wide, on an even sample of them."""
        steps = sum(each.steps for each in train)
        sample = train[:: max(1, math.ceil(steps / self._front_end.steps_to_fit))]
        keys = list(map(digest, streamed(sample)))

        def compute() -> Arrays:
            found = self._each(self._raw, sample)
            self._waiting = dict(zip(keys, found, strict=True))
            own = [each.own for each in found]
            others = [piece for each in found for copy in each.other_voices for piece in copy]
            fitted = Analyser.fit(self._front_end, self._rate, own, others, encoder_axes)
            return fitted.scaler.to_checkpoint()

        arrays = self._cached(("scaler", keys, encoder_axes), compute)
        return Analyser(self._front_end, self._rate, Scaler.from_checkpoint(arrays))

    def inputs(self, analyser: Analyser, sounds: Sequence[Sound]) -> list[Arrays]:
        """For each sound its "inputs" and, if it has copies, its "other_voices"."""
        scaling = digest(analyser.scaler, analyser.fills_pauses)

        def compute(sound: Sound, key: str) -> Arrays:
            own, others = self._waiting.pop(key, None) or self._raw(sound)
            copies = [np.concatenate(list(map(analyser.inputs, pieces))) for pieces in others]
            changed = {"other_voices": np.stack(copies, 1, dtype=np.float16)} if copies else {}
            return {"inputs": analyser.inputs(own)} | changed

        def of(sound: Sound) -> Arrays:
            key = digest(sound)
            return self._cached((key, scaling), lambda: compute(sound, key))

        return self._each(of, sounds)

    def _each[Result](
        self, function: Callable[[Sound], Result], sounds: Sequence[Sound]
    ) -> list[Result]:
        in_threads = map if self._front_end.uses_every_core else two_at_a_time
        results = in_threads(function, streamed(sounds))
        return list(progress(results, "features", total=len(sounds)))

    def _cached(self, key: tuple[object, ...], compute: Callable[[], Arrays]) -> Arrays:
        if not (self._changes_voices or self._front_end.needs_projection):
            return compute()  # That is as quick as reading it.
        return cached((self._signature, *key), compute)

    @functools.cached_property
    def _signature(self) -> str:
        """The features of a fixed sound, which change if the code or an encoder's weights do."""
        times = np.arange(SAMPLE_RATE // 2, dtype=np.float32) / SAMPLE_RATE
        buzz = times * 140 % 1 * times
        rows = self._front_end(buzz, self._rate)
        changed = _in_other_voices(buzz, 1) if self._changes_voices else []
        return digest(aai_jax.__version__, self._rate, rows, changed)

    def _raw(self, sound: Sound) -> _Raw:
        own = self._rows(sound.audio, sound.level_db, sound.steps)
        if not sound.copies.number:
            return _Raw(own, [])
        count = math.ceil(len(sound.audio) / SAMPLE_RATE / sound.copies.seconds)
        pieces = []
        for first, stop in itertools.pairwise(np.arange(count + 1) * sound.steps // count):
            start, end = (round(step / self._rate * SAMPLE_RATE) for step in (first, stop))
            audio = sound.audio[start:end]
            level_db = sound.levels.level_db(audio) if sound.levels else 0.0
            changed = _in_other_voices(audio, sound.copies.number)
            rows = [self._rows(each, level_db, int(stop - first)) for each in changed]
            pieces.append([each.astype(np.float16) for each in rows])
        return _Raw(own, [list(copy) for copy in zip(*pieces, strict=True)])

    def _rows(self, audio: Audio, level_db: float, steps: int) -> Features:
        return fit_length(self._front_end(audio, self._rate, level_db), steps)


def _in_other_voices(audio: Audio, count: int) -> list[Audio]:
    """The voices depend on the sound alone, so that all of a sweep's seeds can share them."""
    speech, seed = voices.Speech.of(audio), zlib.crc32(np.ascontiguousarray(audio).data)
    generators = (np.random.default_rng([seed, copy]) for copy in range(count))
    return [voices.speak(speech, voices.NewVoice.draw(it, speech.pitch), it) for it in generators]
