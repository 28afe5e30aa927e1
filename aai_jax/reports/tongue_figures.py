"""The second paper's Figures 4, 5 and 6."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aai_jax.data.tongue.shapes import Shapes
from aai_jax.reports.point_labels import is_wide, label_points
from aai_jax.reports.style import COLOURS, GREY, PAGE_WIDTH, distinct_colours, styled
from aai_jax.tongue.model import TongueModel
from aai_jax.tongue.scoring import Errors

Looks = Mapping[str, dict[str, Any]]  # Each vowel's colour and marker.

_MARKERS = "os^DvP<X>"
_HEIGHT = "low – high (mm)"
_MOST_ACROSS, _MOST_SPEAKERS = 4, 12  # With panels of their own. More would not fit on a page.
_MOST_DOTS, _FEWEST_DOTS = 3000, 150  # For all speakers, and for each.


def vowel_colours(vowels: np.ndarray) -> dict[str, str]:
    named = sorted(set(vowels.tolist()) - {""})
    return dict(zip(named, distinct_colours(len(named)), strict=True)) | {"": GREY}


@styled()
def error_ranges(errors: Mapping[str, Sequence[Errors]], widest: float) -> Figure:
    """Figures 4 and 5: the mean, spread and extremes over shapes, and each seed's own mean."""
    figure = Figure(figsize=(PAGE_WIDTH, 1.0 + 0.32 * len(errors)))
    correlation, rmse = figure.subplots(1, 2, sharey=True)
    for row, seeds in enumerate(errors.values()):
        _range(correlation, row, np.array([each.pcc for each in seeds]))
        _range(rmse, row, np.array([each.rmse_mm for each in seeds]))
    correlation.set_yticks(range(len(errors)), list(errors))
    correlation.set(xlabel="PCC (higher is better)", ylim=(len(errors) - 0.5, -0.5))
    rmse.set(xlabel="RMSE (mm, lower is better)", xlim=(0, None))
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
    """Figure 6: the shapes on each model's map, and then each speaker's on the last model's."""
    colours = vowel_colours(shapes.vowels)
    markers = dict(zip(colours, itertools.cycle(_MARKERS)))
    looks = {vowel: {"color": colours[vowel], "marker": markers[vowel]} for vowel in colours}
    speakers = np.unique(shapes.speakers).tolist()
    speakers = speakers[:_MOST_SPEAKERS] if len(speakers) > 1 else []
    down = math.ceil(len(speakers) / _MOST_ACROSS)
    across = math.ceil(len(speakers) / down) if speakers else 0
    keys, key_columns = _keys(looks, has_unlabelled="" in shapes.vowels)
    heights = [
        0.3 + PAGE_WIDTH / max(len(models), 2.3),
        *[0.25 + PAGE_WIDTH / max(across, 3)] * down,
    ]
    figure = Figure((PAGE_WIDTH, sum(heights) + 0.1 + 0.17 * math.ceil(len(keys) / key_columns)))
    figure.legend(
        handles=keys,
        loc="outside lower center",
        ncols=key_columns,
        columnspacing=1,
        handletextpad=0,
    )
    rows = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]

    pooled = rows[0].subplots(1, len(models), squeeze=False)[0]
    for axes, (title, model) in zip(pooled, models.items(), strict=True):
        _vowel_map(axes, title, model.meeting(shapes), shapes, looks)
    pooled[0].set_ylabel(_HEIGHT)

    model = [*models.values()][-1].meeting(shapes)
    codes = model.encode(shapes.mm, shapes.speakers)
    for index, name in enumerate(speakers):
        axes = rows[1 + index // across].add_subplot(1, across, 1 + index % across)
        _vowel_map(axes, f"speaker {name}", model, shapes.where(shapes.speakers == name), looks)
        axes.update_datalim(codes)  # So that all have one scale.
        axes.set_ylabel("" if index % across else _HEIGHT)
    return figure


def thinned(shapes: Shapes) -> Shapes:
    """As many as a map can show, shared evenly among the speakers."""
    mixed = shapes.labels.sample(frac=1, random_state=0).groupby("speaker")
    turns = mixed.cumcount().sort_index().to_numpy()
    return shapes.where(turns < max(_MOST_DOTS // mixed.ngroups, _FEWEST_DOTS))


def _vowel_map(axes: Axes, title: str, model: TongueModel, shapes: Shapes, looks: Looks) -> None:
    shown = thinned(shapes)
    codes, vowels = model.encode(shown.mm, shown.speakers), shown.vowels
    is_test = (shown.labels["split"] == "test").to_numpy()
    small: dict[str, Any] = {"linestyle": "", "markersize": 3, "markeredgewidth": 0.5, "alpha": 0.8}
    for vowel in np.unique(vowels):
        axes.plot(*codes[(vowels == vowel) & ~is_test].T, fillstyle="none", **small, **looks[vowel])
        axes.plot(*codes[(vowels == vowel) & is_test].T, **small, **looks[vowel])
    label_points(axes, model.labels(shapes))
    axes.set(title=title, xlabel="front – back (mm)")
    axes.set_aspect("equal", adjustable="datalim")


def _keys(looks: Looks, has_unlabelled: bool) -> tuple[list[Line2D], int]:
    """The legend's entries, and how many columns of them fit across the page."""
    named = [
        (vowel or "no label", look) for vowel, look in looks.items() if vowel or has_unlabelled
    ]
    black = {"color": "black", "marker": "o"}
    named += [("test", black), ("training", black | {"fillstyle": "none"})]
    keys = [Line2D([], [], linestyle="", markersize=4, label=name, **look) for name, look in named]
    # A Chinese character may have to be spelt out, in seven letters.
    letters = max(sum(7 if is_wide(it) else 1 for it in name) for name, _ in named)
    return keys, max(1, min(len(keys), int(PAGE_WIDTH / (0.36 + 0.06 * letters))))
