"""A trained inverter's scores, for each of its speakers and for all of them."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.inversion import scoring, track_scores
from aai_jax.inversion.model import Model
from aai_jax.inversion.scoring import SETS
from aai_jax.inversion.verdicts import baseline_name, beats_baseline, is_of_tracks, verdict
from aai_jax.jobs.inversion.image_results import HeldOut, ImageResults
from aai_jax.jobs.inversion.track_results import TrackResults
from aai_jax.jobs.store import Store
from aai_jax.tongue import closures
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_FEW_SECONDS = 3  # Less than a sentence, which says too little about the size of errors.
_TOO_FEW_SECONDS = 0.75  # A word or two.

SpeakerResults = ImageResults | TrackResults


@dataclasses.dataclass(frozen=True)
class Results:
    """`scores` is `metrics.json`. `data_name` is "" where the data has none."""

    run: RunFolder
    model: Model
    corpus: Corpus
    scores: dict[str, Any]
    speakers: dict[str, SpeakerResults]
    data_name: str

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
        speakers: dict[str, SpeakerResults] = {}
        if corpus.test[0].channels:
            for name, own in held_out.items():
                speakers[name] = TrackResults.of(runs[name], models[name], own.corpus, own.sets)
        else:
            baselines = store.share(
                "still frames",
                (run.fingerprint, run.config.data),
                lambda: {name: own.baselines(models[name]) for name, own in held_out.items()},
            )
            for name, own in held_out.items():
                speakers[name] = ImageResults.of(runs[name], models[name], own, baselines[name])
        for name, own in held_out.items():
            _add_cautions(speakers[name].scores, own)
        each = {name: own.scores for name, own in speakers.items()}
        scores = _mean_scores(each) if run.has_several_speakers else dict(*each.values())
        if all(each):
            scores["speakers"] = each
        _log_scores(scores)
        return cls(run, model, corpus, scores, speakers, run.facts.get("source", ""))


def _add_cautions(scores: dict[str, Any], held_out: HeldOut) -> None:
    cautions = [*held_out.cautions, *scores.pop("cautions", ())]
    valid_seconds = sum(each.seconds for each in held_out.corpus.valid)
    if ("measures" in scores or "coverage" in scores["test"]) and 0 < valid_seconds < _FEW_SECONDS:
        cautions.append(
            f"The intervals were scaled on only {valid_seconds:.1f} s of validation data, so they "
            "may cover much more or much less than 80%."
        )
    if (test_seconds := sum(each.seconds for each in held_out.corpus.test)) < _TOO_FEW_SECONDS:
        cautions.append(f"The test split lasts only {test_seconds:.1f} s, too little to judge by.")
    if not beats_baseline(scores):
        cautions.insert(0, verdict(scores))
    scores |= {"simulated": held_out.corpus.simulated, "cautions": cautions}


def score_names(scores: Mapping[str, Any]) -> dict[str, str]:
    """The titles of the scores that a run has, with r2 first."""
    names = track_scores.SCORE_NAMES if is_of_tracks(scores) else scoring.SCORE_NAMES
    return {key: title for key, title in names.items() if key.startswith("r2")} | names


def _mean_scores(speakers: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Every speaker counts the same. Where repair changed nothing, the raw scores stand."""
    scores, names = dict[str, Any](), score_names(next(iter(speakers.values())))
    for name, (_, baseline) in SETS.items():
        raw = name.removesuffix("_repaired")
        if any(name in each for each in speakers.values()):
            for key, otherwise in ((name, raw), (baseline, SETS[raw].baseline)):
                rows = [each.get(key) or each[otherwise] for each in speakers.values()]
                scores[key] = {it: float(np.mean([row[it] for row in rows])) for it in names}
    cautions = [f"{name}: {it}" for name, each in speakers.items() for it in each["cautions"]]
    if not beats_baseline(scores):
        cautions.insert(0, verdict(scores))
    simulated = any(each["simulated"] for each in speakers.values())
    return scores | {"simulated": simulated, "cautions": cautions}


def _log_scores(scores: Mapping[str, Any]) -> None:
    names = score_names(scores)

    def line(title: str, cells: Sequence[str]) -> None:
        widths = (max(9, len(name) + 2) for name in names)
        log.info("%-28s%s", title, "".join(map(str.rjust, cells, widths)))

    def cells(summary: Mapping[str, float]) -> list[str]:
        texts = (f"{summary[name]:.{5 if name == 'nmse' else 3}f}" for name in names)
        return [text.replace("nan", "-") for text in texts]

    if beats_baseline(scores):
        log.info("%s", verdict(scores))
    for caution in scores["cautions"]:
        log.warning("Warning: %s", caution)
    line("Scores (simulated data)" if scores["simulated"] else "Scores", list(names))
    for key, (title, baseline) in SETS.items():
        if key in scores:
            line(title, cells(scores[key]))
            line(f"  {baseline_name(scores)}", cells(scores[baseline]))
    if len(speakers := scores.get("speakers", {})) > 1:
        for name, own in speakers.items():
            line(f"test, {name}", cells(own["test"]))
        for name, own in speakers.items():
            _log_millimetres(own, f"{name}: ")
    _log_millimetres(scores)


def _log_millimetres(scores: Mapping[str, Any], prefix: str = "") -> None:
    if shapes := scores.get("shapes"):
        log.info(
            "%sTongue: RMSE %.2f mm (still mean shape: %.2f mm), correlation %.2f.",
            prefix,
            shapes["rmse_mm"],
            shapes["mean_shape_rmse_mm"],
            shapes["pcc"],
        )
    if measures := scores.get("measures"):
        log.info(
            "%sLearnt measures: RMSE %.2f mm, correlation %.2f. The 80%% intervals cover %.0f%%.",
            prefix,
            measures["rmse"],
            measures["pcc"],
            100 * measures["coverage"],
        )
    for name, counts in scores.get("closures", {}).items():
        log.info(
            "%sThe %s: %d of %d real tokens, and %d predicted.",
            prefix,
            closures.CLASSES[name].title,
            *(counts[key] for key in ("real", "tokens", "predicted")),
        )
