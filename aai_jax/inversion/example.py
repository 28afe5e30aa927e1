"""The stretch of test data that a report shows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, UInt8

from aai_jax.formats.files import atomic_write
from aai_jax.formats.video import to_uint8
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.scoring import FrameScores
from aai_jax.inversion.targets import PerFrame

SECONDS = 12  # Enough to judge by, in a page that stays a few megabytes.


class Example(NamedTuple):
    """The start of one recording, real and predicted, with its scores at each frame."""

    real: UInt8[np.ndarray, "time height width"]
    predicted: UInt8[np.ndarray, "time height width"]
    is_speech: Bool[np.ndarray, " time"]
    model: PerFrame
    mean_frame: PerFrame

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
        )

    def save(self, path: Path) -> None:
        """So that a sweep can draw several models in one figure without loading them."""
        arrays = {"real": self.real, "predicted": self.predicted, "is_speech": self.is_speech}
        for kind in ("model", "mean_frame"):
            arrays |= {f"{kind}.{name}": values for name, values in getattr(self, kind).items()}
        with atomic_write(path) as partial:
            np.savez(partial, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Example":
        with np.load(path) as file:
            model, mean_frame = (
                {key.removeprefix(kind): file[key] for key in file if key.startswith(kind)}
                for kind in ("model.", "mean_frame.")
            )
            return cls(file["real"], file["predicted"], file["is_speech"], model, mean_frame)
