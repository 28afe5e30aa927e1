"""The first paper's Figures 2 and 3, and the loss curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aai_jax.inversion.example import running_r2
from aai_jax.inversion.images import Video
from aai_jax.inversion.scoring import SCORE_NAMES
from aai_jax.reports.style import GREY, PAGE_WIDTH, styled
from aai_jax.reports.time_axes import label_r2, label_time, moment, source_times
from aai_jax.training.history import Epoch

MEAN_FRAME = "mean frame"
_COLUMNS = 8
_SECONDS_PER_COLUMN = 0.13  # Three of USC-TIMIT's frames, so that neighbours visibly differ.


@styled()
def loss_curves(history: Sequence[Epoch], mean_frame_loss: float | None) -> Figure:
    figure = Figure((PAGE_WIDTH, 2.3))
    axes = figure.subplots()
    labels = {"train_loss": "training", "valid_loss": "validation", "stopping_loss": "with folds"}
    curves = {key: [row[key] for row in history] for key in labels if key in history[0]}
    for key, losses in curves.items():
        axes.plot([row["epoch"] for row in history], losses, ".-", label=labels[key], markersize=3)
    if mean_frame_loss:
        axes.axhline(mean_frame_loss, color=GREY, linestyle="--", label="mean frame, validation")
        # The first epochs can be orders of magnitude worse, and would flatten the rest.
        top = 1.3 * max(mean_frame_loss, *np.nanmedian(list(curves.values()), axis=1))
        axes.set_ylim(0.9 * np.nanmin(list(curves.values())), top)
    axes.set(xlabel="epoch", ylabel="loss (lower is better)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper right", ncols=4)
    return figure


@styled()
def r2_by_speaker(speakers: Mapping[str, Mapping[str, Any]], baseline: str) -> Figure:
    figure = Figure((PAGE_WIDTH, 0.7 + 0.18 * len(speakers)))
    axes = figure.subplots()
    bars = axes.barh(list(speakers), [each["test"]["r2"] for each in speakers.values()])
    axes.bar_label(bars, fmt="%.2f", padding=2)
    axes.set_xlabel(f"test r² (higher is better; 0 is the {baseline})")
    axes.set_ylim(len(speakers) - 0.5, -0.5)
    axes.set_xlim(right=1)
    return figure


@styled()
def frame_strip(
    videos: Mapping[str, Video],
    frame_rate: float,
    is_speech: Bool[np.ndarray, " time"],
    first_frame: int = 0,
) -> Figure:
    """A row of frames for each video, from the first stretch that holds most speech."""
    step = max(1, min(round(_SECONDS_PER_COLUMN * frame_rate), len(is_speech) // _COLUMNS))
    span = min(step * _COLUMNS, len(is_speech))
    first = int(np.convolve(is_speech, np.ones(span), "valid").argmax())
    shown = np.arange(first, first + span, step)
    mosaic = np.block([list(video[shown]) for video in videos.values()])
    height, width = mosaic.shape[0] / len(videos), mosaic.shape[1] / len(shown)

    figure = Figure((PAGE_WIDTH, 0.95 * PAGE_WIDTH * mosaic.shape[0] / mosaic.shape[1] + 0.42))
    axes = figure.subplots()
    axes.imshow(mosaic, vmin=0, vmax=255, interpolation="bicubic")
    times = [moment(frame, frame_rate, "\n") for frame in (first_frame + shown).tolist()]
    axes.set_xticks((np.arange(len(shown)) + 0.5) * width, times)
    axes.set_yticks((np.arange(len(videos)) + 0.5) * height, list(videos), rotation=90, va="center")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@styled()
def scores_over_time(
    curves: Mapping[str, Mapping[str, Float[np.ndarray, " time"]]],
    frame_rate: float,
    is_speech: Bool[np.ndarray, " time"],
    first_frame: int = 0,
) -> Figure:
    """`curves[model][metric]` against time, with speech shaded. One model is `MEAN_FRAME`."""
    figure = Figure((PAGE_WIDTH, 5.4))
    times, still = source_times(len(is_speech), frame_rate, first_frame), curves[MEAN_FRAME]["nmse"]
    panels = figure.subplots(4, sharex=True)
    for axes, metric in zip(panels, ("r2", "ssim", "cw_ssim", "cw_ssim_ricker"), strict=True):
        whole_height = axes.get_xaxis_transform()
        axes.fill_between(times, 0, 1, is_speech, color="#eef1f5", transform=whole_height)
        for name, scores in curves.items():
            look = {"color": GREY, "linewidth": 0.7} if name == MEAN_FRAME else {}
            line = (
                running_r2(scores["nmse"], still, frame_rate) if metric == "r2" else scores[metric]
            )
            axes.plot(times, line, label=name, **look)
        axes.set_ylabel(SCORE_NAMES[metric])
        axes.margins(x=0)
    label_r2(panels[0])
    label_time(panels[0], panels[-1], frame_rate)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


@styled()
def errors_by_line(per_line: Mapping[str, Float[np.ndarray, " lines"]]) -> Figure:
    figure = Figure((PAGE_WIDTH, 2.3))
    errors, correlations = figure.subplots(1, 2)
    lines = np.arange(len(per_line["pcc"])) + 1
    errors.plot(lines, per_line["rmse_mm"], "o-", label="predicted", markersize=3)
    errors.plot(lines, per_line["mean_shape_rmse_mm"], "--", color=GREY, label="mean shape")
    errors.set(ylabel="RMSE in mm (lower is better)", ylim=0)
    errors.legend()
    correlations.plot(lines, per_line["pcc"], "o-", markersize=3)
    correlations.set(ylabel="correlation (higher is better)", ylim=(min(0, *per_line["pcc"]), 1))
    for axes in (errors, correlations):
        axes.set(xlabel="grid line, tongue tip to root", xticks=lines)
    return figure
