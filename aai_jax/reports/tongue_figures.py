"""The second paper's Figures 4, 5 and 6."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aai_jax.data.tongue.shapes import Shapes
from aai_jax.reports.style import COLOURS, GREY, PAGE_WIDTH, styled
from aai_jax.tongue.model import TongueModel
from aai_jax.tongue.scoring import Errors

_MARKERS = "os^Dv"


def vowel_colours(vowels: np.ndarray) -> dict[str, str]:
    named = sorted(set(vowels.tolist()) - {""})
    return dict(zip(named, itertools.cycle(COLOURS))) | {"": GREY}


@styled()
def error_ranges(errors: Mapping[str, Sequence[Errors]], widest: float) -> Figure:
    """Figures 4 and 5: the mean, spread and extremes over shapes, and each seed's own mean."""
    figure = Figure(figsize=(PAGE_WIDTH, 1.0 + 0.32 * len(errors)))
    correlation, rmse = figure.subplots(1, 2, sharey=True)
    for row, seeds in enumerate(errors.values()):
        _range(correlation, row, np.array([each.pcc for each in seeds]))
        _range(rmse, row, np.array([each.rmse_mm for each in seeds]))
    correlation.set_yticks(range(len(errors)), list(errors))
    correlation.set(xlabel="PCC", ylim=(len(errors) - 0.5, -0.5))
    rmse.set(xlabel="RMSE (mm)", xlim=(0, None))
    paper_scale = rmse.secondary_xaxis("top", (lambda mm: mm / widest, lambda x: x * widest))
    paper_scale.set_xlabel("RMSE on the paper's 0–1 scale")
    return figure


def _range(axes: Axes, row: int, values: np.ndarray) -> None:
    mean, low, high = values.mean(), values.min(), values.max()
    band = np.clip([mean - values.std(), mean + values.std()], low, high)
    axes.plot([low, high], [row, row], "|-", color=GREY, linewidth=0.8)
    axes.plot(band, [row, row], color=COLOURS[5], linewidth=10, solid_capstyle="butt")
    axes.plot(mean, row, "|", color="black", markersize=13, markeredgewidth=1.5)
    heights = np.linspace(row - 0.2, row + 0.2, len(values) + 2)[1:-1]
    axes.plot(values.mean(axis=1), heights, ".", color=COLOURS[1], markersize=3)


@styled()
def vowel_maps(models: Mapping[str, TongueModel], shapes: Shapes) -> Figure:
    """Figure 6: every shape on each model's map. Training shapes are hollow."""
    figure = Figure(figsize=(PAGE_WIDTH, 0.3 + PAGE_WIDTH / max(len(models), 2.3)))
    panels = figure.subplots(1, len(models), squeeze=False)[0]
    vowels, is_test = shapes.vowels, (shapes.labels["split"] == "test").to_numpy()
    styles = list(zip(vowel_colours(vowels).items(), itertools.cycle(_MARKERS)))
    outline = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    for axes, (title, model) in zip(panels, models.items(), strict=True):
        codes = model.meeting(shapes).encode(shapes.mm, shapes.speakers)
        for (vowel, colour), marker in styles:
            own = vowels == vowel
            look = {"color": colour, "markersize": 3, "markeredgewidth": 0.5, "alpha": 0.8}
            axes.plot(*codes[own & ~is_test].T, marker, fillstyle="none", **look)
            axes.plot(*codes[own & is_test].T, marker, **look)
            if vowel and own.any():
                x, y = np.median(codes[own], axis=0)
                axes.annotate(vowel, (x, y), (4, 4), textcoords="offset points", weight="bold",
                              path_effects=outline)  # fmt: skip
        axes.set(title=title, xlabel="front – back (mm)")
        axes.set_aspect("equal", adjustable="datalim")
    panels[0].set_ylabel("low – high (mm)")
    return figure
