"""The files that show a trained inverter's results. The reports are imported only when needed."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aai_jax.data.recording import whole_name
from aai_jax.data.speakers import listed
from aai_jax.data.spool import streamed
from aai_jax.formats.files import write_csv
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.example import Example
from aai_jax.jobs.articulation import pixel_size_of
from aai_jax.jobs.inversion.image_results import ImageResults
from aai_jax.jobs.inversion.results import Results, score_names
from aai_jax.jobs.inversion.track_results import TrackResults
from aai_jax.progress import progress

if TYPE_CHECKING:
    from aai_jax.reports.run_page import RunPage
    from aai_jax.reports.viewer import Scene


def write_scores(results: Results, out: Path) -> None:
    """`scores.csv`, with a row for each test recording of each speaker."""
    rows = []
    for speaker, own in results.speakers.items():
        prefix = f"{speaker}/" if results.run.has_several_speakers else ""
        rows += [{"recording": prefix + it} | row for it, row in own.recording_scores().items()]
    write_csv(out / "scores.csv", list(rows[0]), (row.values() for row in rows))


def write_report(results: Results, out: Path, brief: bool) -> None:
    from aai_jax.reports import inversion, tracks
    from aai_jax.reports.run_page import RunPage

    wholes = dict.fromkeys(whole_name(each.name) for each in results.corpus.recordings)
    data_name, names = results.data_name or listed(list(wholes), 3), score_names(results.scores)
    for own in streamed(progress(results.speakers.values(), "reports")):
        corpus = own.corpus if isinstance(own, TrackResults) else own.held_out.corpus
        page = RunPage(out / own.run.subfolder, own.run, corpus, data_name, own.scores, names)
        if isinstance(own, TrackResults):
            mean = np.asarray(own.model.constants.target.mean)
            tracks.write_report(page, None if brief else own.test[0], mean)
        else:
            _write_image_report(own, page, brief)
    if results.run.has_several_speakers:
        page = RunPage(out, results.run, results.corpus, data_name, results.scores, names)
        inversion.write_overview(page)


def _write_image_report(results: ImageResults, page: RunPage, brief: bool) -> None:
    from aai_jax.reports import inversion

    (_, audit, utterances, _), in_sync = results.held_out, results.held_out.test_in_sync
    examples = {
        name: Example.of(results.model, utterances[name][0], results.frame_scores[name][0])
        for name in {"test"} | (set() if brief else {in_sync})
    }
    # A sweep draws its trials side by side, so they all store the same, unrepaired frames.
    examples["test"].save(page.folder / "figures" / "example.npz")
    shown = None
    if not brief:
        first, example = utterances[in_sync][0], examples[in_sync]
        name = first.recording.name + ("" if in_sync == "test" else ", after repair")
        shown = inversion.Showcase(name, example, _scene(results, first, example))
    inversion.write_report(page, audit.findings if audit else [], shown)


def _scene(results: ImageResults, first: Utterance, example: Example) -> Scene:
    from aai_jax.reports.viewer import Panel, Scene

    tracer = results.tracer
    recording, truth, predicted, estimate = first.recording, None, None, None
    if tracer:
        truth = tracer.follow([example.real])
        if measures := results.model.measures:
            estimate = measures.estimate(first.inputs, recording.audio, len(example.real))
            predicted = tracer.from_columns(estimate.columns)
        else:
            predicted = tracer.follow([example.predicted])
    panels = [
        Panel("simulated" if results.held_out.corpus.simulated else "real", example.real, truth),
        Panel("predicted", example.predicted, predicted),
    ]
    return Scene.of(recording)._replace(
        panels=panels,
        estimate=estimate,
        mm_per_pixel=pixel_size_of(results.run),
        wall=tracer.wall if tracer else None,
        vowels=tracer.vowel_map() if tracer else None,
    )
