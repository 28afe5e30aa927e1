"""A speech-to-MRI run's page, with its figures and its video."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from matplotlib.figure import Figure

from aai_jax.formats.video import PREDICTED
from aai_jax.formats.video_writing import write_video
from aai_jax.inversion.audit import Finding
from aai_jax.inversion.example import Example
from aai_jax.inversion.stored import describe_speaker
from aai_jax.inversion.verdicts import baseline_name
from aai_jax.reports import audit_advice, track_figures
from aai_jax.reports import inversion_figures as figures
from aai_jax.reports.pages import data_url
from aai_jax.reports.panels import side_by_side
from aai_jax.reports.run_page import RunPage
from aai_jax.reports.viewer import Scene, viewer_data
from aai_jax.training.history import read_history


class Showcase(NamedTuple):
    """The stretch of test data that the page shows. Its panels are real and predicted frames."""

    name: str
    example: Example
    scene: Scene


def write_report(page: RunPage, findings: Sequence[Finding], shown: Showcase | None) -> None:
    """With `shown`, it adds frames, the PDFs and `prediction.mp4`."""
    run, scores = page.run, page.scores
    plots, player = _show(page, shown) if shown else ({}, {})
    baseline = scores.get("valid_repaired_mean_frame") or scores.get("valid_mean_frame")
    if baseline and not page.is_one_of_several and (history := read_history(run.path)):
        loss = run.config.loss
        is_squared_error = loss.name == "mse" and not (loss.ssim or loss.cw_ssim)
        plots["loss"] = figures.loss_curves(history, baseline["nmse"] if is_squared_error else None)
    if scores.get("shapes"):
        plots["shapes"] = figures.errors_by_line(scores["shapes"]["per_line"])
    page.write(
        "inversion.html",
        plots,
        with_pdfs=bool(shown),
        speaker=describe_speaker(run.facts),
        check=audit_advice.summarise(findings),
        findings=findings,
        repaired=run.config.data.repair,
        **player,
    )


def write_overview(page: RunPage) -> None:
    """The page of several speakers, which links to the page of each."""
    runs, scores = page.run.speakers, page.scores
    plots = {"speakers": figures.r2_by_speaker(scores["speakers"], baseline_name(scores))}
    if "valid" in scores and (history := read_history(page.run.path)):
        plots["loss"] = figures.loss_curves(history, None)
    links = {name: quote(f"{it.subfolder.as_posix()}/report.html") for name, it in runs.items()}
    page.write("speakers.html", plots, with_pdfs=True, runs=runs, links=links)


def _show(page: RunPage, shown: Showcase) -> tuple[dict[str, Figure], dict[str, Any]]:
    """Writes the video. Returns the figures of the example, and what the page's player needs."""
    name, example, scene = shown
    rate, first = scene.frame_rate, scene.first_frame
    videos, film = {it.title: it.frames for it in scene.panels}, page.folder / "prediction.mp4"
    comment = f"{PREDICTED}: the vocal tract of {describe_speaker(page.run.facts)}"
    write_video(film, side_by_side(videos, rate, first), rate, scene.audio, comment)

    curves = {"predicted": example.model, figures.MEAN_FRAME: example.mean_frame}
    plots = {
        "frames": figures.frame_strip(videos, rate, example.is_speech, first),
        "scores_over_time": figures.scores_over_time(curves, rate, example.is_speech, first),
    }
    if consonants := track_figures.consonant_frames(videos, scene.phones, rate, first):
        plots["consonants"] = consonants
    return plots, {
        "example_name": name,
        "viewer_data": viewer_data(scene, page.scores.get("measures")),
        "video": data_url("video/mp4", film.read_bytes()),
    }
