"""One speaker's scores, for a model of MRI: of its frames, and of its measures if it has a wall."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.data.phones import phone_class
from aai_jax.data.recording import Recording
from aai_jax.data.spool import streamed
from aai_jax.inversion import scoring, track_scores
from aai_jax.inversion.constants import StillFrames, Utterance
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.scoring import SCORE_NAMES, SETS, FrameScores, StillScores
from aai_jax.inversion.speech import frame_labels
from aai_jax.inversion.track_scores import Compared
from aai_jax.jobs import articulation
from aai_jax.jobs.articulation import Articulation
from aai_jax.jobs.inversion import track_results
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.progress import progress
from aai_jax.tongue.agreement import agreement
from aai_jax.tongue.closures import count_closures
from aai_jax.tongue.tracing import Tongue
from aai_jax.training.runs import RunFolder

Baselines = dict[str, list[StillScores]]  # By set, for each of its utterances.


class HeldOut(NamedTuple):
    """One speaker's data, ready to be scored."""

    corpus: Corpus
    audit: Audit | None  # Tracks have none.
    utterances: Mapping[str, Sequence[Utterance]]
    cautions: Sequence[str]

    @property
    def sets(self) -> dict[str, Sequence[Utterance]]:
        return {name: self.utterances[name] for name in SETS if name in self.utterances}

    @property
    def test_in_sync(self) -> str:
        """The set in which sound, labels and frames belong together, as far as is known."""
        return "test_repaired" if "test_repaired" in self.utterances else "test"

    def still_frames(self, model: InversionModel) -> list[StillFrames]:
        """None for a mixed run of format 1, which knows only the blend of its heads."""
        assert self.audit is not None
        stills = model.constants.still_frames
        is_blend = len(self.audit.auditor.speakers) > len(stills) and self.corpus.train
        return [] if is_blend else stills

    def baselines(self, model: InversionModel) -> Baselines:
        stills = self.still_frames(model)
        return {
            name: [
                scoring.score_stills(model.constants.target, each, stills)
                for each in streamed(progress(members, f"scoring the still frame on {name}"))
            ]
            for name, members in self.sets.items()
        }


@dataclasses.dataclass(frozen=True)
class ImageResults:
    """One speaker's `scores`. The rest is for the table of recordings and for the report."""

    run: RunFolder
    model: InversionModel
    held_out: HeldOut
    scores: dict[str, Any]
    frame_scores: Mapping[str, Sequence[FrameScores]]  # By set.
    tracer: Articulation | None

    @classmethod
    def of(
        cls, run: RunFolder, model: InversionModel, held_out: HeldOut, baselines: Baselines
    ) -> "ImageResults":
        scored, scores = {}, dict[str, Any]()
        for name, members in held_out.sets.items():
            pairs = zip(
                streamed(progress(members, f"scoring {name}")), baselines[name], strict=True
            )
            scored[name] = [scoring.score_utterance(model, *pair) for pair in pairs]
            scores[name], scores[SETS[name].baseline] = scoring.summarise(scored[name])
        test = held_out.utterances[held_out.test_in_sync]
        tracer = articulation.for_run(run, model.constants.mean_speech_frame)
        is_one_head = len(held_out.still_frames(model)) == 1 and all(it.head == 0 for it in test)
        if tracer and not is_one_head:
            tracer, scores["cautions"] = None, ["A wall fits one speaker, so no shapes are scored."]
        if tracer:
            scores |= _in_millimetres(run, model, tracer, test)
        return cls(run, model, held_out, scores, scored, tracer)

    def recording_scores(self) -> dict[str, dict[str, Any]]:
        """The rows of `scores.csv`."""
        rows = {}
        for each in self.frame_scores["test"]:
            ours, still = scoring.summarise([each])
            rows[each.name] = (
                {"frames": len(each.is_speech)}
                | {name: ours[name] for name in SCORE_NAMES}
                | {f"mean_frame_{it}": still[it] for it in SCORE_NAMES if not it.startswith("r2")}
            )
        return rows


def _in_millimetres(
    run: RunFolder, model: InversionModel, tracer: Articulation, test: Sequence[Utterance]
) -> dict[str, Any]:
    """The "shapes" traced in predicted frames, any learnt "measures", and the "closures"."""
    real = [tracer.follow([each.recording.frames]) for each in streamed(test)]
    traced = [tracer.follow(model.predict_blocks(it.inputs, len(it.is_speech))) for it in test]
    classes = [kind for each in test for kind in _phone_classes(each.recording)]
    mean_shape = np.array(run.facts["shapes"]["mean_shape"], float)
    truth, guess = (np.concatenate([each.distances for each in it]) for it in (real, traced))
    scores = {"shapes": agreement(truth, guess, mean_shape, classes)}
    predicted = [each.measures for each in traced]
    if model.measures:
        compared = [
            track_results.compare(model.measures, each, it.tracks)
            for each, it in zip(streamed(test), real, strict=True)
        ]
        scores["measures"] = _score_measures(model.measures, compared, traced)
        predicted = [each.estimate.columns for each in compared]
    versions = [
        (each.recording.phones, {"real": a.measures, "predicted": b, "traced": c.measures})
        for each, a, b, c in zip(test, real, predicted, traced, strict=True)
    ]
    closures = count_closures(versions, model.frame_rate)
    return scores | ({"closures": closures} if closures else {})


def _score_measures(
    model: InversionModel, compared: Sequence[Compared], traced: Sequence[Tongue]
) -> dict[str, Any]:
    """Beside two baselines: the training mean, and tracing the predicted frames."""
    ours, still = track_results.summarise(model, compared)
    real = np.concatenate([each.real for each in compared])
    for (name, scores), truth in zip(ours["per_channel"].items(), real.T, strict=True):
        guess = np.concatenate([each.columns[name] for each in traced])
        theirs = track_scores.agreement(truth, guess, np.nan)
        scores |= {"traced_pcc": theirs["pcc"], "traced_rmse": theirs["rmse"]}
        scores["mean_rmse"] = still["per_channel"][name]["rmse"]
    return ours


def _phone_classes(recording: Recording) -> list[str]:
    labels = frame_labels(recording)
    alphabet = set(labels)
    classes = {label: phone_class(label, among=alphabet) for label in alphabet}
    return [classes[label] if recording.phones else "" for label in labels]
