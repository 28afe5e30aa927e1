"""A sweep's scores and paired differences, a row for each variant."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aai_jax.reports.pages import better
from aai_jax.reports.style import COLOURS, GREY, PAGE_WIDTH, styled
from aai_jax.reports.sweep_scores import ShownScores
from aai_jax.sweeps.statistics import Difference, Summary


@styled()
def scores(summaries: Sequence[Summary], task: ShownScores) -> Figure:
    figure, panels = _rows(summaries)
    for axes, score in zip(panels, task.plotted, strict=True):
        for row, each in enumerate(summaries):
            values = each.values(score)
            axes.plot(values, [row] * len(values), "o", color=COLOURS[0], alpha=0.5, markersize=4)
            axes.plot(each.estimate(score).mean, row, "|", color="black", markersize=9)
            axes.plot(each.estimate(task.of_baseline(score)).mean, row, "x", color=GREY)
        axes.set_xlabel(f"{task.scores[score]} ({better(score)} is better)")
    figure.legend(
        panels[0].lines[:3], ["run", "mean", task.baseline_name], loc="outside upper right", ncols=3
    )
    return figure


@styled()
def gaps(differences: Sequence[Difference], task: ShownScores) -> Figure:
    figure, panels = _rows(differences)
    for axes, score in zip(panels, task.plotted, strict=True):
        means, _, lows, highs = np.transpose([each.scores[score] for each in differences])
        axes.axvline(0, color=GREY, linewidth=0.7)
        axes.errorbar(means, range(len(means)), xerr=[means - lows, highs - means], fmt="o", ms=4)
        axes.set_xlabel(f"difference in {task.scores[score]}\n({better(score)} is better)")
    return figure


def _rows(rows: Sequence[Summary] | Sequence[Difference]) -> tuple[Figure, Sequence[Axes]]:
    figure = Figure((PAGE_WIDTH, 1.05 + 0.22 * len(rows)))
    panels = figure.subplots(1, 2, sharey=True)
    several = len({each.data for each in rows}) > 1
    labels = [f"{each.data}: {each.variant}" if several else each.variant for each in rows]
    panels[0].set_yticks(range(len(rows)), [_clipped(label) for label in labels])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    for axes in panels:
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.grid(axis="y", color="#eef1f5")
    return figure, panels


def _clipped(label: str, longest: int = 50) -> str:
    return label if len(label) <= longest else f"…{label[-longest:]}"


def short_names(variants: Sequence[str]) -> dict[str, str]:
    """Values without their settings' names, where that still tells the variants apart."""
    short = [", ".join(part.rpartition("=")[2] for part in name.split(", ")) for name in variants]
    return dict(zip(variants, short if len(set(short)) == len(short) else variants, strict=True))
