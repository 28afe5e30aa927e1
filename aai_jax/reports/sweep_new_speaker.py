"""The table and the figure of r² against minutes of a new speaker's training speech."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aai_jax.reports.style import COLOURS, PAGE_WIDTH, styled
from aai_jax.reports.sweep_scores import TASKS, kind_of
from aai_jax.reports.sweep_tables import Comparison
from aai_jax.reports.tables import Cell, Table
from aai_jax.sweeps import new_speaker, statistics
from aai_jax.sweeps.new_speaker import ADAPTED, ALONE, Point
from aai_jax.sweeps.results import Result
from aai_jax.sweeps.statistics import Difference, group_by

_MOST_PANELS = 12
# The markers tell the lines apart in greyscale.
_LOOKS = {ALONE: (COLOURS[0], "o"), ADAPTED: (COLOURS[1], "s")}


@dataclasses.dataclass(frozen=True, repr=False)
class NewSpeakerComparison(Comparison):
    """Each adapted run is compared with the run that had the same speech alone."""

    @classmethod
    def by_amount(cls, results: Sequence[Result]) -> "NewSpeakerComparison":
        task = TASKS[kind_of(results)]
        differences = new_speaker.differences(results, list(task.scores))
        return cls(results, task, statistics.summarise(results), differences, [])

    @property
    def reference(self) -> str:
        return "the same speech alone"

    @property
    def unpaired(self) -> list[str]:
        return []  # The runs on the other speakers are not meant to have a pair.

    @property
    def best(self) -> set[tuple[str, str]]:
        return set()  # More speech is no setting to choose.

    @property
    def ordered_differences(self) -> list[Difference]:
        return self.differences

    @property
    def verdict(self) -> str:
        gains = [each.scores["test.r2"] for each in self.differences]
        if not gains:
            return "No speaker has both an adapted run and one trained alone, so none is compared."
        means = [each.mean for each in gains]
        span = " to ".join(dict.fromkeys(f"{value:+.3f}" for value in (min(means), max(means))))
        clear = {"gain": sum(it.low > 0 for it in gains), "loss": sum(it.high < 0 for it in gains)}
        counts = " and ".join(f"a clear {name} at {n}" for name, n in clear.items() if n)
        outcome = f"{counts} of {len(gains)} amounts of speech" if counts else "no clear difference"
        return f"Starting from the other speakers changes test r² by {span}, which is {outcome}."

    @property
    def points(self) -> list[Point]:
        return new_speaker.points(self.results)

    @property
    def minutes_table(self) -> Table:
        points, rows = self.points, []
        amounts = sorted({each.amount for each in points})
        for labels, line in group_by(points, lambda it: (it.speaker, it.training)).items():
            texts = {each.amount: f"{each.r2:.3f}" for each in line}
            rows.append([*map(Cell, labels), *(Cell(texts.get(it, "–")) for it in amounts)])
        header = ["speaker", "training", *(f"{amount:g} min" for amount in amounts)]
        return Table(
            "Test r² by the new speaker's training speech; higher is better", header, rows, labels=2
        )

    def _tables(self) -> list[Table]:
        return [self.minutes_table, *([self.differences_table] if self.differences else [])]


@styled()
def curves(points: Sequence[Point], is_simulated: bool) -> Figure:
    """A panel for each speaker or, if they are many, thin lines beneath their mean."""
    speakers = group_by(points, lambda each: each.speaker)
    figure = _panels(speakers) if len(speakers) <= _MOST_PANELS else _together(speakers)
    figure.supxlabel("minutes of the new speaker's training speech", fontsize="medium")
    figure.supylabel("test r² (higher is better)", fontsize="medium")
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    named = [lines[training] for training in _LOOKS if training in lines]
    figure.legend(handles=named, loc="outside upper right", ncols=2)
    if is_simulated:
        figure.text(0.01, 0.99, "Simulated data", va="top", fontweight="bold")
    return figure


def _panels(speakers: dict[str, list[Point]]) -> Figure:
    rows = -(-len(speakers) // 4)
    columns = -(-len(speakers) // rows)
    figure = Figure((PAGE_WIDTH, 1.2 + 1.4 * rows))
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (speaker, own) in zip(panels, speakers.items(), strict=False):
        axes.set_title(speaker)
        axes.tick_params(labelbottom=True)  # The last row may have gaps.
        _draw(axes, own, markersize=3)
    amounts = sorted({each.amount for own in speakers.values() for each in own})
    _mark_minutes(panels[0], {amount: f"{amount:g}" for amount in amounts})
    for unused in panels[len(speakers) :]:
        unused.remove()
    return figure


def _together(speakers: dict[str, list[Point]]) -> Figure:
    figure = Figure((PAGE_WIDTH, 4))
    axes = figure.subplots()
    paired: list[Point] = []  # So that both means are over the same speakers.
    for own in speakers.values():
        _draw(axes, own, linewidth=0.5, alpha=0.25, markersize=0)
        pairs = group_by(own, lambda each: each.amount).values()
        paired += [each for pair in pairs if len(pair) == 2 for each in pair]
    means, ticks = [], {}
    for (amount, training), alike in group_by(paired, lambda it: (it.amount, it.training)).items():
        minutes, r2 = np.mean([(each.minutes, each.r2) for each in alike], axis=0)
        means.append(Point("mean", training, amount, minutes, r2))
        ticks[amount] = f"{amount:g}\nn = {len(alike)}"
    _draw(axes, means, linewidth=2.5, markersize=6, markeredgecolor="white")
    _mark_minutes(axes, ticks)
    axes.set_title(f"Each of {len(speakers)} speakers, and the mean of the n who have both runs")
    return figure


def _draw(axes: Axes, points: Sequence[Point], **style: Any) -> None:
    for training, (colour, marker) in _LOOKS.items():
        if line := sorted((it.minutes, it.r2) for it in points if it.training == training):
            axes.plot(*np.transpose(line), color=colour, marker=marker, label=training, **style)
    axes.grid(axis="y", color="#eef1f5")


def _mark_minutes(axes: Axes, ticks: dict[float, str]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.minorticks_off()
