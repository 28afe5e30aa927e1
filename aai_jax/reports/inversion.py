"""A speech-to-MRI run's page, with its figures and its video."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording, crop_phones
from aai_jax.formats.video import PREDICTED
from aai_jax.formats.video_writing import write_video
from aai_jax.inversion.audit import Finding
from aai_jax.inversion.example import Example
from aai_jax.inversion.intervals import Estimate, Values
from aai_jax.inversion.scoring import SCORE_NAMES, SETS
from aai_jax.inversion.stored import describe_speaker
from aai_jax.presets.settings import flat_settings
from aai_jax.reports import audit, track_figures
from aai_jax.reports import inversion_figures as figures
from aai_jax.reports.pages import data_url, write_page
from aai_jax.reports.panels import side_by_side
from aai_jax.reports.style import publish
from aai_jax.reports.viewer import Panel, viewer_data
from aai_jax.tongue.model import VowelMap
from aai_jax.training.history import read_history
from aai_jax.training.runs import RunFolder


class Showcase(NamedTuple):
    """The stretch of test data that the page shows. The panels are real and predicted frames."""

    recording: Recording
    example: Example
    panels: Sequence[Panel]
    wall: Float[np.ndarray, "points 2"] | None
    vowels: VowelMap | None
    estimate: Estimate | None  # These two are the measures, if the run learnt them.
    real: Values | None


def write_report(
    out: Path,
    run: RunFolder,
    corpus: Corpus,
    findings: Sequence[Finding],
    scores: Mapping[str, Any],
    verdict: str,
    shown: Showcase | None,
) -> None:
    """Writes `report.html`. With `shown`, it adds frames, the PDFs and `prediction.mp4`."""
    speaker = describe_speaker(run.facts)
    plots, player = _show(out, shown, speaker) if shown else ({}, {})
    baseline = scores.get("valid_repaired_mean_frame") or scores.get("valid_mean_frame")
    is_one_of_several = run.subfolder != Path()  # The losses are then on the page of them all.
    if baseline and not is_one_of_several and (history := read_history(run.path)):
        loss = run.config.loss
        is_squared_error = loss.name == "mse" and not (loss.ssim or loss.cw_ssim)
        plots["loss"] = figures.loss_curves(history, baseline["nmse"] if is_squared_error else None)
    if scores.get("shapes"):
        plots["shapes"] = figures.errors_by_line(scores["shapes"]["per_line"])

    write_page(
        out / "report.html",
        "inversion.html",
        model_name=run.config.model.name,
        speaker=speaker,
        verdict=verdict,
        check=audit.summarise(findings),
        findings=findings,
        repaired=run.config.data.repair,
        skipped=corpus.skipped,
        scores=scores,
        score_names=SCORE_NAMES,
        score_rows=SETS,
        figures={
            name: publish(figure, out / "figures" / f"{name}.pdf" if shown else None)
            for name, figure in plots.items()
        },
        splits=corpus.describe(),
        settings=shown_settings(run),
        is_one_of_several=is_one_of_several,
        **player,
    )


def write_overview(
    out: Path,
    run: RunFolder,
    corpus: Corpus,
    scores: Mapping[str, Any],
    verdict: str,
    score_names: Mapping[str, str],
) -> None:
    """The `report.html` of several speakers, which links to the page of each."""
    plots = {"speakers": figures.r2_by_speaker(scores["speakers"])}
    if "valid" in scores and (history := read_history(run.path)):
        plots["loss"] = figures.loss_curves(history, None)
    write_page(
        out / "report.html",
        "speakers.html",
        model_name=run.config.model.name,
        verdict=verdict,
        scores=scores,
        score_names=score_names,
        runs=run.speakers,
        link=lambda name: quote(f"{run.speakers[name].subfolder.as_posix()}/report.html"),
        figures={name: publish(it, out / "figures" / f"{name}.pdf") for name, it in plots.items()},
        splits=corpus.describe(),
        settings=shown_settings(run),
    )


def shown_settings(run: RunFolder) -> dict[str, Any]:
    return {key: value for key, value in flat_settings(run.config).items() if value is not None}


def _show(out: Path, shown: Showcase, speaker: str) -> tuple[dict[str, Figure], dict[str, Any]]:
    """Writes the video. Returns the figures of the example, and what the page's player needs."""
    recording, example = shown.recording, shown.example
    rate, videos = recording.frame_rate, {panel.title: panel.frames for panel in shown.panels}
    comment = f"{PREDICTED}: the vocal tract of {speaker}"
    write_video(out / "prediction.mp4", side_by_side(videos), rate, recording.audio, comment)

    curves = {"predicted": example.model, figures.MEAN_FRAME: example.mean_frame}
    plots = {
        "frames": figures.frame_strip(videos, rate, example.is_speech),
        "scores_over_time": figures.scores_over_time(curves, rate, example.is_speech),
    }
    phones = crop_phones(recording.phones, 0, len(example.real) / rate)
    if consonants := track_figures.consonant_frames(videos, phones, rate):
        plots["consonants"] = consonants
    return plots, {
        "example_name": recording.name,
        "viewer_data": viewer_data(
            shown.panels,
            recording.audio,
            rate,
            phones,
            shown.wall,
            shown.vowels,
            shown.estimate,
            shown.real,
        ),
        "video": data_url("video/mp4", (out / "prediction.mp4").read_bytes()),
    }
