"""A trained inverter's scores, for each of its speakers and for all of them."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.data.phones import phone_class
from aai_jax.data.recording import Recording
from aai_jax.data.spool import streamed
from aai_jax.inversion import scoring
from aai_jax.inversion.constants import StillFrames, Utterance
from aai_jax.inversion.model import InversionModel, Model
from aai_jax.inversion.scoring import SCORE_NAMES, SETS, FrameScores, StillScores
from aai_jax.inversion.speech import frame_labels
from aai_jax.jobs import articulation
from aai_jax.jobs.articulation import Articulation
from aai_jax.jobs.inversion.audits import Audit
from aai_jax.jobs.store import Store
from aai_jax.progress import progress
from aai_jax.tongue.agreement import agreement
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_LEAST_GAIN = 0.01  # A smaller r2 is within the luck of a short test set.

Baselines = dict[str, list[StillScores]]  # By set, for each of its utterances.


class HeldOut(NamedTuple):
    """One speaker's data, ready to be scored."""

    corpus: Corpus
    audit: Audit
    utterances: Mapping[str, Sequence[Utterance]]
    cautions: Sequence[str]

    @property
    def sets(self) -> dict[str, Sequence[Utterance]]:
        return {name: self.utterances[name] for name in SETS if name in self.utterances}

    def still_frames(self, model: InversionModel) -> list[StillFrames]:
        """None for a mixed run of format 1, which knows only the blend of its heads."""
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
class SpeakerResults:
    """One speaker's `scores`. The rest is for the table of recordings and for the report."""

    run: RunFolder
    model: InversionModel
    corpus: Corpus
    audit: Audit
    scores: dict[str, Any]
    test: Sequence[Utterance]
    test_scores: Sequence[FrameScores]
    tracer: Articulation | None

    @classmethod
    def of(
        cls, run: RunFolder, model: InversionModel, held_out: HeldOut, baselines: Baselines
    ) -> "SpeakerResults":
        corpus, audit, utterances, cautions = held_out
        scored, scores = {}, dict[str, Any]()
        for name, members in held_out.sets.items():
            pairs = zip(
                streamed(progress(members, f"scoring {name}")), baselines[name], strict=True
            )
            scored[name] = [scoring.score_utterance(model, *pair) for pair in pairs]
            scores[name], scores[SETS[name].baseline] = scoring.summarise(scored[name])
        test = utterances["test"]
        tracer = articulation.for_run(run, model.constants.mean_speech_frame)
        is_one_head = len(held_out.still_frames(model)) == 1 and all(it.head == 0 for it in test)
        if tracer and not is_one_head:
            tracer = None
            cautions = [*cautions, "A wall fits one speaker, so no shapes are scored."]
        if tracer:
            scores["shapes"] = _score_shapes(run, model, tracer, test)
        if not _beats_still_frame(scores):
            cautions = [verdict(scores), *cautions]
        scores |= {"simulated": corpus.simulated, "cautions": list(cautions)}
        return cls(run, model, corpus, audit, scores, test, scored["test"], tracer)


@dataclasses.dataclass(frozen=True)
class Results:
    """`scores` is `metrics.json`."""

    run: RunFolder
    model: Model
    corpus: Corpus
    scores: dict[str, Any]
    speakers: dict[str, SpeakerResults]

    @classmethod
    def of(
        cls,
        run: RunFolder,
        model: Model,
        corpus: Corpus,
        held_out: Mapping[str, HeldOut],
        store: Store,
    ) -> "Results":
        """Scores each speaker, and logs the result."""
        models, runs = model.speakers, run.speakers
        baselines = store.share(
            "still frames",
            (run.fingerprint, run.config.data),
            lambda: {name: own.baselines(models[name]) for name, own in held_out.items()},
        )
        speakers = {
            name: SpeakerResults.of(runs[name], models[name], own, baselines[name])
            for name, own in held_out.items()
        }
        each = {name: own.scores for name, own in speakers.items()}
        scores = _mean_scores(each) if run.has_several_speakers else dict(*each.values())
        if all(each):
            scores["speakers"] = each
        _log_scores(scores)
        return cls(run, model, corpus, scores, speakers)


def _mean_scores(speakers: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Every speaker counts the same. Where repair changed nothing, the raw scores stand."""
    scores: dict[str, Any] = {}
    for name, (_, baseline) in SETS.items():
        raw = name.removesuffix("_repaired")
        if any(name in each for each in speakers.values()):
            for key, otherwise in ((name, raw), (baseline, SETS[raw].baseline)):
                rows = [each.get(key) or each[otherwise] for each in speakers.values()]
                scores[key] = {it: float(np.mean([row[it] for row in rows])) for it in rows[0]}
    cautions = [f"{name}: {it}" for name, each in speakers.items() for it in each["cautions"]]
    if not _beats_still_frame(scores):
        cautions.insert(0, verdict(scores))
    simulated = any(each["simulated"] for each in speakers.values())
    return scores | {"simulated": simulated, "cautions": cautions}


def verdict(scores: Mapping[str, Any]) -> str:
    """The result in one sentence."""
    r2 = f"test r2 {scores['test']['r2']:.3f}"
    if "test_repaired" in scores:
        r2 += f", and {scores['test_repaired']['r2']:.3f} on repaired frames"
    if _beats_still_frame(scores):
        return f"The model beats the still mean frame: {r2}."
    return (
        f"The model does not beat the still mean frame ({r2}), so do not rely on its predictions."
    )


def _beats_still_frame(scores: Mapping[str, Any]) -> bool:
    return any(
        scores[name]["r2"] >= _LEAST_GAIN for name in ("test", "test_repaired") if name in scores
    )


def _score_shapes(
    run: RunFolder, model: InversionModel, tracer: Articulation, test: Sequence[Utterance]
) -> dict[str, Any]:
    real = [tracer.follow([each.recording.frames]).distances for each in streamed(test)]
    videos = (model.predict_blocks(each.inputs, len(each.is_speech)) for each in test)
    predicted = [tracer.follow(blocks).distances for blocks in videos]
    classes = [kind for each in test for kind in _phone_classes(each.recording)]
    mean_shape = np.array(run.facts["shapes"]["mean_shape"], float)
    return agreement(np.concatenate(real), np.concatenate(predicted), mean_shape, classes)


def _phone_classes(recording: Recording) -> list[str]:
    labels = frame_labels(recording)
    alphabet = set(labels)
    classes = {label: phone_class(label, among=alphabet) for label in alphabet}
    return [classes[label] if recording.phones else "" for label in labels]


def _log_scores(scores: Mapping[str, Any]) -> None:
    def line(title: str, cells: Sequence[str]) -> None:
        widths = (max(9, len(name) + 2) for name in SCORE_NAMES)
        log.info("%-28s%s", title, "".join(map(str.rjust, cells, widths)))

    def cells(summary: Mapping[str, float]) -> list[str]:
        return [f"{summary[name]:.{5 if name == 'nmse' else 3}f}" for name in SCORE_NAMES]

    if _beats_still_frame(scores):
        log.info("%s", verdict(scores))
    for caution in scores["cautions"]:
        log.warning("Warning: %s", caution)
    line("Scores (simulated data)" if scores["simulated"] else "Scores", list(SCORE_NAMES))
    for key, (title, baseline) in SETS.items():
        if key in scores:
            for row, summary in ((title, scores[key]), ("  still mean frame", scores[baseline])):
                line(row, cells(summary))
    if len(speakers := scores.get("speakers", {})) > 1:
        for name, own in speakers.items():
            line(f"test, {name}", cells(own["test"]))
    if shapes := scores.get("shapes"):
        log.info(
            "Tongue: RMSE %.2f mm (still mean shape: %.2f mm), correlation %.2f.",
            shapes["rmse_mm"],
            shapes["mean_shape_rmse_mm"],
            shapes["pcc"],
        )
