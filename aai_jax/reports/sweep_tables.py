"""A sweep's tables, as cells of text that suit both the page and the terminal."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aai_jax.reports.inversion_figures import MEAN_FRAME, SCORE_NAMES
from aai_jax.sweeps import published
from aai_jax.sweeps.statistics import Difference, Estimate, Summary, group_by


class Task(NamedTuple):
    """Which scores to show and to plot, and the part of `metrics.json` that they must beat."""

    scores: dict[str, str]
    plotted: tuple[str, str]
    baseline: str
    baseline_name: str

    def of_baseline(self, score: str) -> str:
        """The key of the baseline's score on the same set."""
        part, _, name = score.partition(".")
        return f"{self.baseline}.{name}" if part == "test" else f"{part}_{self.baseline}.{name}"


TASKS = {
    "inversion": Task(
        {"valid.nmse": "validation NMSE"} | {f"test.{key}": it for key, it in SCORE_NAMES.items()},
        ("valid.nmse", "test.r2"),
        "mean_frame",
        MEAN_FRAME,
    ),
    "tongue": Task(
        {"test.rmse_mm": "RMSE, mm", "test.pcc": "PCC", "test.silhouette": "silhouette"},
        ("test.rmse_mm", "test.pcc"),
        "pca",
        "PCA",
    ),
}
_PAPER_TABLES = {
    "valid.nmse": "Table 1: NMSE on the validation set",
    "test.nmse": "Table 1: NMSE on the test set",
    "test.ssim": "Table 2: SSIM on the test set",
    "test.cw_ssim": "Table 2: CW-SSIM on the test set",
    "test.cw_ssim_ricker": "Table 2: CW-SSIM (Ricker) on the test set",
}


class Cell(NamedTuple):
    text: str
    aside: str = ""
    strong: bool = False


class Table(NamedTuple):
    """The first `labels` columns hold words, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int

    def as_text(self) -> str:
        lines = [self.header, *([f"{c.text} {c.aside}".strip() for c in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self.title, *padded])


def scores_table(summaries: Sequence[Summary], task: Task) -> Table:
    rows = []
    for data, group in group_by(summaries, lambda each: each.data).items():
        for each in group:
            labels = [data, each.variant, f"{len(each.done)} of {each.trials}"]
            cells = [_spread(each.estimate(score), score) for score in task.scores]
            rows.append([*map(Cell, labels), *cells])
        if finished := [each for each in group if each.done]:
            cells = [_spread(finished[0].estimate(task.of_baseline(s)), s) for s in task.scores]
            rows.append([Cell(data), Cell(task.baseline_name), Cell(""), *cells])
    header = ["data", "variant", "runs", *task.scores.values()]
    return Table("Mean ± standard deviation over seeds", header, rows, labels=3)


def differences_table(differences: Sequence[Difference], task: Task) -> Table:
    rows = [
        [
            *map(
                Cell, [each.data, each.variant, f"{each.units} {each.unit}{'s' * (each.units > 1)}"]
            ),
            *(_interval(each.scores[score], score) for score in task.scores),
        ]
        for each in differences
    ]
    header = ["data", "variant", "over", *task.scores.values()]
    return Table("Mean difference, and its 95% confidence interval", header, rows, labels=3)


def paper_tables(summaries: Sequence[Summary]) -> list[Table]:
    """A row for each speaker and a column for each network, for each of the paper's scores."""
    by_speaker = group_by(summaries, lambda each: each.data)
    variants = list(dict.fromkeys(each.variant for each in summaries))
    header = ["speaker", *(published.NETWORKS.get(name, name) for name in variants), MEAN_FRAME]
    genuine = {
        data
        for data, group in by_speaker.items()
        if any(run.facts and run.facts.is_usc_timit for each in group for run in each.done)
    }
    if genuine == set(by_speaker) == set(published.SPEAKERS):
        genuine.add(published.AVERAGE)

    def table(score: str, title: str) -> Table:
        means = {data: _means(group, variants, score) for data, group in by_speaker.items()}
        if len(means) > 1:  # Empty where a speaker's run is missing, as it would then mislead.
            means[published.AVERAGE] = np.mean(list(means.values()), axis=0).tolist()
        rows = []
        for data, values in means.items():
            theirs = [
                published.value(score, data, name) if data in genuine else None
                for name in (*variants, MEAN_FRAME)
            ]
            cells = [
                Cell(_number(ours, score), f"({_number(it, score, extra=-1)})" if it else "")
                for ours, it in zip(values, theirs, strict=True)
            ]
            rows.append([Cell(data), *cells])
        compared = any(cell.aside for row in rows for cell in row)
        return Table(title + " (published values in brackets)" * compared, header, rows, labels=1)

    return [table(score, title) for score, title in _PAPER_TABLES.items()]


def _means(speaker: Sequence[Summary], variants: Sequence[str], score: str) -> list[float]:
    """Each variant's, and then the mean frame's."""
    means = {each.variant: each.estimate(score).mean for each in speaker}
    baseline = TASKS["inversion"].of_baseline(score)
    still = next((each.estimate(baseline).mean for each in speaker if each.done), math.nan)
    return [*(means.get(name, math.nan) for name in variants), still]


def _spread(estimate: Estimate, score: str) -> Cell:
    spread = f"± {_number(estimate.sd, score, extra=1)}" if estimate.sd > 1e-12 else ""
    return Cell(_number(estimate.mean, score), spread)


def _interval(estimate: Estimate, score: str) -> Cell:
    mean, _, low, high = (_number(value, score, sign="+", extra=1) for value in estimate)
    return Cell(mean, f"[{low}, {high}]" * math.isfinite(estimate.low), estimate.excludes_zero)


def _number(value: float, score: str, sign: str = "", extra: int = 0) -> str:
    decimals = (5 if score.endswith("nmse") else 3) + extra
    return f"{value:{sign}.{decimals}f}" if math.isfinite(value) else "–"
