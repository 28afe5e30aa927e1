"""From `config.features` to a function that gives one row of features for each video frame."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from aai_jax import features
from aai_jax.errors import InputError
from aai_jax.recording import SAMPLE_RATE

Audio = Float[np.ndarray, " samples"]  # At SAMPLE_RATE.
Rows = Float[np.ndarray, "frames features"]
FrontEnd = Callable[[Audio, float], Rows]

_MEL_RATE = 100
_FLOOR_DB = 50


def build(settings: dict[str, Any]) -> FrontEnd:
    """Returns `front_end(audio, frame_rate)`."""
    options = dict(settings)
    name = options.pop("name")
    if name not in _FRONT_ENDS:
        raise InputError(f"features.name must be one of {', '.join(_FRONT_ENDS)}, not {name!r}")
    return _FRONT_ENDS[name](**options)


def fit_length(rows: Rows, frames: int) -> Rows:
    """Sound and picture can round to lengths a frame apart."""
    return np.pad(rows[:frames], ((0, max(0, frames - len(rows))), (0, 0)), mode="edge")


def _mgc_lsp(**options: float) -> FrontEnd:
    return lambda audio, rate: np.asarray(features.mgc_lsp(audio, SAMPLE_RATE, rate, **options))


def spectra_per_frame(frame_rate: float) -> int:
    return max(1, round(_MEL_RATE / frame_rate))


def _log_mel(bands: int) -> FrontEnd:
    return functools.partial(_stacked_log_mel, bands=bands)


def _stacked_log_mel(audio: Audio, frame_rate: float, bands: int) -> Rows:
    """Spectra at about 100 Hz, with those around each video frame side by side."""
    stack = spectra_per_frame(frame_rate)
    spectra = features.log_mel(audio, SAMPLE_RATE, stack * frame_rate, bands, floor_db=_FLOOR_DB)
    if not len(spectra):
        return np.empty((0, stack * bands), np.float32)
    spectra = np.pad(spectra, ((stack // 2, 0), (0, 0)), mode="edge")
    frames = features.frame_count(len(audio), SAMPLE_RATE, frame_rate)
    return fit_length(spectra, frames * stack).reshape(frames, -1)


def _encoder(encoder: str, layers: tuple[int, ...], bands: int) -> FrontEnd:
    """An encoder's layers, followed by log-mel, which keeps the timing that they blur."""
    from aai_jax.features import encoders

    encode = encoders.load(encoder, tuple(layers))
    return lambda audio, rate: np.hstack(
        [encode(audio, SAMPLE_RATE, rate), _stacked_log_mel(audio, rate, bands)]
    )


_FRONT_ENDS: dict[str, Callable[..., FrontEnd]] = {
    "mgc_lsp": _mgc_lsp,
    "log_mel": _log_mel,
    "encoder": _encoder,
}
