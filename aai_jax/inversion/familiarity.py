"""Whether a voice is one that the model learnt from, and what to expect if it is not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aai_jax.data.waveforms import Audio
from aai_jax.inversion.level import Spectra
from aai_jax.inversion.speech import Voice, seconds_of, speech_spectra

UNKNOWN_DISTANCE = 1.6  # A generous guess, for a run that did not measure its own voice.
# A training voice stays below this multiple of its distance on the validation split. A short clip
# says few things, so it is allowed a further multiple, divided by the root of its seconds.
_MARGIN, _SHORT_CLIP_MARGIN = 1.12, 0.4
_QUITE_STRANGE = 1.5  # Times that limit. Other people's voices lie about here, or further out.
# The least and the most of its r2 that a model kept on other voices, by whether its voices were
# changed in training. docs/voices.md has the measurements.
_KEPT = {True: (0.55, 0.95), False: (0.0, 0.75)}


class KnownVoice(NamedTuple):
    voice: Voice
    usual_distance: float  # On its validation split.


class Familiarity(NamedTuple):
    """`own_r2` is the validation score of the speaker who is drawn, if the run recorded it."""

    known: Sequence[KnownVoice]
    follows_any_voice: bool
    own_r2: float | None = None

    def warnings(self, audio: Audio, level_db: float) -> list[str]:
        spectra = speech_spectra(audio, level_db)
        if not len(spectra):
            return [
                "The sound is silent or holds only background noise, which is far from what the "
                "model was trained on. The prediction shows a pause."
            ]
        if self._strangeness(spectra) < 1:
            return []
        return [
            "The voice, microphone or noise is far from what the model was trained on. "
            f"{self._expectation()} {self._advice()}"
        ]

    def share_lost(self, audio: Audio, level_db: float) -> float:
        """How much of its r2 the model is expected to lose on this voice."""
        spectra = speech_spectra(audio, level_db)
        if not len(spectra):
            return 0.0
        usual_loss = 1 - np.mean(_KEPT[self.follows_any_voice])
        return float(np.interp(self._strangeness(spectra), (1, _QUITE_STRANGE), (0, usual_loss)))

    def _strangeness(self, spectra: Spectra) -> float:
        """The distance from the nearest known voice. Above 1, the voice is an unfamiliar one."""
        nearest = min(each.voice.distance(spectra) / each.usual_distance for each in self.known)
        return float(nearest / (_MARGIN + _SHORT_CLIP_MARGIN / np.sqrt(seconds_of(spectra))))

    def _expectation(self) -> str:
        least, most = _KEPT[self.follows_any_voice]
        if not self.own_r2 or self.own_r2 < 0:
            return f"On clean speech, expect {least:.0%} to {most:.0%} of the model's own r2."
        return (
            f"On clean speech, expect an r2 of about {least * self.own_r2:.2f} to "
            f"{most * self.own_r2:.2f}, where its own speaker has {self.own_r2:.2f}."
        )

    def _advice(self) -> str:
        if not self.follows_any_voice:
            return "A new run of inverter or inverter_ssl follows other voices much better."
        return (
            "For the best result, give ten seconds or more of one person's speech at a time. "
            "With a minute of their MRI, init_from adapts the model to them."
        )
