"""The page of a run that learnt tracks."""

import numpy as np
from jaxtyping import Float

from aai_jax.inversion.example import SECONDS, running_r2_of_tracks
from aai_jax.inversion.stored import describe_speaker
from aai_jax.inversion.track_scores import Compared
from aai_jax.reports import inversion_figures, track_figures
from aai_jax.reports.run_page import RunPage
from aai_jax.reports.viewer import Scene, viewer_data
from aai_jax.training.history import read_history


def write_report(
    page: RunPage, shown: Compared | None, mean: Float[np.ndarray, " channels"]
) -> None:
    """`shown` is the first test recording, and `mean` is each channel's in training."""
    run, scores, plots, player = page.run, page.scores, {}, {}
    if "valid" in scores and not page.is_one_of_several and (history := read_history(run.path)):
        plots["loss"] = inversion_figures.loss_curves(history, None)
    if shown:
        scene = Scene.of(page.corpus.test[0])
        rate, first = scene.frame_rate, scene.first_frame
        frames = slice(round(SECONDS * rate))
        real, estimate = shown.real[frames], shown.estimate.part(frames)
        r2 = running_r2_of_tracks(real, estimate.values, mean, rate)
        plots["tracks"] = track_figures.tracks_over_time(real, estimate, rate, first)
        plots["scores_over_time"] = track_figures.r2_over_time(r2, rate, first)
        data = viewer_data(scene._replace(estimate=estimate, real=real), scores["test"])
        player = {"example_name": shown.name, "viewer_data": data}
    speaker = describe_speaker(run.facts)
    page.write("tracks.html", plots, with_pdfs=bool(shown), speaker=speaker, **player)
