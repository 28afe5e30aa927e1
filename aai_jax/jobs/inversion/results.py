"""A trained inverter's scores, and the files that show them."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.data.phones import phone_class
from aai_jax.data.recording import Recording
from aai_jax.formats.files import write_csv
from aai_jax.inversion import scoring
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.example import Example
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.scoring import SCORE_NAMES, SETS, FrameScores
from aai_jax.inversion.speech import frame_labels
from aai_jax.jobs import articulation
from aai_jax.jobs.articulation import Articulation
from aai_jax.jobs.inversion.preparation import Audit
from aai_jax.jobs.store import Store
from aai_jax.progress import progress
from aai_jax.tongue.agreement import agreement
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_LEAST_GAIN = 0.01  # A smaller r2 is within the luck of a short test set.


@dataclasses.dataclass(frozen=True)
class Results:
    """`scores` is `metrics.json`. The rest is for the table of recordings and for the report."""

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
        cls,
        run: RunFolder,
        model: InversionModel,
        corpus: Corpus,
        audit: Audit,
        utterances: Mapping[str, Sequence[Utterance]],
        cautions: Sequence[str],
        store: Store,
    ) -> "Results":
        """Scores each set of utterances, and logs the result."""
        stills = model.constants.still_frames
        if len(audit.auditor.speakers) > len(stills) and corpus.train:
            stills = []  # A mixed run of format 1 knows only the blend of its speakers.
        sets = {name: utterances[name] for name in SETS if name in utterances}

        def score_stills() -> dict[str, list[scoring.StillScores]]:
            return {
                name: [
                    scoring.score_stills(model.constants.target, each, stills)
                    for each in progress(members, f"scoring the still frame on {name}")
                ]
                for name, members in sets.items()
            }

        baselines = store.share("still frames", (run.fingerprint, run.config.data), score_stills)
        scored = {
            name: [
                scoring.score_utterance(model, each, baseline)
                for each, baseline in zip(
                    progress(members, f"scoring {name}"), baselines[name], strict=True
                )
            ]
            for name, members in sets.items()
        }
        scores: dict[str, Any] = {}
        for name, recordings in scored.items():
            scores[name], scores[SETS[name].baseline] = scoring.summarise(recordings)
        test = utterances["test"]
        tracer = articulation.for_run(run, model.constants.mean_speech_frame)
        if tracer and (len(stills) != 1 or any(each.speaker != 0 for each in test)):
            tracer, cautions = (
                None,
                [*cautions, "A wall fits one speaker, so no shapes are scored."],
            )
        if tracer:
            scores["shapes"] = _score_shapes(run, model, tracer, test)
        if not _beats_still_frame(scores):
            cautions = [verdict(scores), *cautions]
        scores |= {"simulated": corpus.simulated, "cautions": list(cautions)}
        _log_scores(scores)
        return cls(run, model, corpus, audit, scores, test, scored["test"], tracer)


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


def write_scores(results: Results, out: Path) -> None:
    names = list(SCORE_NAMES)
    of_still_frame = [name for name in names if not name.startswith("r2")]
    rows = []
    for each in results.test_scores:
        ours, still = scoring.summarise([each])
        values = [ours[name] for name in names] + [still[name] for name in of_still_frame]
        rows.append([each.name, len(each.is_speech), *values])
    header = ["recording", "frames", *names, *(f"mean_frame_{name}" for name in of_still_frame)]
    write_csv(out / "scores.csv", header, rows)


def write_report(results: Results, out: Path, brief: bool) -> None:
    from aai_jax.reports import inversion

    example = Example.of(results.model, results.test[0], results.test_scores[0])
    example.save(out / "figures" / "example.npz")
    inversion.write_report(
        out,
        results.run,
        results.corpus,
        results.audit.findings,
        results.scores,
        verdict(results.scores),
        None if brief else _showcase(results, example),
    )


def _showcase(results: Results, example: Example) -> Any:
    from aai_jax.reports.inversion import Showcase
    from aai_jax.reports.viewer import Panel

    tracer, real = results.tracer, "simulated" if results.corpus.simulated else "real"
    panels = [
        Panel(title, frames, tracer.follow([frames]) if tracer else None)
        for title, frames in ((real, example.real), ("predicted", example.predicted))
    ]
    wall, vowels = (tracer.wall, tracer.vowel_map()) if tracer else (None, None)
    return Showcase(results.test[0].recording, example, panels, wall, vowels)


def _beats_still_frame(scores: Mapping[str, Any]) -> bool:
    return any(
        scores[name]["r2"] >= _LEAST_GAIN for name in ("test", "test_repaired") if name in scores
    )


def _score_shapes(
    run: RunFolder, model: InversionModel, tracer: Articulation, test: Sequence[Utterance]
) -> dict[str, Any]:
    real = [tracer.follow([each.recording.frames]).distances for each in test]
    predicted = [tracer.follow(model.predict_blocks(each.features)).distances for each in test]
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

    if _beats_still_frame(scores):
        log.info("%s", verdict(scores))
    for caution in scores["cautions"]:
        log.warning("Warning: %s", caution)
    line("Scores (simulated data)" if scores["simulated"] else "Scores", list(SCORE_NAMES))
    for key, (title, baseline) in SETS.items():
        if key in scores:
            for row, summary in ((title, scores[key]), ("  still mean frame", scores[baseline])):
                line(row, [f"{summary[it]:.{5 if it == 'nmse' else 3}f}" for it in SCORE_NAMES])
    if shapes := scores.get("shapes"):
        log.info(
            "Tongue: RMSE %.2f mm (still mean shape: %.2f mm), correlation %.2f.",
            shapes["rmse_mm"],
            shapes["mean_shape_rmse_mm"],
            shapes["pcc"],
        )
