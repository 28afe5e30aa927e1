"""From features to a network's inputs: the voice is normalised, and the columns are scaled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, PyTree

from aai_jax.inversion.front_ends import Columns, Features, FrontEnd, LogMel
from aai_jax.inversion.subspace import sample

# A clip's statistics say what was said as much as who said it. They are not used at all below the
# first of these values, and are fully trusted above the second.
_SECONDS_OF_SPEECH = (2.0, 8.0)
_VARIETY = (0.35, 0.6)  # Its spectra's variance beside the training speech's. One vowel has little.


class Scaler(NamedTuple):
    """The statistics of the training features, of all the speakers together."""

    feature_mean: Columns
    feature_scale: Columns
    projection: Float[np.ndarray, "features inputs"] | None = None  # Onto principal axes.
    speech_mean: Columns | None = None  # These two are of speech alone, if voices are normalised.
    speech_scale: Columns | None = None

    def standardise(
        self, rows: Float[np.ndarray, "*time features"]
    ) -> Float[np.ndarray, "*time _"]:
        standard = (rows - self.feature_mean) / self.feature_scale
        return standard if self.projection is None else standard @ self.projection

    def to_checkpoint(self) -> dict[str, PyTree]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    @classmethod
    def from_checkpoint(cls, arrays: Mapping[str, Any]) -> "Scaler":
        return cls(**{name: arrays[name] for name in cls._fields if name in arrays})


class Analyser(NamedTuple):
    """`rate` is the network's steps in a second. Format 1 did not fill pauses."""

    front_end: FrontEnd
    rate: float
    scaler: Scaler
    fills_pauses: bool = True

    @classmethod
    def fit(
        cls,
        front_end: FrontEnd,
        rate: float,
        own: Sequence[Features],
        other_voices: Sequence[Features] = (),
        encoder_axes: int = 0,
    ) -> "Analyser":
        """From the features of training clips. With `other_voices`, it will normalise voices."""
        least = front_end.least_scale(rate, own[0].shape[1])
        mean, scale = _moments(own, least)
        scaler = Scaler(mean, scale)
        if other_voices and isinstance(front_end, LogMel):
            speech = [rows[front_end.is_speech(rows, rate)] for rows in own]
            mean, scale = _moments(speech if any(map(len, speech)) else own, least)
            scaler = scaler._replace(speech_mean=mean, speech_scale=scale)
        unprojected = cls(front_end, rate, scaler)
        if not front_end.needs_projection:
            return unprojected
        rows = sample([*own, *other_voices], unprojected.inputs)
        projection = front_end.projection(rows, rate, encoder_axes)
        return unprojected._replace(scaler=scaler._replace(projection=projection))

    def inputs(self, rows: Features) -> Features:
        """What the network is given for the features of one clip."""
        rows = np.asarray(rows, np.float32)
        normal = self._in_training_voice(rows)
        if self.fills_pauses:
            normal = self.front_end.fill_pauses(normal, self.rate, self.scaler.feature_mean)
        return self.scaler.standardise(normal)

    def warnings(self, rows: Features) -> list[str]:
        return self.front_end.warnings(rows, self.scaler.feature_mean, self.scaler.feature_scale)

    def _in_training_voice(self, rows: Features) -> Features:
        """Gives the clip's speech the mean and the spread of the training speech."""
        front_end, (*_, usual_mean, usual_scale) = self.front_end, self.scaler
        if usual_mean is None or usual_scale is None or not isinstance(front_end, LogMel):
            return rows
        speech = rows[front_end.is_speech(rows, self.rate)]
        trust = float(np.interp(len(speech) / self.rate, _SECONDS_OF_SPEECH, (0, 1)))
        if not trust:
            return rows
        mean, scale = _moments([speech], front_end.least_scale(self.rate, rows.shape[1]))
        mel = slice(-front_end.mel_columns(self.rate), None)
        variety = speech[:, mel].var(axis=0).mean() / np.mean(usual_scale[mel] ** 2)
        trust *= float(np.interp(variety, _VARIETY, (0, 1)))
        mean = usual_mean + trust * (mean - usual_mean)
        return usual_mean + (rows - mean) * (usual_scale / scale) ** trust


def _moments(clips: Sequence[Features], least_scale: Columns) -> tuple[Columns, Columns]:
    count = sum(map(len, clips))
    mean = sum(each.sum(axis=0, dtype=np.float64) for each in clips) / count
    variance = sum(np.square(each - mean).sum(axis=0) for each in clips) / count
    scale = np.maximum(np.sqrt(variance), least_scale)
    return np.asarray(mean, np.float32), scale.astype(np.float32)
