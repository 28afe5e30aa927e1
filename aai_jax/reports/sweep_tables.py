"""A sweep's results as tables: mean scores, differences, and the paper's layout."""

import dataclasses
import math
from collections.abc import Collection, Sequence

import numpy as np

from aai_jax.reports.inversion_figures import MEAN_FRAME
from aai_jax.reports.pages import better
from aai_jax.reports.sweep_scores import TASKS, ShownScores, kind_of
from aai_jax.reports.sweep_verdict import verdict
from aai_jax.reports.tables import Cell, Table
from aai_jax.sweeps import published, ranking, statistics
from aai_jax.sweeps.results import Result
from aai_jax.sweeps.statistics import Difference, Estimate, Summary, group_by

_PAPER_TABLES = {
    "valid.nmse": "Table 1: NMSE on the validation set",
    "test.nmse": "Table 1: NMSE on the test set",
    "test.ssim": "Table 2: SSIM on the test set",
    "test.cw_ssim": "Table 2: CW-SSIM on the test set",
    "test.cw_ssim_ricker": "Table 2: CW-SSIM (Ricker) on the test set",
}


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """Runs side by side: each variant's mean scores, and its differences from the first variant."""

    results: Sequence[Result]
    task: ShownScores
    summaries: list[Summary]
    differences: list[Difference]
    paper_tables: list[Table]

    @classmethod
    def of(cls, results: Sequence[Result], as_in_paper: bool = False) -> "Comparison":
        task, summaries = TASKS[kind_of(results)], statistics.summarise(results)
        paper = paper_tables(summaries) if as_in_paper and any(it.scores for it in results) else []
        summaries = ranking.ordered(summaries, task.criterion)
        return cls(
            results, task, summaries, statistics.differences(results, list(task.scores)), paper
        )

    def __repr__(self) -> str:
        tables = [table.as_text() for table in self._tables()]
        return "\n\n".join([*tables, self.verdict, *self._notes()])

    def latex(self) -> str:
        tables = self._tables()
        if self.is_simulated:
            tables = [each._replace(title=f"{each.title} (simulated data)") for each in tables]
        return "\n".join(table.as_latex() for table in tables)

    @property
    def reference(self) -> str:
        return statistics.reference_of(self.results)

    @property
    def is_simulated(self) -> bool:
        return any(each.facts and each.facts.simulated for each in self.results)

    @property
    def unpaired(self) -> list[str]:
        """The variants of which no run shares its test set and seed with one of the reference."""
        compared = {self.reference, *(each.variant for each in self.differences)}
        finished = dict.fromkeys(each.variant for each in self.results if each.scores)
        return [name for name in finished if name not in compared]

    @property
    def verdict(self) -> str:
        if not any(each.scores for each in self.results):
            return "No trial finished."
        criterion, can_choose = self.task.criterion, self.task.can_choose
        title = self.task.scores[criterion.score] if can_choose else "test RMSE in mm"
        ranked = ranking.rank(self.results, criterion, self.unpaired)
        return verdict(ranked, criterion, title, can_choose)

    @property
    def best(self) -> set[tuple[str, str]]:
        """The data and the variant that leads on it, wherever there was a choice."""
        best = set()
        for data, own in group_by(self.results, lambda each: each.data).items():
            means = ranking.rank(own, self.task.criterion, self.unpaired).means
            if self.task.can_choose and len(means) > 1:
                best.add((data, next(iter(means))))
        return best

    @property
    def scores_table(self) -> Table:
        return scores_table(self.summaries, self.task, self.best)

    @property
    def ordered_differences(self) -> list[Difference]:
        """The variants come in the order of their overall means."""
        order = list(ranking.rank(self.results, self.task.criterion, self.unpaired).means)
        places = {variant: place for place, variant in enumerate(order)}
        return sorted(self.differences, key=lambda each: places.get(each.variant, len(order)))

    @property
    def differences_table(self) -> Table:
        return differences_table(self.ordered_differences, self.task, self.reference)

    def _tables(self) -> list[Table]:
        differences = [self.differences_table] if self.differences else []
        return [*(self.paper_tables or [self.scores_table]), *differences]

    def _notes(self) -> list[str]:
        notes = []
        if self.unpaired:
            notes.append(
                f"Not compared, as no run shares its test set and seed with one of "
                f"{self.reference}: {'; '.join(self.unpaired)}."
            )
        if self.is_simulated:
            notes.append("Simulated data: these scores say nothing about real speakers.")
        return notes


def scores_table(
    summaries: Sequence[Summary], task: ShownScores, best: Collection[tuple[str, str]]
) -> Table:
    """`best` has the data and the variant of each row to mark."""
    rows = []
    for data, group in group_by(summaries, lambda each: each.data).items():
        for each in group:
            is_best = (data, each.variant) in best
            variant = Cell(each.variant, "(best)" if is_best else "", is_best)
            runs = Cell(f"{len(each.done)} of {each.trials}", runs=each.done)
            cells = [_spread(each.estimate(score), score) for score in task.scores]
            rows.append([Cell(data), variant, runs, *cells])
        if finished := [each for each in group if each.done]:
            cells = [_spread(finished[0].estimate(task.of_baseline(s)), s) for s in task.scores]
            rows.append([Cell(data), Cell(task.baseline_name), Cell(""), *cells])
    header = ["data", "variant", "runs", *task.scores.values()]
    return Table("Mean ± standard deviation over seeds", header, rows, 3, task.better)


def differences_table(
    differences: Sequence[Difference], task: ShownScores, reference: str
) -> Table:
    rows = []
    for each in differences:
        over = f"1 {each.unit}" if each.units == 1 else f"{each.units} {each.unit}s"
        cells = [_interval(each.scores[score], score) for score in task.scores]
        rows.append([Cell(each.data), Cell(each.variant), Cell(over), *cells])
    header = ["data", "variant", "over", *task.scores.values()]
    title = f"Mean difference from {reference}, and its 95% confidence interval"
    return Table(title, header, rows, 3, task.better)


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
        if any(cell.aside for row in rows for cell in row):
            title += " (published values in brackets)"
        return Table(f"{title}; {better(score)} is better", header, rows, labels=1)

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
    interval = f"[{low}, {high}]" if math.isfinite(estimate.low) else ""
    return Cell(mean, interval, estimate.excludes_zero)


def _number(value: float, score: str, sign: str = "", extra: int = 0) -> str:
    decimals = (5 if score.endswith("nmse") else 3) + extra
    return f"{value:{sign}.{decimals}f}" if math.isfinite(value) else "–"
