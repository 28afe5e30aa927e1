"""The files that show a trained inverter's results. The reports are imported only when needed."""

from pathlib import Path
from typing import Any

from aai_jax.data.spool import streamed
from aai_jax.formats.files import write_csv
from aai_jax.inversion import scoring
from aai_jax.inversion.example import Example
from aai_jax.inversion.scoring import SCORE_NAMES
from aai_jax.jobs.inversion.results import Results, SpeakerResults, verdict
from aai_jax.progress import progress


def write_scores(results: Results, out: Path) -> None:
    """`scores.csv`, with a row for each test recording of each speaker."""
    names = list(SCORE_NAMES)
    of_still_frame = [name for name in names if not name.startswith("r2")]
    rows = []
    for speaker, own in results.speakers.items():
        prefix = f"{speaker}/" if results.run.has_several_speakers else ""
        for each in own.test_scores:
            ours, still = scoring.summarise([each])
            values = [ours[name] for name in names] + [still[name] for name in of_still_frame]
            rows.append([prefix + each.name, len(each.is_speech), *values])
    header = ["recording", "frames", *names, *(f"mean_frame_{name}" for name in of_still_frame)]
    write_csv(out / "scores.csv", header, rows)


def write_report(results: Results, out: Path, brief: bool) -> None:
    from aai_jax.reports import inversion

    for own in streamed(progress(results.speakers.values(), "reports")):
        _write_speakers_report(own, out / own.run.subfolder, brief)
    if results.run.has_several_speakers:
        scores = results.scores
        inversion.write_overview(out, results.run, results.corpus, scores, verdict(scores))


def _write_speakers_report(results: SpeakerResults, out: Path, brief: bool) -> None:
    from aai_jax.reports import inversion

    example = Example.of(results.model, results.test[0], results.test_scores[0])
    example.save(out / "figures" / "example.npz")
    inversion.write_report(
        out,
        results.run,
        results.corpus,
        results.audit.findings,
        results.scores,
        verdict(results.scores),
        None if brief else _showcase(results, example),
    )


def _showcase(results: SpeakerResults, example: Example) -> Any:
    from aai_jax.reports.inversion import Showcase
    from aai_jax.reports.viewer import Panel

    tracer, real = results.tracer, "simulated" if results.corpus.simulated else "real"
    panels = [
        Panel(title, frames, tracer.follow([frames]) if tracer else None)
        for title, frames in ((real, example.real), ("predicted", example.predicted))
    ]
    wall, vowels = (tracer.wall, tracer.vowel_map()) if tracer else (None, None)
    return Showcase(results.test[0].recording, example, panels, wall, vowels)
