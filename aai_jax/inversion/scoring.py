"""Scores, always beside those of the still mean frame: these metrics hardly see motion."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from aai_jax import metrics
from aai_jax.inversion.fitting import Heard
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.model import Images, InversionModel
from aai_jax.inversion.objective import cw_ssim_levels
from aai_jax.inversion.speech import speech_mask

PerFrame = dict[str, Float[np.ndarray, " frames"]]
Summary = dict[str, float]


@dataclasses.dataclass(frozen=True)
class FrameScores:
    """One recording's scores at each frame, for the model and for the mean training frame."""

    name: str
    model: PerFrame
    mean_frame: PerFrame
    is_speech: Bool[np.ndarray, " frames"]
    mean_speech_frame_nmse: Float[np.ndarray, " frames"]


def score_frames(truth: Images, images: Images) -> PerFrame:
    scores = {
        "nmse": metrics.nmse(truth, images, data_range=1.0),
        "ssim": metrics.ssim(truth, images, data_range=1.0),
        "cw_ssim": metrics.cw_ssim(truth, images, levels=cw_ssim_levels(truth.shape[1:])),
        "cw_ssim_ricker": metrics.cw_ssim_ricker(truth, images, data_range=1.0),
    }
    return {name: np.asarray(values) for name, values in scores.items()}


def score_recording(model: InversionModel, heard: Heard) -> FrameScores:
    """Draws and scores a block at a time, at one size, so that each metric is compiled once."""
    recording, constants = heard.recording, model.constants
    ours, still, still_speech = [], [], []
    for times, images in model.draw_blocks(heard.rows):
        truth = np.asarray(scale_frames(recording.frames.take(times, axis=0, mode="clip")))
        ours.append(score_frames(truth, images))
        still.append(score_frames(truth, np.broadcast_to(constants.mean_frame, truth.shape)))
        still_speech.append(np.mean((truth - constants.mean_speech_frame) ** 2, axis=(1, 2)))
    frames = len(recording.frames)
    return FrameScores(
        recording.name,
        model={name: values[:frames] for name, values in _join(ours).items()},
        mean_frame={name: values[:frames] for name, values in _join(still).items()},
        is_speech=speech_mask(recording),
        mean_speech_frame_nmse=np.concatenate(still_speech)[:frames],
    )


def summarise(recordings: Sequence[FrameScores]) -> tuple[Summary, Summary]:
    """Means over all frames, for the model and for the mean frame.

    `r2_speech` counts speech frames only, against the mean training frame *of speech*, so that a
    model earns nothing by telling speech from silence.
    """
    ours = _join([each.model for each in recordings])
    still = _join([each.mean_frame for each in recordings])
    is_speech = np.concatenate([each.is_speech for each in recordings])
    speech_baseline = np.concatenate([each.mean_speech_frame_nmse for each in recordings])

    def summary(scores: PerFrame) -> Summary:
        return {name: float(values.mean()) for name, values in scores.items()} | {
            "r2": _r2(scores["nmse"], still["nmse"]),
            "r2_speech": _r2(scores["nmse"][is_speech], speech_baseline[is_speech]),
        }

    return summary(ours), summary(still)


def _r2(errors: Float[np.ndarray, " frames"], baseline: Float[np.ndarray, " frames"]) -> float:
    return float(1 - errors.sum() / baseline.sum()) if baseline.any() else np.nan


def _join(parts: Sequence[PerFrame]) -> PerFrame:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
