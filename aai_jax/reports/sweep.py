"""A sweep's page."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from matplotlib.figure import Figure

from aai_jax.inversion.example import Example
from aai_jax.reports import inversion_figures, sweep_figures
from aai_jax.reports.pages import write_page
from aai_jax.reports.style import COLOURS, publish
from aai_jax.reports.sweep_tables import Comparison
from aai_jax.sweeps import published, statistics
from aai_jax.sweeps.results import Result
from aai_jax.training.runs import RunFolder


class _Shown(NamedTuple):
    data: str
    frames: str
    scores_over_time: str


def write_report(
    folder: Path,
    title: str,
    comparison: Comparison,
    flags: Mapping[str, str],
    notes: Sequence[str],
) -> None:
    """Writes `report.html` and `figures/`."""
    results, task = comparison.results, comparison.task
    summaries, differences = comparison.summaries, comparison.differences
    done = [each for each in results if each.scores]
    for stale in folder.glob("figures/sweep_*.pdf"):
        stale.unlink()

    def show(name: str, figure: Figure) -> str:
        return publish(figure, folder / "figures" / f"sweep_{name}.pdf")

    figures = {}
    if done:
        figures["scores"] = show("scores", sweep_figures.scores(summaries, task))
    if any(each.units > 1 for each in differences):
        figures["differences"] = show("differences", sweep_figures.gaps(differences, task))
    write_page(
        folder / "report.html",
        "sweep.html",
        title=title,
        results=results,
        link=lambda result, file: quote(f"trials/{result.name}/{file}"),
        flags=flags,
        notes=notes,
        simulated=comparison.is_simulated,
        task=results[0].config.task,
        scores=comparison.scores_table,
        paper=comparison.paper_tables,
        has_published=any(each.facts and each.facts.is_usc_timit for each in done),
        reference=comparison.reference,
        differences=comparison.differences_table,
        units={each.unit for each in differences if each.units > 1},
        unpaired=comparison.unpaired,
        figures=figures,
        examples=[
            _Shown(data, show(f"frames_{n}", frames), show(f"scores_over_time_{n}", curves))
            for n, (data, frames, curves) in enumerate(_examples(done), 1)
        ],
    )


def _examples(done: Sequence[Result]) -> Iterator[tuple[str, Figure, Figure]]:
    """The first paper's Figures 2 and 3 for each speaker, with each variant's first seed."""
    inversions = [each for each in done if (each.folder / "figures" / "example.npz").exists()]
    for data, results in statistics.group_by(inversions, lambda each: each.data).items():
        first = results[0]
        alike = [each for each in results if each.test_set == first.test_set]
        variants = list(statistics.group_by(alike, lambda each: each.variant).items())
        examples = {
            published.NETWORKS.get(name, name): Example.load(
                seeds[0].folder / "figures" / "example.npz"
            )
            for name, seeds in variants[: len(COLOURS)]
        }
        common = next(iter(examples.values()))
        rate = RunFolder.open(first.folder).facts["frame_rate"]
        truth = "simulated" if first.facts and first.facts.simulated else "real"
        names = sweep_figures.short_names(list(examples))
        videos = {truth: common.real} | {names[n]: it.predicted for n, it in examples.items()}
        curves = {names[name]: each.model for name, each in examples.items()}
        curves[inversion_figures.MEAN_FRAME] = common.mean_frame
        yield (
            data,
            inversion_figures.frame_strip(videos, rate, common.is_speech),
            inversion_figures.scores_over_time(curves, rate, common.is_speech),
        )
