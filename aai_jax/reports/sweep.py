"""A sweep's page."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from aai_jax.data.speakers import listed
from aai_jax.inversion.example import Example
from aai_jax.reports import inversion_figures, sweep_figures, sweep_new_speaker
from aai_jax.reports.pages import write_page
from aai_jax.reports.style import COLOURS, publish
from aai_jax.reports.sweep_scores import kind_of
from aai_jax.reports.sweep_tables import Comparison
from aai_jax.sweeps import published, statistics
from aai_jax.sweeps.results import Result
from aai_jax.training.runs import RunFolder

_MOST_SPEAKERS_SHOWN = 3  # Of a run that has several.


class _Shown(NamedTuple):
    data: str
    frames: str
    scores_over_time: str
    number: int  # In the names of the PDFs.


def write_report(
    folder: Path,
    title: str,
    comparison: Comparison,
    flags: Mapping[str, str],
    notes: Sequence[str],
) -> None:
    """Writes `report.html` and `figures/`."""
    results, task = comparison.results, comparison.task
    summaries, differences = comparison.summaries, comparison.ordered_differences
    done = [each for each in results if each.scores]
    for stale in folder.glob("figures/sweep_*.pdf"):
        stale.unlink()

    def show(name: str, figure: Figure) -> str:
        return publish(figure, folder / "figures" / f"sweep_{name}.pdf")

    figures = {}
    by_minutes = None
    if isinstance(comparison, sweep_new_speaker.NewSpeakerComparison):
        # A row of a figure for each trial, or frames for each speaker, would bury the result.
        by_minutes = comparison.minutes_table
        if points := comparison.points:
            figure = sweep_new_speaker.curves(points, comparison.is_simulated)
            figures["new_speaker"] = show("new_speaker", figure)
    elif done:
        figures["scores"] = show("scores", sweep_figures.scores(summaries, task))
    if any(each.units > 1 for each in differences):
        figures["differences"] = show("differences", sweep_figures.gaps(differences, task))
    write_page(
        folder / "report.html",
        "sweep.html",
        title=title,
        results=results,
        subject={"Data": _data_name(results), "Sweep": folder.resolve().name},
        verdict=comparison.verdict,
        flags=flags,
        notes=notes,
        simulated=comparison.is_simulated,
        task=kind_of(results),
        scores=comparison.scores_table,
        by_minutes=by_minutes,
        paper=comparison.paper_tables,
        has_published=any(each.facts and each.facts.is_usc_timit for each in done),
        reference=comparison.reference,
        differences=comparison.differences_table,
        units={each.unit for each in differences if each.units > 1},
        unpaired=comparison.unpaired,
        figures=figures,
        examples=[
            _Shown(data, show(f"frames_{n}", frames), show(f"scores_over_time_{n}", curves), n)
            for n, (data, frames, curves) in enumerate(_examples([] if by_minutes else done), 1)
        ],
    )


def _data_name(results: Sequence[Result]) -> str:
    paths = (Path(each.config.data.path).name or each.data for each in results)
    return listed(list(dict.fromkeys(filter(None, paths))))


def _examples(done: Sequence[Result]) -> Iterator[tuple[str, Figure, Figure]]:
    """The first paper's Figures 2 and 3 for each speaker, with each variant's first seed."""
    inversions = [each for each in done if each.config.task == "inversion"]
    shown = [pair for each in inversions for pair in _speakers_with_examples(each)]
    for data, pairs in statistics.group_by(shown, lambda pair: pair[0].data).items():
        first, run = pairs[0]
        alike = [pair for pair in pairs if pair[0].test_set == first.test_set]
        variants = list(statistics.group_by(alike, lambda pair: pair[0].variant).items())
        examples = {
            published.NETWORKS.get(name, name): Example.load(_example_file(seeds[0][1]))
            for name, seeds in variants[: len(COLOURS)]
        }
        common = next(iter(examples.values()))
        rate = run.facts["frame_rate"]
        truth = "simulated" if run.facts["simulated"] else "real"
        names = sweep_figures.short_names(list(examples))
        videos = {truth: common.real} | {names[n]: it.predicted for n, it in examples.items()}
        curves = {names[name]: each.model for name, each in examples.items()}
        curves[inversion_figures.MEAN_FRAME] = common.mean_frame
        yield (
            data,
            inversion_figures.frame_strip(videos, rate, common.is_speech, common.first_frame),
            inversion_figures.scores_over_time(curves, rate, common.is_speech, common.first_frame),
        )


def _speakers_with_examples(result: Result) -> Iterator[tuple[Result, RunFolder]]:
    """The result and its run, as each of the first few speakers sees them."""
    run = RunFolder.open(result.folder)
    for name, own in list(run.speakers.items())[:_MOST_SPEAKERS_SHOWN]:
        if _example_file(own).exists():
            data = f"{name}, of {result.data}" if run.has_several_speakers else result.data
            yield dataclasses.replace(result, data=data), own


def _example_file(run: RunFolder) -> Path:
    return run.path / run.subfolder / "figures" / "example.npz"
