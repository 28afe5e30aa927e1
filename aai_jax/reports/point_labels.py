"""Writing names on a scatter plot so that none covers another."""

import unicodedata
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.transforms import Bbox

_STEPS = np.arange(-20, 21) / 4  # A label moves by up to five of its heights.
_MOVES = np.array(sorted(((x, y) for x in _STEPS for y in _STEPS), key=lambda it: np.hypot(*it)))


def spread_out(
    points: Float[np.ndarray, "labels 2"], sizes: Float[np.ndarray, "labels 2"], bounds: Bbox
) -> list[list[float] | None]:
    """For each label in turn, the free centre that is nearest to its point, or None if none is."""
    centres = np.full(points.shape, np.nan)
    for index, (point, size) in enumerate(zip(points, sizes, strict=True)):
        trials = point + size[1] * _MOVES
        is_inside = ((trials - size / 2 >= bounds.min) & (trials + size / 2 <= bounds.max)).all(1)
        covers = (np.abs(trials[:, None] - centres) < (size + sizes) / 2).all(2).any(1)
        if (is_free := is_inside & ~covers).any():
            centres[index] = trials[is_free.argmax()]
    return [None if np.isnan(centre).any() else centre.tolist() for centre in centres]


def is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def label_points(axes: Axes, points: Mapping[str, Float[np.ndarray, "2"]]) -> None:
    """Writes each name on its point, or else nearby with a line to it."""
    axes.add_artist(_Labels(axes, points))


class _Labels(Artist):
    """Moves the labels just before they are drawn, since only then are their sizes known."""

    def __init__(self, axes: Axes, points: Mapping[str, Float[np.ndarray, "2"]]) -> None:
        super().__init__()
        self._home, self._points = axes, np.reshape(list(points.values()), (-1, 2))
        paper = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.5, "linewidth": 0}
        self._texts = [
            axes.text(x, y, name, ha="center", va="center", weight="bold", bbox=paper)
            for name, (x, y) in points.items()
        ]
        self._lines = [
            axes.plot(x, y, "k.-", markersize=2, linewidth=0.5, markevery=[0])[0]
            for x, y in self._points
        ]
        for each in (self, *self._texts, *self._lines):
            each.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        for text in self._texts:
            text.set_visible(True)  # A hidden one has no size.
        sizes = [text.get_window_extent(renderer).size for text in self._texts]
        padded = np.reshape(sizes, (-1, 2)) + renderer.points_to_pixels(2)
        to_pixels = self._home.transData
        centres = spread_out(to_pixels.transform(self._points), padded, self._home.bbox)
        for text, line, point, centre in zip(
            self._texts, self._lines, self._points, centres, strict=True
        ):
            place = to_pixels.inverted().transform(centre) if centre else point
            text.set(position=place, visible=centre is not None)
            line.set(data=np.transpose([point, place]), visible=not np.allclose(point, place))
