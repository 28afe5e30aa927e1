"""One speaker's scores, for a model of tracks."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.data.spool import streamed
from aai_jax.inversion import track_scores
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.intervals import Values
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.scoring import SETS
from aai_jax.inversion.track_scores import Compared
from aai_jax.progress import progress
from aai_jax.tongue.closures import count_closures
from aai_jax.training.runs import RunFolder


@dataclasses.dataclass(frozen=True)
class TrackResults:
    """One speaker's `scores`. The rest is for the table of recordings and for the report."""

    run: RunFolder
    model: InversionModel
    corpus: Corpus
    scores: dict[str, Any]
    test: Sequence[Compared]

    @classmethod
    def of(
        cls,
        run: RunFolder,
        model: InversionModel,
        corpus: Corpus,
        sets: Mapping[str, Sequence[Utterance]],
    ) -> "TrackResults":
        scores, compared = dict[str, Any](), {}
        for name, members in sets.items():
            in_turn = streamed(progress(members, f"scoring {name}"))
            compared[name] = [compare(model, each, each.recording.frames) for each in in_turn]
            scores[name], scores[SETS[name].baseline] = summarise(model, compared[name])

        def in_mm(values: Values) -> dict[str, np.ndarray]:
            columns = zip(model.channels, values.T, strict=True)
            return {channel.name: column for channel, column in columns if channel.unit == "mm"}

        versions = [
            (each.recording.phones, {"real": in_mm(real), "predicted": in_mm(estimate.values)})
            for each, (_, real, estimate) in zip(sets["test"], compared["test"], strict=True)
        ]
        if closures := count_closures(versions, model.frame_rate):
            scores["closures"] = closures
        return cls(run, model, corpus, scores, compared["test"])

    def recording_scores(self) -> dict[str, dict[str, Any]]:
        """The rows of `scores.csv`."""
        rows = {}
        for each in self.test:
            ours, still = summarise(self.model, [each])
            scores = {name: ours[name] for name in track_scores.SCORE_NAMES}
            rows[each.name] = {"frames": len(each.real), **scores, "mean_frame_rmse": still["rmse"]}
        return rows


def compare(model: InversionModel, utterance: Utterance, real: Values) -> Compared:
    estimate = model.estimate(utterance.inputs, utterance.recording.audio, len(real))
    return Compared(utterance.recording.name, real, estimate)


def summarise(model: InversionModel, compared: Sequence[Compared]) -> tuple[dict, dict]:
    return track_scores.summarise(compared, np.asarray(model.constants.target.mean))
