"""Everything that is known about a trained tongue model on one set of shapes."""

from __future__ import annotations

import dataclasses
from typing import Any

from ml_collections import ConfigDict

from aai_jax.data.tongue.shapes import ShapeCorpus
from aai_jax.tongue import experiment, scoring
from aai_jax.tongue.experiment import Trial
from aai_jax.tongue.model import TongueModel
from aai_jax.tongue.scoring import Errors


@dataclasses.dataclass(frozen=True)
class Results:
    """`scores` is `metrics.json`. The rest is for figures, with a list member for each seed."""

    corpus: ShapeCorpus
    model: TongueModel
    name: str  # The delivered model's.
    scores: dict[str, Any]
    step_one: dict[str, list[Errors]] = dataclasses.field(default_factory=dict)
    rivals: dict[str, list[TongueModel]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, model: TongueModel, corpus: ShapeCorpus, name: str) -> Results:
        """The model and PCA on the test shapes."""
        train, test = corpus.shapes.part("train") or None, corpus.shapes.part("test")
        notes = list(corpus.notes)
        if strangers := sorted(set(corpus.geometry) - {"", *model.speakers}):
            notes.append(f"Speakers without training shapes are centred on their own: {strangers}.")
        if train and (unseen := sorted(set(test.vowels.tolist()) - {"", *model.vowels})):
            notes.append(f"No training token has these test vowels: {unseen}.")
        ours, pca = (scoring.score(each, test, train) for each in (model, model.pca()))
        metrics = {
            "test": ours,
            "pca": pca,
            "rmse_over_pca": ours["rmse_mm"] / max(pca["rmse_mm"], 1e-12),
            "shapes": corpus.shapes.labels["split"].value_counts().to_dict(),
            "conventions": {name: laid.convention for name, laid in corpus.geometry.items()},
            "notes": notes,
            "simulated": corpus.simulated,
        }
        return cls(corpus, model, name, metrics)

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
