"""Scoring a trained inverter, and writing `metrics.json`, `scores.csv` and the report."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from aai_jax.cli import articulation
from aai_jax.cli.articulation import Articulation
from aai_jax.formats.files import write_csv, write_json
from aai_jax.formats.video import write_video
from aai_jax.inversion import scoring
from aai_jax.inversion.audit import Finding
from aai_jax.inversion.dataset import Dataset
from aai_jax.inversion.example import Example
from aai_jax.inversion.fitting import Heard
from aai_jax.inversion.model import InversionModel
from aai_jax.inversion.scoring import FrameScores
from aai_jax.inversion.speech import frame_labels
from aai_jax.phones import phone_class
from aai_jax.recording import Recording, crop_phones
from aai_jax.reports import inversion_figures as figures
from aai_jax.reports.audit import summarise as summarise_check
from aai_jax.reports.pages import data_url, write_page
from aai_jax.reports.panels import side_by_side
from aai_jax.reports.style import publish
from aai_jax.reports.viewer import Panel, viewer_data
from aai_jax.runs import RunFolder, flat_settings
from aai_jax.tongue.agreement import agreement
from aai_jax.training.history import read_history

log = logging.getLogger(__name__)

# For each scored set: its title, and the key of its mean frame's scores.
_SETS = {
    "test": ("test", "mean_frame"),
    "test_repaired": ("test, repaired frames", "test_repaired_mean_frame"),
    "valid": ("validation", "valid_mean_frame"),
    "valid_repaired": ("validation, repaired frames", "valid_repaired_mean_frame"),
}


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A model, and the sets of recordings (keys of `_SETS`) to score it on."""

    run: RunFolder
    model: InversionModel
    dataset: Dataset
    findings: Sequence[Finding]
    heard: Mapping[str, Sequence[Heard]]
    cautions: Sequence[str] = ()

    def write(self, out: Path) -> None:
        scored = {name: self._score(name) for name in _SETS if self.heard.get(name)}
        scores: dict[str, Any] = {}
        for name, recordings in scored.items():
            scores[name], scores[_SETS[name][1]] = scoring.summarise(recordings)
        joined = articulation.for_run(self.run, self.model.constants.mean_speech_frame)
        if joined:
            scores["shapes"] = self._score_shapes(joined)
        _write_scores_csv(out / "scores.csv", scored["test"])
        labels = {"simulated": self.dataset.simulated, "cautions": self.cautions}
        write_json(out / "metrics.json", scores | labels)
        _log_scores(scores, self.dataset.simulated)
        self._write_report(out, scores, scored["test"][0], joined)
        log.info("Video:  %s\nReport: %s", out / "prediction.mp4", out / "report.html")

    def _score(self, name: str) -> list[FrameScores]:
        recordings = tqdm(self.heard[name], f"scoring {name}", leave=False, delay=2)
        return [scoring.score_recording(self.model, each) for each in recordings]

    def _score_shapes(self, joined: Articulation) -> dict[str, Any]:
        test = self.heard["test"]
        real = [joined.follow([recording.frames]).distances for recording, _ in test]
        predicted = [joined.follow(self.model.draw(rows)).distances for _, rows in test]
        classes = [kind for recording, _ in test for kind in _phone_classes(recording)]
        mean_shape = np.array(self.run.facts["shapes"]["mean_shape"], float)
        return agreement(np.concatenate(real), np.concatenate(predicted), mean_shape, classes)

    def _write_report(
        self, out: Path, scores: dict[str, Any], first: FrameScores, joined: Articulation | None
    ) -> None:
        recording, rate = self.heard["test"][0].recording, self.model.frame_rate
        example = Example.of(self.model, self.heard["test"][0], first)
        example.save(out / "figures" / "example.npz")
        real = "simulated" if self.dataset.simulated else "real"
        videos = {real: example.real, "predicted": example.predicted}
        note = f"Predicted: the vocal tract of {self.model.whose}"
        write_video(out / "prediction.mp4", side_by_side(videos), rate, recording.audio, note)

        curves = {"predicted": example.model, figures.MEAN_FRAME: example.mean_frame}
        drawn = {
            "frames": figures.frame_strip(videos, rate, example.is_speech),
            "scores_over_time": figures.scores_over_time(curves, rate, example.is_speech),
        }
        baseline = scores.get("valid_repaired_mean_frame") or scores.get("valid_mean_frame")
        if baseline and (history := read_history(self.run.path)):
            drawn["loss"] = figures.loss_curves(history, baseline["nmse"])
        if scores.get("shapes"):
            drawn["shapes"] = figures.errors_by_line(scores["shapes"]["per_line"])

        panels = [
            Panel(title, each, joined.follow([each]) if joined else None)
            for title, each in videos.items()
        ]
        write_page(
            out / "report.html",
            "inversion.html",
            model_name=self.run.config.model.name,
            whose=self.model.whose,
            simulated=self.dataset.simulated,
            cautions=self.cautions,
            check=summarise_check(self.findings),
            findings=self.findings,
            repaired=self.run.config.data.repair,
            skipped=self.dataset.skipped,
            scores=scores,
            score_names=figures.SCORE_NAMES,
            score_rows=_SETS,
            example_name=recording.name,
            viewer_data=viewer_data(
                panels,
                recording.audio,
                rate,
                crop_phones(recording.phones, 0, len(example.real) / rate),
                joined.wall if joined else None,
                joined.vowel_map() if joined else None,
            ),
            video=data_url("video/mp4", (out / "prediction.mp4").read_bytes()),
            figures={
                name: publish(figure, out / "figures" / f"{name}.pdf")
                for name, figure in drawn.items()
            },
            splits=self.dataset.describe(),
            settings=flat_settings(self.run.config),
        )


def _phone_classes(recording: Recording) -> list[str]:
    labels = frame_labels(recording)
    alphabet = set(labels)
    classes = {label: phone_class(label, among=alphabet) for label in alphabet}
    return [classes[label] if recording.phones else "" for label in labels]


def _write_scores_csv(path: Path, recordings: Sequence[FrameScores]) -> None:
    names = list(figures.SCORE_NAMES)
    rows = []
    for each in recordings:
        ours, still = scoring.summarise([each])
        values = [ours[name] for name in names] + [still[name] for name in names[:4]]
        rows.append([each.name, len(each.is_speech), *values])
    write_csv(path, ["recording", "frames", *names, *(f"mean_frame_{n}" for n in names[:4])], rows)


def _log_scores(scores: dict[str, Any], simulated: bool) -> None:
    def line(title: str, cells: Sequence[str]) -> None:
        log.info(
            "%-28s%s",
            title,
            "".join(f"{cell:>{width}}" for cell, width in zip(cells, widths, strict=True)),
        )

    names = list(figures.SCORE_NAMES)
    widths = [max(9, len(name) + 2) for name in names]
    line("Scores (simulated data)" if simulated else "Scores", names)
    for key, (title, baseline) in _SETS.items():
        if key in scores:
            for row, summary in ((title, scores[key]), ("  still mean frame", scores[baseline])):
                line(row, [f"{summary[name]:.{5 if name == 'nmse' else 3}f}" for name in names])
    if shapes := scores.get("shapes"):
        log.info(
            "Tongue: RMSE %.2f mm (still mean shape: %.2f mm), correlation %.2f.",
            *(shapes["rmse_mm"], shapes["mean_shape_rmse_mm"], shapes["pcc"]),
        )
