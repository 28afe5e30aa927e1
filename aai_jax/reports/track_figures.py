"""Tracks against time with their intervals, and the frames of consonants."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from aai_jax.data.recording import Phone
from aai_jax.inversion.images import Video
from aai_jax.inversion.intervals import Estimate, Values
from aai_jax.reports.style import COLOURS, GREY, PAGE_WIDTH, styled
from aai_jax.reports.time_axes import label_r2, label_time, moment, source_times
from aai_jax.tongue import closures

_SECONDS = 6  # With more, single consonants are too narrow to see.
_TOKENS = 3  # Of each class.


@styled()
def tracks_over_time(
    real: Values, estimate: Estimate, frame_rate: float, first_frame: int
) -> Figure:
    shown, count = slice(round(_SECONDS * frame_rate)), len(estimate.channels)
    figure = Figure((PAGE_WIDTH, 1 + 0.6 * count))
    panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    times = source_times(len(real[shown]), frame_rate, first_frame)
    for index, (axes, channel) in enumerate(zip(panels, estimate.channels, strict=True)):
        values, low, high = (each[shown, index] for each in estimate[1:])
        axes.plot(times, real[shown, index], label="real", color=COLOURS[0])
        axes.plot(times, values, label="predicted", color=COLOURS[1])
        axes.fill_between(times, low, high, label="80% interval", color=COLOURS[1], alpha=0.2, lw=0)
        axes.set_ylabel(channel.label, rotation=0, ha="right", va="center")
        axes.margins(x=0)
    label_time(panels[0], panels[-1], frame_rate)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


@styled()
def r2_over_time(r2: Float[np.ndarray, " time"], frame_rate: float, first_frame: int) -> Figure:
    figure = Figure((PAGE_WIDTH, 2.3))
    axes = figure.subplots()
    axes.plot(source_times(len(r2), frame_rate, first_frame), r2, label="predicted")
    axes.axhline(0, color=GREY, linewidth=0.7, label="training mean")
    axes.margins(x=0)
    label_r2(axes)
    label_time(axes, axes, frame_rate)
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@styled()
def consonant_frames(
    videos: Mapping[str, Video], phones: Sequence[Phone], frame_rate: float, first_frame: int
) -> Figure | None:
    """The middle frame of each class's first few tokens, in each video side by side."""
    count = min(map(len, videos.values()))
    found = {name: it for name, it in closures.tokens(phones, frame_rate, count).items() if it}
    if not found:
        return None
    height, width = next(iter(videos.values())).shape[1:]
    row_inches = PAGE_WIDTH / _TOKENS / len(videos) * height / width + 0.35
    figure = Figure((PAGE_WIDTH, row_inches * len(found)))
    rows = figure.subfigures(len(found), squeeze=False)[:, 0]
    for row, (name, spans) in zip(rows, found.items(), strict=True):
        row.suptitle(f"The {closures.CLASSES[name].title}", fontsize="medium", x=0.01, ha="left")
        panels = row.subplots(1, _TOKENS)
        for axes in panels:
            axes.set_axis_off()
        for axes, span in zip(panels, spans, strict=False):
            middle = min((span.start + span.stop - 1) // 2, count - 1)
            pair = np.hstack([video[middle] for video in videos.values()])
            axes.imshow(pair, vmin=0, vmax=255, interpolation="bicubic")
            title = f"{' | '.join(videos)}, {moment(first_frame + middle, frame_rate)}"
            axes.set_title(title, size=7, pad=2)
    return figure
