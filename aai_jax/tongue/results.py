"""Everything that is known about a trained tongue model on one set of shapes."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from aai_jax.data.speakers import listed
from aai_jax.data.tongue.shapes import ShapeCorpus, Shapes
from aai_jax.tongue import experiment, scoring
from aai_jax.tongue.experiment import Trial
from aai_jax.tongue.model import TongueModel
from aai_jax.tongue.scoring import Errors

_CHANCE = 0.05  # A larger p is a tie.
_LEAST_GAP = 0.02  # Of PCA's error. Another split moves the ratio by about as much.


@dataclasses.dataclass(frozen=True)
class Results:
    """`scores` is `metrics.json`. The rest is for figures, with a list member for each seed."""

    corpus: ShapeCorpus
    model: TongueModel
    name: str  # The delivered model's.
    data_name: str
    run_name: str
    scores: dict[str, Any]
    step_one: dict[str, list[Errors]] = dataclasses.field(default_factory=dict)
    rivals: dict[str, list[TongueModel]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls, model: TongueModel, corpus: ShapeCorpus, name: str, data_name: str, run_name: str
    ) -> Results:
        """The model and PCA on the test shapes."""
        train, test = corpus.shapes.part("train") or None, corpus.shapes.part("test")
        notes = list(corpus.notes)
        if strangers := sorted(set(corpus.geometry) - {"", *model.speakers}):
            notes.append(
                f"Speakers without training shapes are centred on their own: {listed(strangers)}."
            )
        if train and (unseen := sorted(set(test.vowels.tolist()) - {"", *model.vowels})):
            notes.append(f"No training token has these test vowels: {listed(unseen)}.")
        ours, pca = (scoring.score(each, test, train) for each in (model, model.pca()))
        errors = [scoring.round_trip(each, test)[1] for each in (model, model.pca())]
        metrics = {
            "test": ours,
            "pca": pca,
            "rmse_over_pca": ours["rmse_mm"] / max(pca["rmse_mm"], 1e-12),
            "p_against_pca": paired_p(test, *errors),
            "per_speaker": _per_speaker(test, *errors),
            "shapes": corpus.shapes.labels["split"].value_counts().to_dict(),
            "conventions": {name: laid.convention for name, laid in corpus.geometry.items()},
            "notes": notes,
            "simulated": corpus.simulated,
        }
        return cls(corpus, model, name, data_name, run_name, metrics)

    @property
    def verdict(self) -> str:
        """The result in one sentence."""
        ours, pca = (self.scores[name]["rmse_mm"] for name in ("test", "pca"))
        errors = f"a test RMSE of {ours:.2f} mm against {pca:.2f} mm"
        gap, p = self.scores["rmse_over_pca"] - 1, self.scores["p_against_pca"]
        if np.isnan(p):
            return f"One token cannot tell whether the model beats PCA: {errors}."
        if p > _CHANCE or abs(gap) < _LEAST_GAP or abs(ours - pca) < 0.005:
            return f"The model ties with PCA: {errors} is no clear difference."
        outcome, change = ("beats", "less") if gap < 0 else ("is worse than", "more")
        return f"The model {outcome} PCA, with {abs(gap):.0%} {change} error: {errors}."

    def compared(self, config: ConfigDict) -> Results:
        """Adds every network over several seeds, and the speaker studies."""
        shapes = self.corpus.shapes
        first, test = Trial.on(self.corpus, config.seed), shapes.part("test")
        trials = [first._replace(seed=config.seed + n) for n in range(config.compare.seeds)]
        comparison = experiment.compare(config, trials)
        rivals = {"pca": [self.model.pca()], **comparison.models}
        is_ours = self.name in rivals  # A user's own network is trained once, and not again here.
        rivals.setdefault(self.name, [self.model])
        widest = first.statistics.widest
        metrics = self.scores | {
            "comparison": {
                name: scoring.over_seeds([scoring.score(m, test, first.train) for m in models])
                for name, models in rivals.items()
            },
            "step_one": {
                name: scoring.over_seeds([errors.summary(widest) for errors in seeds])
                for name, seeds in comparison.step_one.items()
            },
            "parafac": experiment.parafac_of_vowels(shapes),
            "leave_one_speaker_out": experiment.leave_one_speaker_out(config, self.corpus)
            if is_ours
            else {},
        }
        return dataclasses.replace(
            self, scores=metrics, step_one=comparison.step_one, rivals=rivals
        )


def paired_p(shapes: Shapes, ours: Errors, theirs: Errors) -> float:
    """A two-sided paired t test of the squared errors. NaN for a single token.

    It takes each token's sum, since the frames of one token are not independent.
    """
    gaps = shapes.labels.assign(gap=ours.rmse_mm**2 - theirs.rmse_mm**2)
    sums = gaps.groupby(["speaker", "token"])["gap"].sum().to_numpy()
    if len(sums) < 2:
        return np.nan
    t = sums.mean() / max(sums.std(ddof=1) / np.sqrt(len(sums)), 1e-12)
    return float(2 * special.stdtr(len(sums) - 1, -abs(t)))


def _per_speaker(test: Shapes, ours: Errors, pca: Errors) -> dict[str, dict[str, float]]:
    def of(own: np.ndarray) -> dict[str, float]:
        a, b = (float(np.sqrt(np.mean(each.rmse_mm[own] ** 2))) for each in (ours, pca))
        return {"shapes": int(own.sum()), "rmse_mm": a, "pca_rmse_mm": b}

    speakers = test.speakers
    return {str(name): of(speakers == name) for name in np.unique(speakers)}
