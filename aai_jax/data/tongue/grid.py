"""Grid lines across the vocal tract, which turn a tongue contour into a few distances.

Everything here keeps the unit and the axes of its input: pixels or millimetres, y up or down.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d

LINES = 13  # Harshman's grid, which the paper uses.
_SAMPLES = 256  # Along the wall: about half a millimetre apart, finer than any trace.
# Widths of smoothing, as shares of the wall's length: about 3 mm, the shake of a trace, and about
# 9 mm, the step behind the velum.
_SHAKE, _STEP = 0.02, 0.07
# Lines stay apart for this share of the wall's length: about 40 mm on a whole adult wall.
_CLEARANCE = 0.3


class Grid(NamedTuple):
    """Lines from the wall towards the tongue, ordered from the tip to the root."""

    origins: Float[np.ndarray, "lines 2"]
    directions: Float[np.ndarray, "lines 2"]  # unit vectors

    def points(self, distances: Float[np.ndarray, "*n #lines"]) -> Float[np.ndarray, "*n lines 2"]:
        """The point at each distance along its line."""
        return self.origins + distances[..., None] * self.directions

    def distances(self, points: Float[np.ndarray, "*n lines 2"]) -> Float[np.ndarray, "*n lines"]:
        """How far along its line each point lies: the inverse of `points`."""
        return np.sum((points - self.origins) * self.directions, axis=-1)

    def measure(self, contours: Float[np.ndarray, "n points 2"]) -> Float[np.ndarray, "n lines"]:
        """The distance at which each line meets each contour, or NaN where it does not.

        NaN points are bridged, but no contour is extended. Of several crossings the one nearest
        the wall counts, and it is negative if the contour lies beyond the wall.
        """
        order = np.argsort(np.isnan(contours).any(axis=-1), axis=1, kind="stable")
        contours = np.take_along_axis(contours, order[..., None], axis=1)
        distances = []
        for origin, direction in zip(self.origins, self.directions, strict=True):
            along, aside = (contours - origin) @ direction, _cross(direction, contours - origin)
            before, after = aside[:, :-1], aside[:, 1:]
            crosses = (before * after <= 0) & (before != after)
            share = before / np.where(crosses, before - after, 1)
            hits = np.where(crosses, along[:, :-1] + share * np.diff(along), np.inf)
            distances.append(hits[np.arange(len(hits)), np.abs(hits).argmin(axis=1)])
        nearest = np.stack(distances, axis=1)
        return np.where(np.isfinite(nearest), nearest, np.nan)


def normal_grid(
    wall: Float[np.ndarray, "points 2"],
    lines: int = LINES,
    span: tuple[float, float] = (0.06, 0.93),
) -> Grid:
    """Evenly spaced lines that start on the wall and point to the inside of its bend.

    They are normal to a smoothed copy of the wall, so that a shaky trace or the step behind the
    velum does not turn them, and in a tight bend they fan out just enough to stay apart.

    Args:
        wall: the trace from the upper teeth backwards, facing either way.
        lines: how many lines.
        span: where the first and the last line start, as shares of the wall's length. The default
            leaves out the teeth and the larynx, where a line would miss the tongue.
    """
    trace = resample(wall, _SAMPLES)
    # Spacing the samples along a smoothed copy keeps a jagged stretch from counting as a long one.
    trace = _at(trace, _shares(_smooth(trace, _SHAKE)), np.linspace(0, 1, _SAMPLES))
    inward = np.sign(_cross(trace[:-1] - trace[0], trace[1:] - trace[0]).sum()) or 1.0
    smooth = _smooth(trace, _STEP)
    shares, stations = _shares(smooth), np.linspace(*span, lines)
    tangents = _at(np.gradient(smooth, axis=0), shares, stations)
    angles = np.unwrap(np.arctan2(tangents[:, 1], tangents[:, 0])) + inward * np.pi / 2
    return _spread(_at(trace, shares, stations), angles, _CLEARANCE * arc_lengths(smooth)[-1])


def arc_lengths(curve: Float[np.ndarray, "points 2"]) -> Float[np.ndarray, " points"]:
    """The distance along a curve from its start to each of its points."""
    return np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))])


def resample(curve: Float[np.ndarray, "points 2"], count: int) -> Float[np.ndarray, "count 2"]:
    """Points at equal steps along a curve."""
    return _at(curve, _shares(curve), np.linspace(0, 1, count))


def _shares(curve: np.ndarray) -> np.ndarray:
    lengths = arc_lengths(curve)
    return lengths / lengths[-1]


def _at(curve: np.ndarray, shares: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(wanted, shares, axis) for axis in curve.T], axis=1)


def _smooth(curve: np.ndarray, width: float) -> np.ndarray:
    """Smooths the steps rather than the points, so that the ends do not curl in."""
    steps = gaussian_filter1d(np.diff(curve, axis=0), width * len(curve), axis=0, mode="reflect")
    return curve[0] + np.concatenate([[[0, 0]], np.cumsum(steps, axis=0)])


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _spread(origins: np.ndarray, angles: np.ndarray, clearance: float) -> Grid:
    """Turns neighbours that would meet within `clearance` of the wall towards parallel."""
    gaps = np.diff(origins, axis=0)
    # Small turns, so that no line turns further than it must. The limit only guards against a loop.
    for _ in range(2000):
        directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        first, second = directions[:-1], directions[1:]
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.stack([_cross(gaps, second), _cross(gaps, first)]) / _cross(first, second)
        meet = ((reach > 0) & (reach < clearance)).any(axis=0)
        if not meet.any():
            break
        angles = angles + np.diff(0.05 * meet * np.diff(angles), prepend=0, append=0)
    return Grid(origins, directions)
