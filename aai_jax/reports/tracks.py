"""The page of a run that learnt tracks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import crop_phones
from aai_jax.inversion.example import SECONDS
from aai_jax.inversion.scoring import SETS
from aai_jax.inversion.stored import describe_speaker
from aai_jax.inversion.track_scores import SCORE_NAMES, Compared
from aai_jax.reports import inversion_figures, track_figures
from aai_jax.reports.inversion import shown_settings
from aai_jax.reports.pages import write_page
from aai_jax.reports.style import publish
from aai_jax.reports.viewer import viewer_data
from aai_jax.training.history import read_history
from aai_jax.training.runs import RunFolder


def write_report(
    out: Path,
    run: RunFolder,
    corpus: Corpus,
    scores: Mapping[str, Any],
    verdict: str,
    shown: Compared | None,
) -> None:
    """Writes `report.html`. `shown` is the first test recording, for the viewer and a figure."""
    plots, player, is_one_of_several = {}, {}, run.subfolder != Path()
    if "valid" in scores and not is_one_of_several and (history := read_history(run.path)):
        plots["loss"] = inversion_figures.loss_curves(history, None)
    if shown:
        recording, rate = corpus.test[0], corpus.test[0].frame_rate
        frames = round(SECONDS * rate)
        real, estimate = shown.real[:frames], shown.estimate.part(slice(frames))
        plots["tracks"] = track_figures.tracks_over_time(real, estimate, rate)
        phones = crop_phones(recording.phones, 0, SECONDS)
        data = viewer_data([], recording.audio, rate, phones, estimate=estimate, real=real)
        player = {"example_name": shown.name, "viewer_data": data}
    write_page(
        out / "report.html",
        "tracks.html",
        model_name=run.config.model.name,
        speaker=describe_speaker(run.facts),
        verdict=verdict,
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
