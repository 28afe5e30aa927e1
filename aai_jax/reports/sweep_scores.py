"""The scores that a sweep shows for each kind of run, and the baseline that they must beat."""

from collections.abc import Sequence
from typing import NamedTuple

from aai_jax.inversion import track_scores
from aai_jax.inversion.scoring import SCORE_NAMES
from aai_jax.reports.inversion_figures import MEAN_FRAME
from aai_jax.reports.pages import better
from aai_jax.sweeps.ranking import Criterion
from aai_jax.sweeps.results import Result


class ShownScores(NamedTuple):
    """Which scores to show and to plot, and the part of `metrics.json` that they must beat.

    Rows are ordered by the first score.
    """

    scores: dict[str, str]
    plotted: tuple[str, str]
    baseline: str
    baseline_name: str

    @property
    def criterion(self) -> Criterion:
        score = next(iter(self.scores))
        return Criterion(score, better(score) == "higher")

    @property
    def can_choose(self) -> bool:
        """A winner is never chosen on the test set."""
        return self.criterion.score.startswith("valid.")

    @property
    def better(self) -> list[str]:
        return list(map(better, self.scores))

    def of_baseline(self, score: str) -> str:
        """The key of the baseline's score on the same set."""
        part, _, name = score.partition(".")
        return f"{self.baseline}.{name}" if part == "test" else f"{part}_{self.baseline}.{name}"


def _on_test(names: dict[str, str]) -> dict[str, str]:
    in_order = sorted(names, key=lambda key: not key.startswith("r2"))
    return {f"test.{key}": "test r²" if key == "r2" else names[key] for key in in_order}


_VALID_R2 = {"valid.r2": "validation r²"}
TASKS = {
    "inversion": ShownScores(
        _VALID_R2 | _on_test(SCORE_NAMES) | {"valid.nmse": "validation NMSE"},
        ("valid.r2", "test.r2"),
        "mean_frame",
        MEAN_FRAME,
    ),
    "tracks": ShownScores(
        _VALID_R2 | _on_test(track_scores.SCORE_NAMES),
        ("valid.r2", "test.pcc"),
        "mean_frame",
        "training mean",
    ),
    "tongue": ShownScores(
        {"test.rmse_mm": "RMSE, mm", "test.pcc": "PCC", "test.silhouette": "silhouette"},
        ("test.rmse_mm", "test.pcc"),
        "pca",
        "PCA",
    ),
}


def kind_of(results: Sequence[Result]) -> str:
    """Only a finished run shows whether it learnt tracks."""
    return next((each for each in results if each.scores), results[0]).kind
