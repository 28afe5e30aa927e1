"""From `config.features` to one row of features for each video frame."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage
from scipy.linalg import block_diag

from aai_jax import features
from aai_jax.data.waveforms import SAMPLE_RATE, Audio
from aai_jax.errors import InputError
from aai_jax.features.clock import fit_length
from aai_jax.inversion.level import SPEECH_RANGE_DB, frame_levels_db
from aai_jax.inversion.subspace import principal_axes

Features = Float[np.ndarray, "_frames _features"]
Columns = Float[np.ndarray, " _features"]

_MEL_RATE = 100  # Spectra a second, about: the usual rate for speech.
_FLOOR_DB = 50  # Below the speech level. It hides the noise of 16 bits in a quiet recording.
_LEAST_MEL_SCALE = 1.0  # In nepers. A band that holds speech varies by 1.5 to 3.
_MEL_GAIN = 2  # So that an encoder's strongest axes do not drown the log-mel beside them.
_SYLLABLE = 0.25  # Seconds.
_ENCODER_REACH = 2.0  # Seconds. Speech this near is nearly always in the same six-second piece.
_PAUSE_TO_SPEECH_DB = (-12, -6)  # The loudest syllable nearby, beside the speaker's usual level.
_LEVEL_DB = 12  # A gain that is off by this much visibly changes the paper's predictions.


class FrontEnd:
    """Sound to features. The keys of `config.features` are a subclass's fields."""

    needs_projection: ClassVar = False
    uses_every_core: ClassVar = False
    steps_to_fit: ClassVar[float] = math.inf  # How many rows may be held to fit their scaling.

    def __call__(self, audio: Audio, frame_rate: float, level_db: float = 0.0) -> Features:
        """`level_db` is the clip's level above the speaker's speech, as `LevelModel` tells it."""
        raise NotImplementedError

    def pinned(self) -> dict[str, str]:
        """Settings that give this very front end on any machine, where the config's may not."""
        return {}

    def least_scale(self, frame_rate: float, columns: int) -> Columns:
        """The smallest standard deviation by which each column may be divided."""
        del frame_rate
        return np.full(columns, 1e-6)

    def spectra_and_bands(self, frame_rate: float) -> tuple[int, int]:
        """How many log-mel spectra each row ends in, and how many bands they have."""
        del frame_rate
        return 0, 0

    def projection(
        self, standardised: Features, frame_rate: float, axes: int
    ) -> Float[np.ndarray, "features inputs"]:
        """A matrix that reduces the training features to fewer columns, if they need one."""
        raise NotImplementedError

    def fill_pauses(self, rows: Features, frame_rate: float, mean: Columns) -> Features:
        """Puts the training mean in place of any features that would mistake a pause for speech."""
        del frame_rate, mean
        return rows

    def warnings(self, rows: Features, mean: Columns, scale: Columns) -> list[str]:
        """How these features depart from those of training, where that harms a prediction."""
        del rows, mean, scale
        return []


@dataclasses.dataclass(frozen=True)
class MgcLsp(FrontEnd):
    """The first paper's features. The first is the gain, so they follow the sound's level."""

    top_hz: float = SAMPLE_RATE / 2
    floor: float = 1e-8
    uses_every_core: ClassVar = True

    def __call__(self, audio: Audio, frame_rate: float, level_db: float = 0.0) -> Features:
        del level_db
        options = dataclasses.asdict(self)
        return np.asarray(features.mgc_lsp(audio, SAMPLE_RATE, frame_rate, **options))

    def warnings(self, rows: Features, mean: Columns, scale: Columns) -> list[str]:
        decibels = 10 * np.log10(np.mean(rows[:, 0] ** 2) / (mean[0] ** 2 + scale[0] ** 2))
        if abs(decibels) < _LEVEL_DB:
            return []
        return [
            f"The sound's level is far from what the model was trained on, by {decibels:+.0f} dB; "
            f"this network depends on the level, so apply a gain of {-decibels:+.0f} dB."
        ]


@dataclasses.dataclass(frozen=True)
class LogMel(FrontEnd):
    """Spectra at about 100 Hz, with those around each video frame side by side."""

    bands: int

    def __call__(self, audio: Audio, frame_rate: float, level_db: float = 0.0) -> Features:
        stack = _spectra_per_frame(frame_rate)
        spectra = features.log_mel(
            audio,
            SAMPLE_RATE,
            stack * frame_rate,
            self.bands,
            floor_db=_FLOOR_DB,
            level_db=level_db,
        )
        if not len(spectra):
            return np.empty((0, stack * self.bands), np.float32)
        spectra = np.pad(spectra, ((stack // 2, 0), (0, 0)), mode="edge")
        frames = features.frame_count(len(audio), SAMPLE_RATE, frame_rate)
        return fit_length(spectra, frames * stack).reshape(frames, -1)

    def least_scale(self, frame_rate: float, columns: int) -> Columns:
        """Bands above a narrow sound's limit hardly vary, and must not be magnified."""
        scales = super().least_scale(frame_rate, columns)
        scales[-self.mel_columns(frame_rate) :] = _LEAST_MEL_SCALE
        return scales

    def mel_columns(self, frame_rate: float) -> int:
        return self.bands * _spectra_per_frame(frame_rate)

    def spectra_and_bands(self, frame_rate: float) -> tuple[int, int]:
        return _spectra_per_frame(frame_rate), self.bands

    def is_speech(self, rows: Features, frame_rate: float) -> Bool[np.ndarray, " frames"]:
        return frame_levels_db(rows[:, -self.mel_columns(frame_rate) :]) > -SPEECH_RANGE_DB


@dataclasses.dataclass(frozen=True)
class EncoderAndMel(LogMel):
    """An encoder's layers, followed by log-mel, which keeps the timing that they blur."""

    encoder: str
    layers: tuple[int, ...]
    needs_projection: ClassVar = True
    uses_every_core: ClassVar = True
    steps_to_fit: ClassVar[float] = 15_000  # Ten minutes at USC-TIMIT's rate, and 200 MB.

    def __post_init__(self) -> None:
        _ = self._encode  # A name that cannot be loaded should not wait for the data.

    def __call__(self, audio: Audio, frame_rate: float, level_db: float = 0.0) -> Features:
        mel = super().__call__(audio, frame_rate, level_db)
        return np.hstack([self._encode(audio, SAMPLE_RATE, frame_rate), mel])

    def pinned(self) -> dict[str, str]:
        source = self._encode.source
        return {} if Path(source).expanduser().is_dir() else {"encoder": source}

    def projection(
        self, standardised: Features, frame_rate: float, axes: int
    ) -> Float[np.ndarray, "features inputs"]:
        """Reduces the encoder's thousands of columns to principal axes, and keeps the log-mel."""
        mel_columns = self.mel_columns(frame_rate)
        found, scale = principal_axes(standardised[:, :-mel_columns], axes)
        return block_diag(found.T / scale, _MEL_GAIN * np.eye(mel_columns, dtype=np.float32))

    def fill_pauses(self, rows: Features, frame_rate: float, mean: Columns) -> Features:
        """An encoder scales its input, so with no speech near, it takes noise for speech."""
        columns = rows.shape[1] - self.mel_columns(frame_rate)
        syllable, reach = (max(1, round(it * frame_rate)) for it in (_SYLLABLE, 2 * _ENCODER_REACH))
        power = ndimage.uniform_filter1d(np.exp(rows[:, columns:]).mean(axis=1), syllable)
        nearby_db = 10 * np.log10(ndimage.maximum_filter1d(power, reach))
        share = np.interp(nearby_db, _PAUSE_TO_SPEECH_DB, (1, 0))
        filled, far = rows.copy(), share > 0
        filled[far, :columns] += share[far, None] * (mean[:columns] - rows[far, :columns])
        return filled

    @functools.cached_property
    def _encode(self) -> Any:
        from aai_jax.features import encoders

        return encoders.load(self.encoder, self.layers)


_FRONT_ENDS: dict[str, type[FrontEnd]] = {
    "mgc_lsp": MgcLsp,
    "log_mel": LogMel,
    "encoder": EncoderAndMel,
}


def build(settings: Mapping[str, Any]) -> FrontEnd:
    """The front end that `config.features` describes."""
    options = dict(settings)
    name = options.pop("name")
    if name not in _FRONT_ENDS:
        raise InputError(f"features.name must be one of {', '.join(_FRONT_ENDS)}, not {name!r}")
    try:
        inspect.signature(_FRONT_ENDS[name]).bind(**options)
    except TypeError as error:
        raise InputError(f"config.features does not suit {name}: {error}") from error
    return _FRONT_ENDS[name](**options)


def _spectra_per_frame(frame_rate: float) -> int:
    return max(1, round(_MEL_RATE / frame_rate))
