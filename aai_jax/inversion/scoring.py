"""Scores, always beside those of the still mean frame: these metrics hardly see motion."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from aai_jax.inversion.constants import StillFrames, Utterance
from aai_jax.inversion.images import Images, scale_frames
from aai_jax.inversion.model import InversionModel, block_frames
from aai_jax.inversion.targets import PerFrame, Target
from aai_jax.threads import two_at_a_time

Summary = dict[str, float]


class ScoredSet(NamedTuple):
    title: str
    baseline: str  # The key of the still mean frame's scores on the same frames.


SETS = {
    "test": ScoredSet("test", "mean_frame"),
    "test_repaired": ScoredSet("test, repaired frames", "test_repaired_mean_frame"),
    "valid": ScoredSet("validation", "valid_mean_frame"),
    "valid_repaired": ScoredSet("validation, repaired frames", "valid_repaired_mean_frame"),
}
SCORE_NAMES = {
    "nmse": "NMSE",
    "ssim": "SSIM",
    "cw_ssim": "CW-SSIM",
    "cw_ssim_ricker": "CW-SSIM (Ricker)",
    "r2": "r²",
    "r2_speech": "r², speech",
}


@dataclasses.dataclass(frozen=True)
class FrameScores:
    """One recording's scores at each frame, for the model and for the mean training frame."""

    name: str
    model: PerFrame
    mean_frame: PerFrame
    is_speech: Bool[np.ndarray, " frames"]
    mean_speech_frame_nmse: Float[np.ndarray, " frames"]


class StillScores(NamedTuple):
    """The scores that do not depend on the model."""

    mean_frame: PerFrame
    mean_speech_frame_nmse: Float[np.ndarray, " frames"]


def score_stills(target: Target, utterance: Utterance, heads: Sequence[StillFrames]) -> StillScores:
    """The still frames are those of the utterance's own speaker, and never a blend of heads.

    Where `heads` lacks those, the recording's own mean frames are used, which never flatters.
    """
    if utterance.head is not None and utterance.head < len(heads):
        stills = heads[utterance.head]
    else:
        stills = StillFrames.of([utterance])
    frames, size = len(utterance.recording.frames), block_frames()

    def score(first: int) -> tuple[PerFrame, Float[np.ndarray, " block"]]:
        truth = _truth(utterance, first + np.arange(size))
        speech_errors = np.mean((truth - stills.speech) ** 2, axis=(1, 2))
        return target.score(truth, np.broadcast_to(stills.mean, truth.shape)), speech_errors

    still, still_speech = zip(*two_at_a_time(score, range(0, frames, size)), strict=True)
    return StillScores(_join(still, frames), np.concatenate(still_speech)[:frames])


def score_utterance(
    model: InversionModel, utterance: Utterance, stills: StillScores
) -> FrameScores:
    """It is scored a block at a time, at one size, so that each metric is compiled once."""

    def score(block: tuple[Int[np.ndarray, " block"], Images]) -> PerFrame:
        times, images = block
        return model.constants.target.score(_truth(utterance, times), images)

    frames = len(utterance.recording.frames)
    blocks = list(two_at_a_time(score, model.padded_blocks(utterance.inputs, frames)))
    return FrameScores(
        utterance.recording.name,
        model=_join(blocks, frames),
        mean_frame=stills.mean_frame,
        is_speech=utterance.is_speech,
        mean_speech_frame_nmse=stills.mean_speech_frame_nmse,
    )


def _truth(utterance: Utterance, times: Int[np.ndarray, " block"]) -> Images:
    return np.asarray(scale_frames(utterance.recording.frames.take(times, axis=0, mode="clip")))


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


def _join(parts: Sequence[PerFrame], frames: int | None = None) -> PerFrame:
    return {name: np.concatenate([part[name] for part in parts])[:frames] for name in parts[0]}
