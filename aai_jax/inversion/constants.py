"""What a model takes from one speaker's training split before it learns. A run stores all of it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, PyTree

from aai_jax.data.recording import Recording
from aai_jax.data.spool import streamed
from aai_jax.errors import InputError
from aai_jax.features.clock import retime
from aai_jax.inversion.front_ends import Features
from aai_jax.inversion.images import mean_frame
from aai_jax.inversion.level import LevelModel
from aai_jax.inversion.speech import Voice, speech_mask
from aai_jax.inversion.targets import Encoded, Target


class Utterance(NamedTuple):
    """A recording, with what is known of it. The last three are filled in once they can be.

    They have a row for each of the network's steps, which are usually the video's frames.
    """

    recording: Recording
    is_speech: Bool[np.ndarray, " frames"]
    level_db: float = 0.0
    head: int | None = 0  # Which of a mixed corpus's heads the frames show, if any.
    inputs: Features = np.empty((0, 0), np.float32)
    other_voices: Float[np.ndarray, "steps copies inputs"] | None = None  # In training.
    encoded: Encoded | None = None  # The frames, as the loss needs them.

    @classmethod
    def of(
        cls, recording: Recording, levels: LevelModel | None, head: int | None = 0
    ) -> "Utterance":
        level_db = levels.level_db(recording.audio) if levels else 0.0
        return cls(recording, speech_mask(recording, level_db), level_db, head)

    def steps(self, rate: float) -> int:
        """How many a network takes that makes `rate` in a second."""
        return math.ceil(len(self.is_speech) * (rate / self.recording.frame_rate))

    def with_frames_encoded(self, target: Target, rate: float) -> "Utterance":
        encoded = {
            name: retime(values, self.recording.frame_rate, rate, self.steps(rate))
            for name, values in target.encode(self.recording.frames).items()
        }
        return self._replace(encoded=encoded)


class StillFrames(NamedTuple):
    """The baselines: one head's mean frame, and its mean frame of speech."""

    mean: Float[np.ndarray, "height width"]
    speech: Float[np.ndarray, "height width"]

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> "StillFrames":
        mean = mean_frame(each.recording.frames for each in utterances)
        if not any(each.is_speech.any() for each in utterances):
            return cls(mean, mean)
        return cls(mean, mean_frame(each.recording.frames[each.is_speech] for each in utterances))


class Constants(NamedTuple):
    """Measured on a speaker's training split, rather than learnt."""

    target: Target
    mean_speech_frame: Float[np.ndarray, "*frame"]
    voice: Voice
    levels: LevelModel | None = None  # Format 1 has none, and takes every clip for speech.
    speaker_frames: Float[np.ndarray, "heads 2 height width"] | None = None  # Of a mixed corpus.

    @classmethod
    def fit(
        cls, train: Sequence[Utterance], levels: LevelModel | None, components: int
    ) -> "Constants":
        if not any(each.is_speech.any() for each in train):
            raise InputError("the training recordings are silent")
        target = Target.fit([each.recording.frames for each in train], components)
        return cls(
            target=target,
            mean_speech_frame=target.mean_of(it.recording.frames[it.is_speech] for it in train),
            voice=Voice.fit((each.recording.audio, each.level_db) for each in streamed(train)),
            levels=levels,
            speaker_frames=_frames_of_each_head(train),
        )

    @property
    def still_frames(self) -> list[StillFrames]:
        """For each head that training saw."""
        if self.speaker_frames is None:
            return [StillFrames(np.asarray(self.target.mean), self.mean_speech_frame)]
        return [StillFrames(*pair) for pair in self.speaker_frames]

    def to_checkpoint(self) -> dict[str, PyTree]:
        return self.target.to_checkpoint() | {
            name: value._asdict() if isinstance(value, Voice | LevelModel) else value
            for name, value in self._asdict().items()
            if value is not None and name != "target"
        }

    @classmethod
    def from_checkpoint(cls, arrays: Mapping[str, Any]) -> "Constants":
        fields = {name: arrays[name] for name in cls._fields if name in arrays}
        fields |= {"target": Target.from_checkpoint(arrays), "voice": Voice(**arrays["voice"])}
        if "levels" in arrays:
            fields["levels"] = LevelModel(**arrays["levels"])
        return cls(**fields)


def _frames_of_each_head(
    train: Sequence[Utterance],
) -> Float[np.ndarray, "heads 2 height width"] | None:
    heads = range(max(each.head or 0 for each in train) + 1)
    if len(heads) == 1:
        return None
    # Repair may have left nothing of a head.
    groups = ([each for each in train if each.head == index] or train for index in heads)
    return np.array([StillFrames.of(group) for group in groups])
