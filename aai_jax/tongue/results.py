"""Everything that is known about a trained tongue model on one set of shapes."""

from __future__ import annotations

import dataclasses
from typing import Any

from ml_collections import ConfigDict

from aai_jax.tongue import experiment, scoring
from aai_jax.tongue.experiment import Trial
from aai_jax.tongue.model import TongueModel
from aai_jax.tongue.scoring import Errors
from aai_jax.tongue.shapes import Dataset


@dataclasses.dataclass(frozen=True)
class Results:
    """`metrics` is `metrics.json`. The rest is for figures, with a list member for each seed."""

    dataset: Dataset
    model: TongueModel
    metrics: dict[str, Any]
    step_one: dict[str, list[Errors]] = dataclasses.field(default_factory=dict)
    rivals: dict[str, list[TongueModel]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, model: TongueModel, dataset: Dataset) -> Results:
        """The model and PCA on the test shapes."""
        train, test = dataset.shapes.part("train") or None, dataset.shapes.part("test")
        notes = list(dataset.notes)
        if strangers := sorted(set(dataset.geometry) - {"", *model.speakers}):
            notes.append(f"Speakers without training shapes are centred on their own: {strangers}.")
        if train and (unseen := sorted(set(test.vowels.tolist()) - {"", *model.vowels})):
            notes.append(f"No training token has these test vowels: {unseen}.")
        ours, pca = (scoring.score(each, test, train) for each in (model, model.pca()))
        metrics = {
            "test": ours,
            "pca": pca,
            "rmse_over_pca": ours["rmse_mm"] / max(pca["rmse_mm"], 1e-12),
            "shapes": dataset.shapes.labels["split"].value_counts().to_dict(),
            "conventions": {name: laid.convention for name, laid in dataset.geometry.items()},
            "notes": notes,
            "simulated": dataset.simulated,
        }
        return cls(dataset, model, metrics)

    def compared(self, config: ConfigDict) -> Results:
        """Adds every network over several seeds, and the speaker studies."""
        shapes = self.dataset.shapes
        first, test = Trial.on(self.dataset, config.seed), shapes.part("test")
        trials = [first._replace(seed=config.seed + n) for n in range(config.compare.seeds)]
        comparison = experiment.compare(config, trials)
        rivals = {"pca": [self.model.pca()], **comparison.models}
        widest = first.statistics.widest
        metrics = self.metrics | {
            "comparison": {
                name: scoring.over_seeds([scoring.score(m, test, first.train) for m in models])
                for name, models in rivals.items()
            },
            "step_one": {
                name: scoring.over_seeds([errors.summary(widest) for errors in seeds])
                for name, seeds in comparison.step_one.items()
            },
            "parafac": experiment.parafac_of_vowels(shapes),
            "leave_one_speaker_out": experiment.leave_one_speaker_out(config, self.dataset),
        }
        return Results(self.dataset, self.model, metrics, comparison.step_one, rivals)
