"""From traced contours to a grid: which way is up and forward, and where the lines go.

The standard frame is a vowel chart's: millimetres, the lips to the left, y up.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.data.tongue.grid import Grid, normal_grid
from aai_jax.errors import InputError

Contours = Float[np.ndarray, "contours points 2"]

CONVENTIONS = {
    "wall": "lines normal to the traced wall, over the span where the tongue was seen",
    "fan": "a polar fan, measured inwards from an arc just outside every contour",
    "traced": "distances from a table, on the lines that its x and y columns imply",
    "table": "distances from a table, drawn under a schematic wall",
}
_LONGEST_LINE_MM = 70.0  # Beyond this a line has passed the tongue and met its far side.
_COVERAGE = 0.97  # Of the contours, at each line. Asking for all lets one short trace cut the span.
_LEAST_COVERAGE = 0.5
_FAN_MARGIN_MM = 3.0  # Room for a tongue that rises higher than those that the fan was fitted to.
_FAN_DEGREES = 160  # Searched for the span: the usual ends' 120, and 20 more on each side.
_FAN_QUANTILE = 0.99  # Of the contours' reach, so that a mistracked one does not set the radius.
_LEVEL_SLOPE = 0.08  # About 5 degrees. A probe tilts by as much, so the higher end means nothing.
_STATIONS = 41  # Trial lines along the wall or fan: about 3 mm apart on a whole adult wall.
_FEWEST_STATIONS = 8  # A fifth of them. Contours and a wall that share less are on different axes.
_LEAST_MOVEMENT_MM = 1e-3  # Tables are rounded to this, so less movement shows no direction.
_SCALE_TOLERANCE = 0.05  # Lines whose units differ by more than this were not traced on one image.


class TooShortError(InputError):
    """A fault of one speaker's tracing, which no setting mends."""


class Geometry(NamedTuple):
    """One speaker's grid and wall in the standard frame; `convention` is a key of CONVENTIONS."""

    convention: str
    grid: Grid
    wall: Float[np.ndarray, "points 2"]
    to_mm: Float[np.ndarray, "2"] | None = None  # For contours: the factors for a file's x and y.

    def measure(self, contours: Contours) -> Float[np.ndarray, "contours lines"]:
        """Millimetres from the wall, and 0 for a tongue that was traced beyond it."""
        distances = self.grid.measure(contours)
        return np.where(np.abs(distances) < _LONGEST_LINE_MM, np.maximum(distances, 0), np.nan)

    def to_json(self) -> dict[str, Any]:
        arrays = self.grid._asdict() | {"wall": self.wall}
        if self.to_mm is not None:
            arrays["to_mm"] = self.to_mm
        return {"convention": self.convention} | {k: v.tolist() for k, v in arrays.items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Geometry:
        grid = Grid(np.array(stored["origins"]), np.array(stored["directions"]))
        to_mm = np.array(stored["to_mm"]) if "to_mm" in stored else None
        return cls(stored["convention"], grid, np.array(stored["wall"]), to_mm)


def without_strays(contours: Contours, count_padding: bool = False) -> Contours:
    """Keeps each contour's longest stretch: short gaps can be bridged, but long ones cannot.

    Lone points go too. AAA leaves them on the edges of its fan, far from the tongue.

    A short gap is up to a tenth of the contour's points, or two. `count_padding` is split rule 1's
    way to count them, in which the longest contour of a file decides for all.
    """
    seen = ~np.isnan(contours).any(axis=-1)
    sizes = np.max((seen | count_padding) * np.arange(1, seen.shape[1] + 1), axis=1, initial=0)
    beside = np.pad(seen, ((0, 0), (1, 1)))
    seen &= beside[:, :-2] | beside[:, 2:]
    kept = np.zeros_like(seen)
    for row, indices in enumerate(map(np.flatnonzero, seen)):
        breaks = np.flatnonzero(np.diff(indices) > 1 + max(2, sizes[row] // 10))
        kept[row, max(np.split(indices, breaks + 1), key=len)] = True
    return np.where(kept[..., None], contours, np.nan)


def typical_length(contours: Contours) -> float:
    """The median length of the traced part of the tongue."""
    traces = (contour[~np.isnan(contour[:, 0])] for contour in contours)
    return float(np.median([np.linalg.norm(np.diff(t, axis=0), axis=1).sum() for t in traces]))


def ends(contours: Contours) -> Float[np.ndarray, "contours 2 2"]:
    """Each contour's first and last point that is not missing."""
    seen = ~np.isnan(contours[..., 0])
    indices = np.stack([seen.argmax(axis=1), -1 - seen[:, ::-1].argmax(axis=1)], axis=1)
    return contours[np.arange(len(contours))[:, None], indices]


def standard_axes(contours: Contours, tip: str = "") -> Float[np.ndarray, "2"]:
    """The signs for x and y that put contours in the standard frame.

    A tongue arches upwards, and its root hangs lower than its tip. `tip`, "left" or "right",
    names the tip's side instead.
    """
    left, right = _left_and_right(contours)
    chord = right - left
    above_chord = (contours - left) @ np.array([-chord[1], chord[0]])
    up = 1.0 if np.median(np.nanmean(above_chord, axis=1)) > 0 else -1.0
    if not tip:
        if abs(chord[1]) < _LEVEL_SLOPE * np.linalg.norm(chord):
            raise InputError("its ends are level, so say where the tip is: data.tip=left or right.")
        tip = "left" if up * chord[1] < 0 else "right"
    return np.array([1.0 if tip == "left" else -1.0, up])


def along_wall(
    wall: Float[np.ndarray, "wall_points 2"], contours: Contours, lines: int
) -> Geometry:
    """The paper's grid. Both traces are in the standard frame, and may run either way."""
    wall = wall if wall[0, 0] < wall[-1, 0] else wall[::-1]
    return _over_observed_span(
        lambda count, span: Geometry("wall", normal_grid(wall, count, span), wall), contours, lines
    )


def polar_fan(contours: Contours, lines: int) -> Geometry:
    """Radii from a point below the tongue, from which its usual ends are 120 degrees apart."""
    tip, root = _left_and_right(contours)
    up = np.array([tip[1] - root[1], root[0] - tip[0]])
    centre = (tip + root) / 2 - up / (2 * np.sqrt(3))
    middle = np.arctan2(up[1], up[0])

    def fan(count: int, span: tuple[float, float], radius: float) -> Geometry:
        angles = middle + np.radians(_FAN_DEGREES) * (0.5 - np.linspace(*span, count))
        outwards = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        arc = centre + radius * outwards
        return Geometry("fan", Grid(arc, -outwards), arc)

    reach = np.nanmax(np.linalg.norm(contours - centre, axis=-1), axis=1)
    radius = float(np.quantile(reach, _FAN_QUANTILE)) + _FAN_MARGIN_MM
    return _over_observed_span(lambda count, span: fan(count, span, radius), contours, lines)


def schematic(lines: int) -> Geometry:
    """An adult's wall in outline, for tables that come with none."""
    wall = np.array(
        [[0, -4], [6, 1], [14, 8], [24, 12], [36, 13], [48, 11], [60, 6], [70, -3], [77, -15],
         [81, -30], [82, -46], [82, -64]], dtype=float,
    )  # fmt: skip
    return Geometry("table", normal_grid(wall, lines), wall)


def implied_by(
    mm: Float[np.ndarray, "shapes lines"], points: Float[np.ndarray, "shapes lines 2"]
) -> Geometry:
    """The lines on which a tracer found `points` at distances `mm`, or else the schematic."""
    centred = mm - mm.mean(axis=0)
    if np.isnan(points).any() or centred.std(axis=0).min() < _LEAST_MOVEMENT_MM:
        return schematic(mm.shape[1])
    slopes = np.einsum("sl,sld->ld", centred, points) / np.sum(centred**2, axis=0)[:, None]
    units_per_mm = np.linalg.norm(slopes, axis=1, keepdims=True)
    if not np.ptp(units_per_mm) < _SCALE_TOLERANCE * units_per_mm.mean():
        return schematic(mm.shape[1])
    origins = (points.mean(axis=0) - mm.mean(axis=0)[:, None] * slopes) / units_per_mm.mean()
    signs = standard_axes(origins[None], "left" if origins[0, 0] < origins[-1, 0] else "right")
    return Geometry("traced", Grid(origins * signs, slopes / units_per_mm * signs), origins * signs)


def _left_and_right(contours: Contours) -> Float[np.ndarray, "2 2"]:
    both = ends(contours)
    return np.median(np.take_along_axis(both, np.argsort(both[..., :1], axis=1), axis=1), axis=0)


def _over_observed_span(
    lay: Callable[[int, tuple[float, float]], Geometry], contours: Contours, lines: int
) -> Geometry:
    """Lays the lines over the longest stretch in which nearly every contour was seen."""
    stations = np.linspace(0.02, 0.98, _STATIONS)
    trial = lay(len(stations), (stations[0], stations[-1]))
    is_seen = ~np.isnan(trial.measure(contours))
    coverage = is_seen.mean(axis=0)

    def stretch(share: float) -> np.ndarray:
        covered = np.flatnonzero(coverage >= max(_LEAST_COVERAGE, share * coverage.max()))
        return max(np.split(covered, np.flatnonzero(np.diff(covered) > 1) + 1), key=len)

    longest = stretch(_COVERAGE)
    if len(longest) < _FEWEST_STATIONS:  # Many end early. Give those up, and keep most of the rest.
        enough = max(_FEWEST_STATIONS, 0.7 * np.median(is_seen.sum(axis=1)))
        stretches = list(map(stretch, np.linspace(_COVERAGE, _LEAST_COVERAGE, 10)))
        longest = next((it for it in stretches if len(it) >= enough), stretches[-1])
    if len(longest) < _FEWEST_STATIONS:
        if trial.convention == "wall":
            raise InputError("the contours hardly lie under the wall; trace both on the same axes.")
        raise TooShortError("its contours have too little of the tongue in common to be measured.")
    return lay(lines, (stations[longest[0]], stations[longest[-1]]))
