"""Finds the tongue's surface in midsagittal MRI frames, along the grid lines of one wall trace.

Brightness is sampled along each line and scaled so that air is 0 and tongue is 1. Dynamic
programming then picks, for all lines of a frame at once, the smooth contour that has air above it
and tissue below it, and each of its points moves to the nearest edge. All sizes are in
millimetres and all levels come from the frames, so neither resolution nor scale matters.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real
from scipy.ndimage import gaussian_filter1d

from aai_jax.data.tongue.grid import Grid, normal_grid
from aai_jax.data.tongue.motion import Tongue
from aai_jax.tongue.sampling import sampler
from aai_jax.tongue.wall_checks import check_wall

__all__ = ["EDGE_LEVEL", "Tongue", "Tracing", "trace"]

_STEP = 0.75  # mm between samples: about a quarter of a pixel
_DEPTHS = np.arange(-4.5, 48, _STEP, dtype=np.float32)  # mm from the wall
_CANDIDATES = _DEPTHS[(_DEPTHS >= 0) & (_DEPTHS <= 39)]
_ACROSS = (-1.5, 0.0, 1.5)  # mm beside a line, averaged to lower the noise
_BLOCK = 512  # frames at a time, so that they stay in cache

# How far up the step from air to tissue the surface lies. Masks of real speakers take in the
# pixels that are only partly tongue, so it is below one half.
EDGE_LEVEL = 1 / 3

Profiles = Float[np.ndarray, "time lines depths"]
Distances = Float[np.ndarray, "time lines"]


class Tracing(NamedTuple):
    """The tongue in each frame, from tip to root. A black frame's row is NaN."""

    distances: Distances  # mm from the wall
    points: Float[np.ndarray, "time lines 2"]  # x and y in pixels


def trace(
    frames: Real[np.ndarray, "time height width"],
    wall: Float[np.ndarray, "points 2"],
    mm_per_pixel: float,
    edge_level: float = EDGE_LEVEL,
) -> Tracing:
    """Traces one speaker's frames, real or predicted, on any scale of brightness.

    Args:
        frames: one frame or many. They need not be consecutive: time is not smoothed.
        wall: x and y in pixels, from the upper teeth along the palate and down the pharynx.
        mm_per_pixel: the width of a pixel of these frames.
        edge_level: where the surface lies between the air's brightness (0) and the tongue's (1).
    """
    frames = np.asarray(frames)
    check_wall(wall, frames, mm_per_pixel)
    grid = normal_grid(wall)
    profiles = _sample(frames, grid, mm_per_pixel)
    lit = _shows_a_tongue(profiles)
    distances = np.full(profiles.shape[:2], np.nan)
    if lit.any():
        profiles = _normalise(profiles[lit])
        steps = _level_steps(grid) * mm_per_pixel
        blocks = np.split(profiles, range(_BLOCK, len(profiles), _BLOCK))
        rough = np.concatenate([_best_contour(block, steps) for block in blocks])
        distances[lit] = _nearest_edge(profiles, rough, edge_level)
    return Tracing(distances, grid.points(distances / mm_per_pixel))


def _sample(frames: np.ndarray, grid: Grid, mm_per_pixel: float) -> Profiles:
    """Brightness along each line, averaged with that just beside it."""
    along = grid.points(_DEPTHS[:, None] / mm_per_pixel).swapaxes(0, 1)
    aside = np.multiply.outer(_ACROSS, grid.directions[:, None, ::-1] * (1, -1)) / mm_per_pixel
    sample = sampler(along + aside, frames.shape[1:])
    profiles = np.empty((len(frames), *along.shape[:2]), np.float32)
    for first in range(0, len(frames), _BLOCK):
        profiles[first : first + _BLOCK] = sample(frames[first : first + _BLOCK])
    return profiles


def _brightness(profiles: Profiles) -> Float[np.ndarray, " time"]:
    """That of the tongue's body, which is there whatever is said."""
    return profiles[..., (_DEPTHS > 24) & (_DEPTHS < 42)].mean(axis=(1, 2))


def _shows_a_tongue(profiles: Profiles) -> np.ndarray:
    """False for a frame that is blank, or far darker than the others."""
    brightness = _brightness(profiles)
    lit = (brightness > 0) & (np.ptp(profiles, axis=(1, 2)) > 0.1 * brightness)
    return lit & (brightness > 0.2 * np.quantile(brightness[lit], 0.75)) if lit.any() else lit


def _normalise(profiles: Profiles) -> Profiles:
    """Undoes each frame's gain and each line's coil shading: air becomes 0 and tongue 1."""
    profiles /= _brightness(profiles)[:, None, None]
    some = profiles[:: len(profiles) // _BLOCK + 1]

    def level(deepest: float, quantile: float, smoothing: float) -> np.ndarray:
        inside = slice(*np.searchsorted(_DEPTHS, (0, deepest)))
        levels = np.quantile(some[..., inside], quantile, axis=(0, 2))
        return gaussian_filter1d(levels, smoothing, mode="nearest")[:, None]

    tissue = np.maximum(level(35, 0.75, 0.5), 0.05)
    air = np.minimum(level(15, 0.1, 1), 0.4 * tissue)  # Some lines may never see open air.
    profiles -= air
    profiles /= tissue - air
    return profiles


def _level_steps(grid: Grid) -> Float[np.ndarray, " gaps"]:
    """The change of distance from line to line of a contour that crosses them at right angles."""
    between = (grid.directions[1:] + grid.directions[:-1]) / 2
    return -np.sum(np.diff(grid.origins, axis=0) * between, axis=1)


def _edge_costs(profiles: Profiles) -> Float[np.ndarray, "lines candidates time"]:
    """The evidence, in millimetres of each line, against the surface being at each candidate.

    Air below counts against it, which rules out the velum and the epiglottis. Air just above counts
    for it, and tissue there against. Nothing beyond the wall counts, so contact is free.
    """
    tissue = np.clip((profiles - 0.5) / 0.25, -1, 1).transpose(1, 2, 0)
    deeper = _DEPTHS - _CANDIDATES[:, None]
    # The tip may be thin, with air beneath it; the body and the root are solid.
    solid = np.geomspace(6, 40, len(tissue), dtype=np.float32)[:, None, None]
    below = (deeper > 0) * np.exp(-np.abs(deeper) / solid)
    above = (deeper < 0) * (_DEPTHS >= 0) * np.exp(-np.abs(deeper) / 4)
    return _STEP * (below @ np.maximum(-tissue, 0) + above @ tissue)


def _best_contour(profiles: Profiles, level_steps: Float[np.ndarray, " gaps"]) -> Distances:
    """Viterbi's algorithm from the tip to the root."""
    costs = _edge_costs(profiles)
    slopes = _CANDIDATES - _CANDIDATES[:, None] - level_steps[:, None, None]
    bending = (0.4 * np.hypot(slopes, 1.5) + 0.025 * slopes**2).astype(
        np.float32
    )  # [gap, from, to]
    for line, penalties in enumerate(bending):
        cheapest = np.full_like(costs[line], np.inf)
        for cost, penalty in zip(costs[line], penalties, strict=True):
            np.minimum(cheapest, cost + penalty[:, None], out=cheapest)
        costs[line + 1] += cheapest
    path = [costs[-1].argmin(axis=0)]
    for cost, penalties in zip(costs[-2::-1], bending[::-1], strict=True):
        path.append((cost + penalties[:, path[-1]]).argmin(axis=0))
    return _CANDIDATES[np.stack(path[::-1], axis=1)]


def _nearest_edge(profiles: Profiles, rough: Distances, edge_level: float) -> Distances:
    """Moves each point to where brightness rises through `edge_level`, if it does so nearby."""
    offsets = np.arange(-6, 9)
    centres = np.searchsorted(_DEPTHS, rough)
    nearby = np.take_along_axis(profiles, centres[..., None] + offsets, axis=-1)
    # A frame's own extremes follow shading and narrow gaps, but are noisy: average with the usual.
    air = nearby[..., offsets <= 0].min(axis=-1, keepdims=True) / 2
    peaks = nearby[..., offsets >= 0].max(axis=-1, keepdims=True)
    tissue = (peaks + np.median(peaks, axis=0)) / 2
    excess = nearby - (air + edge_level * (tissue - air))
    before, after = excess[..., :-1], excess[..., 1:]
    rises = (before < 0) & (after >= 0)
    shifts = np.where(rises, offsets[:-1] + before / np.where(rises, before - after, 1), np.inf)
    shift = np.take_along_axis(shifts, np.abs(shifts).argmin(axis=-1, keepdims=True), axis=-1)
    shift = shift[..., 0] * _STEP
    return np.maximum(rough + np.where(np.abs(shift) < 2.5, shift, 0), 0)
