"""The stretch of test data that a report shows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy.ndimage import uniform_filter1d

from aai_jax.formats.files import atomic_write
from aai_jax.formats.video import to_uint8
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.intervals import Values
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.scoring import FrameScores
from aai_jax.inversion.targets import PerFrame

SECONDS = 12  # Enough to judge by, in a page that stays a few megabytes.
R2_SECONDS = 0.25  # About a syllable. A single frame's r2 jumps whenever it is near the mean.


class Example(NamedTuple):
    """The start of one recording, real and predicted, with its scores at each frame."""

    real: UInt8[np.ndarray, "time height width"]
    predicted: UInt8[np.ndarray, "time height width"]
    is_speech: Bool[np.ndarray, " time"]
    model: PerFrame
    mean_frame: PerFrame
    first_frame: int = 0  # Its number in the source recording.

    @classmethod
    def of(cls, model: InversionModel, utterance: Utterance, scores: FrameScores) -> "Example":
        shown = slice(round(SECONDS * model.frame_rate))
        real = to_uint8(np.asarray(scale_frames(utterance.recording.frames[shown])))
        blocks = model.predict_blocks(utterance.inputs, len(real))
        predicted = np.concatenate([to_uint8(block) for block in blocks])
        return cls(
            real,
            predicted,
            scores.is_speech[shown],
            {name: values[shown] for name, values in scores.model.items()},
            {name: values[shown] for name, values in scores.mean_frame.items()},
            utterance.recording.first_frame,
        )

    def save(self, path: Path) -> None:
        """So that a sweep can draw several models in one figure without loading them."""
        arrays = {"real": self.real, "predicted": self.predicted, "is_speech": self.is_speech}
        for kind in ("model", "mean_frame"):
            arrays |= {f"{kind}.{name}": values for name, values in getattr(self, kind).items()}
        with atomic_write(path) as partial:
            np.savez(partial, allow_pickle=False, first_frame=self.first_frame, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Example":
        with np.load(path) as file:
            model, mean_frame = (
                {key.removeprefix(kind): file[key] for key in file if key.startswith(kind)}
                for kind in ("model.", "mean_frame.")
            )
            first = int(file.get("first_frame", 0))  # Older runs did not keep it.
            return cls(file["real"], file["predicted"], file["is_speech"], model, mean_frame, first)


def running_r2(
    errors: Float[np.ndarray, " time"], baseline: Float[np.ndarray, " time"], frame_rate: float
) -> Float[np.ndarray, " time"]:
    """r2 over the `R2_SECONDS` around each frame, from its squared error and the baseline's."""
    frames = 2 * round(R2_SECONDS * frame_rate / 2) + 1
    ours, still = (uniform_filter1d(it, frames, mode="constant") for it in (errors, baseline))
    return 1 - np.divide(ours, still, out=np.full(len(ours), np.nan), where=still > 1e-12)


def running_r2_of_tracks(
    real: Values, predicted: Values, mean: Float[np.ndarray, " channels"], frame_rate: float
) -> Float[np.ndarray, " time"]:
    """Every channel counts the same, whatever its unit. Gaps count for nothing."""
    errors, baseline = (np.nan_to_num(real - it.astype(float)) ** 2 for it in (predicted, mean))
    scale = baseline.sum(axis=0)
    weights = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    return running_r2(errors @ weights, baseline @ weights, frame_rate)
