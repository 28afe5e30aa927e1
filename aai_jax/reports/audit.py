"""The audit's page, with a picture of each fault.

Another page shows the findings in brief with the macro in `audit_summary.html`.
"""

import collections
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aai_jax.data.recording import Recording
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.inversion.audit import TIMING, Finding, HeadMove, Match, Problem, Segment, source_time
from aai_jax.inversion.audit.pixels import hold_still
from aai_jax.progress import progress
from aai_jax.reports.audit_advice import NextStep, summarise
from aai_jax.reports.pages import data_url, write_page
from aai_jax.reports.style import COLOURS, GREY, publish, styled

_SIZE = (3.6, 1.7)
_MOST_OF_A_KIND = 4  # Pictures for one recording.
_MOST_PDFS = 30  # They lie inside the page, which can have hundreds of pictures.


@styled()
def write_audit_page(
    path: Path,
    title: str,
    place: str,
    recordings: Sequence[Recording],
    findings: Sequence[Finding],
    notes: Sequence[str],
    next_step: NextStep,
) -> None:
    """`recordings` are those that were audited, before any repair. `place` is their path."""
    by_name = {recording.name: recording for recording in recordings}
    audited = [finding for finding in findings if finding.name in by_name]
    usual = _usual_head(by_name, audited) if audited else np.zeros((1, 1))
    faulty = [finding for finding in audited if finding.problems]
    count = itertools.count()
    pictures = {
        finding.name: [
            (publish(figure), _pdf(figure) if next(count) < _MOST_PDFS else None, caption)
            for figure, caption in _pictures(by_name[finding.name], finding, usual)
        ]
        for finding in progress(faulty, "drawing")
    }
    write_page(
        path,
        "audit.html",
        summary=summarise(findings),
        title=title,
        place=place,
        notes=notes,
        findings=findings,
        pictures=pictures,
        **next_step._asdict(),
    )


def _pdf(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="pdf", dpi=300, metadata={"CreationDate": None})
    return data_url("application/pdf", file.getvalue())


def is_audit_page(path: Path) -> bool:
    return path.is_file() and b"<title>Check of " in path.read_bytes()


def _usual_head(recordings: dict[str, Recording], findings: Sequence[Finding]) -> np.ndarray:
    """The mean image of the main speaker, with the head in its usual place."""

    def faults(finding: Finding) -> tuple[bool, int]:
        kinds = [problem.kind for problem in finding.problems]
        return "other_speaker" in kinds or not finding.match, kinds.count("head")

    best = min(findings, key=faults)
    recording = recordings[best.name]
    return hold_still(recording.frames, recording.frame_rate, best.head).mean(axis=0)


def _pictures(
    recording: Recording, finding: Finding, usual: np.ndarray
) -> Iterator[tuple[Figure, str]]:
    timing = [problem.message for problem in finding.problems if problem.kind in TIMING]
    if timing and finding.match:
        yield _timing(recording, finding, finding.match), "; ".join(timing)
    moves, drawn = iter(finding.head), collections.Counter[str]()
    for problem in finding.problems:
        drawn[problem.kind] += 1
        if drawn[problem.kind] > _MOST_OF_A_KIND:
            continue
        if problem.kind == "head":
            yield _head(recording, next(moves), usual), problem.message
        elif problem.kind in ("black", "frozen"):
            yield _film(recording, problem), problem.message
        elif problem.kind in ("silent", "clipped"):
            yield _waveform(recording, problem), problem.message
        elif problem.kind == "other_speaker":
            images = [("the corpus", usual), ("this recording", recording.frames.mean(axis=0))]
            yield _strip(images), problem.message


def _blank() -> Figure:
    figure = Figure(_SIZE)
    figure.set_layout_engine("none")  # A page can have hundreds, and layout is slow.
    return figure


def _plot(label: str) -> tuple[Figure, Axes]:
    figure = _blank()
    return figure, figure.add_axes((0.19, 0.24, 0.78, 0.72), xlabel="time (s)", ylabel=label)


def _timing(recording: Recording, finding: Finding, match: Match) -> Figure:
    figure, axes = _plot("sound late by (s)")
    grid = np.array(match.grid).T
    edges = np.linspace(match.lowest, match.highest, len(grid) + 1)
    times, offsets = np.meshgrid(match.times, edges)
    corners = source_time(recording, times), offsets + match.drift * times
    axes.pcolormesh(*corners, grid, cmap="Blues", vmin=0, vmax=150, rasterized=True)
    axes.axhline(0, color=GREY, linewidth=0.6)
    if finding.segments:
        spans = [np.array([each.start, each.end]) for each in finding.segments]
        found = np.concatenate(list(map(Segment.offset_at, finding.segments, spans)))
        axes.plot(source_time(recording, np.concatenate(spans)), found, "--", color=COLOURS[1])
        axes.set_ylim(min(0, found.min()) - 0.35, max(0, found.max()) + 0.35)
    return figure


def _waveform(recording: Recording, problem: Problem) -> Figure:
    figure, axes = _plot("sound")
    starts = np.arange(0, len(recording.audio), len(recording.audio) // 600 + 1)
    low, high = (bound.reduceat(recording.audio, starts) for bound in (np.minimum, np.maximum))
    times = source_time(recording, starts / SAMPLE_RATE)
    axes.fill_between(times, low, high, color=COLOURS[0], linewidth=0.5)
    if problem.kind == "silent":
        start, end = (source_time(recording, time) for time in (problem.start, problem.end))
        axes.axvspan(start, end, color=COLOURS[1], alpha=0.2, linewidth=0)
    return figure


def _head(recording: Recording, move: HeadMove, usual: np.ndarray) -> Figure:
    rate = recording.frame_rate
    mean = recording.frames[round(move.start * rate) : round(move.end * rate)].mean(axis=0)
    whole = HeadMove(0, 1, move.right, move.down, move.degrees)
    mended = hold_still(mean[None].astype(np.uint8), 1, [whole])[0]
    usual = usual if usual.shape == mean.shape else mended

    def overlay(image: np.ndarray) -> np.ndarray:
        """Grey where the two agree, and orange or blue where one alone is bright."""
        ours, theirs = (each / max(np.percentile(each, 99), 1) for each in (image, usual))
        return np.dstack([ours, (ours + theirs) / 2, theirs]).clip(0, 1) ** 0.7

    return _strip([("on the usual head", overlay(mean)), ("held still", overlay(mended))])


def _film(recording: Recording, problem: Problem) -> Figure:
    first, stop = (round(time * recording.frame_rate) for time in (problem.start, problem.end))
    shown = np.unique(np.clip([first - 1, first, stop - 1, stop], 0, len(recording.frames) - 1))
    return _strip(
        [(f"frame {recording.first_frame + index}", recording.frames[index]) for index in shown]
    )


def _strip(images: Sequence[tuple[str, np.ndarray]]) -> Figure:
    figure = _blank()
    brightest = max(1, *(image.max() for _, image in images))
    for index, (title, image) in enumerate(images):
        axes = figure.add_axes((index / len(images) + 0.01, 0.02, 1 / len(images) - 0.02, 0.84))
        axes.imshow(image, vmin=0, vmax=brightest)
        axes.set_title(title, y=1)
        axes.set_axis_off()
    return figure
