"""The files that show a trained inverter's results. The reports are imported only when needed."""

from pathlib import Path
from typing import Any

from aai_jax.data.spool import streamed
from aai_jax.data.tongue.grid import LINES
from aai_jax.formats.files import write_csv
from aai_jax.inversion.example import Example
from aai_jax.jobs.inversion.image_results import ImageResults
from aai_jax.jobs.inversion.results import Results, score_names, verdict
from aai_jax.jobs.inversion.track_results import TrackResults
from aai_jax.progress import progress


def write_scores(results: Results, out: Path) -> None:
    """`scores.csv`, with a row for each test recording of each speaker."""
    rows = []
    for speaker, own in results.speakers.items():
        prefix = f"{speaker}/" if results.run.has_several_speakers else ""
        rows += [{"recording": prefix + it} | row for it, row in own.recording_scores().items()]
    write_csv(out / "scores.csv", list(rows[0]), (row.values() for row in rows))


def write_report(results: Results, out: Path, brief: bool) -> None:
    from aai_jax.reports import inversion, tracks

    for own in streamed(progress(results.speakers.values(), "reports")):
        folder = out / own.run.subfolder
        if isinstance(own, TrackResults):
            shown = None if brief else own.test[0]
            tracks.write_report(folder, own.run, own.corpus, own.scores, verdict(own.scores), shown)
        else:
            _write_image_report(own, folder, brief)
    if results.run.has_several_speakers:
        run, corpus, scores = results.run, results.corpus, results.scores
        inversion.write_overview(out, run, corpus, scores, verdict(scores), score_names(scores))


def _write_image_report(results: ImageResults, out: Path, brief: bool) -> None:
    from aai_jax.reports import inversion

    corpus, audit, utterances, _ = results.held_out
    example = Example.of(results.model, utterances["test"][0], results.test_scores[0])
    example.save(out / "figures" / "example.npz")
    inversion.write_report(
        out,
        results.run,
        corpus,
        audit.findings if audit else [],
        results.scores,
        verdict(results.scores),
        None if brief else _showcase(results, example),
    )


def _showcase(results: ImageResults, example: Example) -> Any:
    from aai_jax.reports.inversion import Showcase
    from aai_jax.reports.viewer import Panel

    tracer, first = results.tracer, results.held_out.utterances["test"][0]
    truth = predicted = estimate = real = None
    if tracer:
        truth = tracer.follow([example.real])
        if measures := results.model.measures:
            estimate = measures.estimate(first.inputs, first.recording.audio, len(example.real))
            predicted = tracer.from_columns(estimate.columns)
            estimate, real = estimate.part(channels=slice(LINES, None)), truth.tracks[:, LINES:]
        else:
            predicted = tracer.follow([example.predicted])
    panels = [
        Panel("simulated" if results.held_out.corpus.simulated else "real", example.real, truth),
        Panel("predicted", example.predicted, predicted),
    ]
    wall, vowels = (tracer.wall, tracer.vowel_map()) if tracer else (None, None)
    return Showcase(first.recording, example, panels, wall, vowels, estimate, real)
