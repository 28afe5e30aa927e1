"""What a model takes from its training split before it learns anything. A run stores all of it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, PyTree

from aai_jax.data.recording import Recording
from aai_jax.errors import InputError
from aai_jax.features.clock import fit_length
from aai_jax.inversion.front_ends import Columns, Features, FrontEnd
from aai_jax.inversion.images import mean_frame
from aai_jax.inversion.level import LevelModel
from aai_jax.inversion.speech import Voice, speech_mask
from aai_jax.inversion.subspace import sample
from aai_jax.inversion.targets import Target


class Utterance(NamedTuple):
    """A recording with its features, a row for each frame."""

    recording: Recording
    features: Features
    is_speech: Bool[np.ndarray, " frames"]
    level_db: float = 0.0
    speaker: int | None = 0  # Which of the training speakers the frames show, if any.

    @classmethod
    def of(
        cls,
        recording: Recording,
        front_end: FrontEnd,
        levels: LevelModel | None,
        speaker: int | None = 0,
    ) -> "Utterance":
        level_db = levels.level_db(recording.audio) if levels else 0.0
        rows = front_end(recording.audio, recording.frame_rate, level_db)
        rows = fit_length(rows, len(recording.frames))
        return cls(recording, rows, speech_mask(recording, level_db), level_db, speaker)


class StillFrames(NamedTuple):
    """The baselines: one speaker's mean frame, and their mean frame of speech."""

    mean: Float[np.ndarray, "height width"]
    speech: Float[np.ndarray, "height width"]

    @classmethod
    def of(cls, utterances: Sequence[Utterance], mean: np.ndarray | None = None) -> "StillFrames":
        """`mean` saves computing that again."""
        if mean is None:
            mean = mean_frame(each.recording.frames for each in utterances)
        if not any(each.is_speech.any() for each in utterances):
            return cls(mean, mean)
        return cls(mean, mean_frame(each.recording.frames[each.is_speech] for each in utterances))


class Constants(NamedTuple):
    """Measured on the training split, rather than learnt."""

    feature_mean: Columns
    feature_scale: Columns
    target: Target
    mean_speech_frame: Float[np.ndarray, "height width"]
    voice: Voice
    levels: LevelModel | None = None  # Format 1 has none, and takes every clip for speech.
    projection: Float[np.ndarray, "features inputs"] | None = None  # Onto principal axes.
    speaker_frames: Float[np.ndarray, "speakers 2 height width"] | None = None  # If several.

    @classmethod
    def fit(
        cls,
        train: Sequence[Utterance],
        front_end: FrontEnd,
        levels: LevelModel | None,
        components: int,
        encoder_axes: int = 0,
    ) -> "Constants":
        if not any(each.is_speech.any() for each in train):
            raise InputError("the training recordings are silent")
        rows, frame_rate = [each.features for each in train], train[0].recording.frame_rate
        frames = sum(map(len, rows))
        mean = sum(each.sum(axis=0, dtype=np.float64) for each in rows) / frames
        variance = sum(np.square(each - mean).sum(axis=0) for each in rows) / frames
        scale = np.maximum(np.sqrt(variance), front_end.least_scale(frame_rate, rows[0].shape[1]))
        target = Target.fit([each.recording.frames for each in train], components)
        constants = cls(
            feature_mean=np.asarray(mean, np.float32),
            feature_scale=scale.astype(np.float32),
            target=target,
            mean_speech_frame=StillFrames.of(train, np.asarray(target.mean)).speech,
            voice=Voice.fit((each.recording.audio, each.level_db) for each in train),
            levels=levels,
            speaker_frames=_speaker_frames(train),
        )
        standardised = constants.standardise(sample(rows))
        projection = front_end.projection(standardised, frame_rate, encoder_axes)
        return constants._replace(projection=projection)

    @property
    def still_frames(self) -> list[StillFrames]:
        """For each training speaker."""
        if self.speaker_frames is None:
            return [StillFrames(np.asarray(self.target.mean), self.mean_speech_frame)]
        return [StillFrames(*pair) for pair in self.speaker_frames]

    def fill_pauses(self, rows: Features, front_end: FrontEnd, frame_rate: float) -> Features:
        if self.levels is None:
            return rows
        return front_end.fill_pauses(rows, frame_rate, self.feature_mean)

    def standardise(
        self, rows: Float[np.ndarray, "*time features"]
    ) -> Float[np.ndarray, "*time _"]:
        standard = (rows - self.feature_mean) / self.feature_scale
        return standard if self.projection is None else standard @ self.projection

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


def _speaker_frames(train: Sequence[Utterance]) -> Float[np.ndarray, "n 2 height width"] | None:
    speakers = range(max(each.speaker or 0 for each in train) + 1)
    if len(speakers) == 1:
        return None
    # Repair may have left nothing of a speaker.
    groups = ([each for each in train if each.speaker == index] or train for index in speakers)
    return np.array([StillFrames.of(group) for group in groups])
