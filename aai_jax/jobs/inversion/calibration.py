"""Fitting the intervals of a model of tracks, on training and validation data."""

import math
from collections.abc import Sequence
from typing import Any

from aai_jax.data.spool import streamed
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.intervals import Errors, Intervals
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.targets import Tracks

_ENOUGH_SECONDS = 600  # Of training speech, for a handful of numbers a channel.


def calibrate(
    model: InversionModel, train: Sequence[Utterance], valid: Sequence[Utterance]
) -> dict[str, Any]:
    """The intervals, as a run's facts hold them."""
    target = model.constants.target
    assert isinstance(target, Tracks)

    def errors(each: Utterance) -> Errors:
        audio, real = each.recording.audio, each.recording.frames
        standard, cues = model.standard_tracks(each.inputs, audio, each.level_db, len(real))
        return Errors(cues, target.standardise(real) - standard)

    stride = math.ceil(sum(each.recording.seconds for each in train) / _ENOUGH_SECONDS)
    seen, unseen = (list(map(errors, streamed(it))) for it in (train[::stride], valid))
    return Intervals.fit(seen, unseen, model.frame_rate)._asdict()
