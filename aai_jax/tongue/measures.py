"""Lip aperture, velum opening and the constriction at four places, in millimetres.

The gaps at the lips and the velum are often narrower than a pixel, so they have no edges to find.
A gap still darkens its pixels in proportion to its width, so darkness is summed along short lines
across it. Directions come from the wall and levels from each frame alone, so the head's tilt, the
resolution, the brightness and the other frames do not matter.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Real
from numpy.lib.stride_tricks import sliding_window_view

from aai_jax.data.tongue.grid import Grid, normal_grid, resample
from aai_jax.data.tongue.landmarks import NO_LANDMARKS, Landmarks
from aai_jax.data.tongue.motion import Measures
from aai_jax.errors import InputError
from aai_jax.tongue.sampling import sampler

__all__ = ["MEASURES", "PLACES", "Landmarks", "Measures", "head_axes", "measure"]

# The grid lines in each stretch of the wall. Line 10 is in neither of its neighbours: it starts
# at the uvula or in the pharynx, depending on how far down the wall was traced.
PLACES = {
    "alveolar": slice(0, 2),
    "palatal": slice(2, 4),
    "velar": slice(4, 9),
    "pharyngeal": slice(10, 13),
}
MEASURES = ("lip_aperture", "velum_opening", *PLACES)

_STEP = 1.0  # mm between samples along a line: about a third of a pixel
_SPACING = 1.5  # mm between neighbouring lines
_AIR = 0.2  # Noise and blur leave air at up to this share of the tissue's brightness.
_BLOCK = 256  # frames at a time, so that they stay in cache

# From the lips' point, in mm. The lower lip moves further than the upper.
_LIP_STEPS = np.arange(-15, 24.5, _STEP)  # downwards
_LIP_LINES = np.arange(-6, 6.5, _SPACING)  # backwards, since lips protrude and retract
_LIP_SLANTS = np.radians([-20, 0, 20])  # The lower lip may lie before or behind the upper.
_LIP_SEARCH = 6  # The gap stays this near the point as the jaw moves.
_LIP_TISSUE = 0.7  # of the dimmer lip's peak, since even closed lips have a dim seam

# From the velum's point, in mm.
_VELUM_STEPS = np.arange(-7.5, 15, _STEP)  # forwards, from inside the rear wall
_VELUM_LINES = np.arange(-6, 18.5, _SPACING)  # downwards: a lowered velum is nearest at its tip
_VELUM_SEARCH = 3  # Air further forwards may be the mouth's, beyond a thin velum.
_VELUM_TISSUE = 0.8  # of the mean of the wall's and the velum's peaks, which noise raises

# From the wall, in mm.
_DEPTHS = np.arange(_STEP / 2, 45, _STEP)
_BEHIND_TEETH = (0.025, 0.04)  # shares of the wall: /t/ and /d/ may close before the first line
_TONGUE_TISSUE = 0.55  # of the tongue's peak, since the palate may be half as bright
_SURFACE = 3  # How far the tongue's blurred edge reaches beyond its traced surface.
_NARROW = (2, 6)  # From under one pixel of air to two, an edge becomes the better evidence.

# Over twice an adult's distances: about 15 mm from the lips to the wall's start, and 10 from the
# velum's point to its underside.
_FURTHEST_MM = {"lips": 35, "velum": 25}

Frames = Real[np.ndarray, "time height width"]
Wall = Float[np.ndarray, "points 2"]
Profiles = Float[np.ndarray, "time lines steps"]
Track = Float[np.ndarray, " time"]


def measure(
    frames: Frames,
    distances: Float[np.ndarray, "time lines"],
    wall: Wall,
    mm_per_pixel: float,
    landmarks: Landmarks = NO_LANDMARKS,
) -> Measures:
    """Each of `MEASURES` in each frame, in mm; NaN where `distances` are, as in a black frame.

    Args:
        frames: one frame or many, real or predicted, on any scale of brightness.
        distances: what `trace` gives for these frames and this wall.
        wall: x and y in pixels, from the upper teeth along the palate and down the pharynx.
        mm_per_pixel: the width of a pixel of these frames.
        landmarks: without `lips` there is no `lip_aperture`, and without `velum` no
            `velum_opening`.
    """
    _check_landmarks(landmarks, wall, frames.shape[1:], mm_per_pixel)
    back, down = head_axes(wall) / mm_per_pixel
    gaps = {}
    if landmarks.lips is not None:
        cos, sin = np.cos(_LIP_SLANTS)[:, None], np.sin(_LIP_SLANTS)[:, None]
        slanted = zip(cos * back - sin * down, sin * back + cos * down, strict=True)
        fans = [_lines(landmarks.lips, _LIP_LINES, _LIP_STEPS, *axes) for axes in slanted]
        gaps["lip_aperture"] = _in_blocks(_lip_aperture, frames, np.stack(fans))
    if landmarks.velum is not None:
        lines = _lines(landmarks.velum, _VELUM_LINES, _VELUM_STEPS, down, -back)
        gaps["velum_opening"] = _in_blocks(_velum_opening, frames, lines)
    grid = normal_grid(wall)
    for place, chosen in PLACES.items():
        stretch, surface = Grid(grid.origins[chosen], grid.directions[chosen]), distances[:, chosen]
        if place == "alveolar":
            stretch, surface = _from_the_teeth(wall, stretch, surface)
        lines = stretch.points(_DEPTHS[:, None] / mm_per_pixel).swapaxes(0, 1)
        gaps[place] = _in_blocks(_constriction, frames, lines, surface)
    black = np.isnan(distances).all(axis=1)
    return {name: np.where(black, np.nan, gap) for name, gap in gaps.items()}


def head_axes(wall: Wall) -> Float[np.ndarray, "2 2"]:
    """Unit vectors backwards and downwards. The wall's first half runs along the hard palate."""
    teeth, middle, end = resample(wall, 3)
    back = (middle - teeth) / np.linalg.norm(middle - teeth)
    across = np.array([-back[1], back[0]])
    return np.stack([back, across if across @ (end - middle) > 0 else -across])


def _check_landmarks(
    landmarks: Landmarks, wall: Wall, image_shape: tuple[int, ...], mm_per_pixel: float
) -> None:
    height, width = image_shape
    outline = resample(wall, 99)
    anchors = {
        "lips": ("start, at the upper teeth", outline[:1]),
        "velum": ("rear part", outline[len(outline) // 3 :]),
    }
    for part, point in landmarks.given().items():
        named = f"the {part} point {point[0]:g},{point[1]:g}"
        if not ((point >= -0.5) & (point <= (width - 0.5, height - 0.5))).all():
            raise InputError(
                f"{named} is outside the {width}x{height} image; give it in the wall's pixels"
            )
        place, anchor = anchors[part]
        away = np.linalg.norm(anchor - point, axis=1).min() * mm_per_pixel
        if away > _FURTHEST_MM[part]:
            raise InputError(
                f"{named} is {away:.0f} mm from the wall's {place}; "
                f"move it to within {_FURTHEST_MM[part]} mm, or leave it out"
            )


def _lines(
    point: Float[np.ndarray, "2"],
    offsets: Float[np.ndarray, " lines"],
    steps: Float[np.ndarray, " steps"],
    aside: Float[np.ndarray, "2"],
    along: Float[np.ndarray, "2"],
) -> Float[np.ndarray, "lines steps 2"]:
    """Parallel lines near a point. `aside` and `along` are each a millimetre, in pixels."""
    return point + offsets[:, None, None] * aside + steps[:, None] * along


def _from_the_teeth(
    wall: Wall, stretch: Grid, surface: Float[np.ndarray, "time lines"]
) -> tuple[Grid, Float[np.ndarray, "time more"]]:
    """Adds copies of the first line between it and the teeth."""
    origins = normal_grid(wall, len(_BEHIND_TEETH), _BEHIND_TEETH).origins
    copied = [0] * len(origins) + list(range(len(stretch.origins)))
    longer = Grid(np.concatenate([origins, stretch.origins]), stretch.directions[copied])
    return longer, surface[:, copied]


def _in_blocks(
    gap: Callable[..., np.ndarray],
    frames: Frames,
    places: Float[np.ndarray, "*shape 2"],
    *others: np.ndarray,
) -> Track:
    """`gap` of the brightness at `places`, and of any other arrays with a row for each frame."""
    sample = sampler(places[None], frames.shape[1:])
    gaps = np.empty(len(frames))
    for first in range(0, len(frames), _BLOCK):
        block = slice(first, first + _BLOCK)
        gaps[block] = gap(sample(frames[block]), *(each[block] for each in others))
    return gaps


def _constriction(profiles: Profiles, surface: Float[np.ndarray, "time lines"]) -> Track:
    """The least traced distance or, where the gap is narrow, the least air above the surface.

    At contact the trace finds the edge between the dim palate and the bright tongue, which lies up
    to a pixel from the wall. There is no air above it, though.
    """
    level = profiles.max(axis=(1, 2))
    above = surface[..., None] + _SURFACE > _DEPTHS
    filled = np.where(above, profiles, np.inf)
    air = _widths(filled, _AIR * level, _TONGUE_TISSUE * level).min(axis=1)
    traced = surface.min(axis=1)
    return np.minimum(traced, air + np.interp(air, _NARROW, (0, 1)) * (traced - air))


def _lip_aperture(fans: Float[np.ndarray, "time slants lines steps"]) -> Track:
    """The least gap on any line. One that misses a lip is dark for longer, and so never wins."""
    profiles = np.concatenate([_averaged(fan, 3) for fan in fans.swapaxes(0, 1)], axis=1)
    upper = profiles[..., _LIP_STEPS <= 0].max(axis=(1, 2))
    lower = profiles[..., _LIP_STEPS >= 0].max(axis=(1, 2))
    rising = _rising_from_the_gap(profiles, np.abs(_LIP_STEPS) <= _LIP_SEARCH)
    level = np.minimum(upper, lower)
    return _widths(rising, _AIR * level, _LIP_TISSUE * level).min(axis=1)


def _velum_opening(profiles: Profiles) -> Track:
    """The narrowest part of the port. It is far from the coil, so more lines are averaged."""
    rising = _rising_from_the_gap(_averaged(profiles, 5), np.abs(_VELUM_STEPS) <= _VELUM_SEARCH)
    rear_wall, velum = np.median(rising[..., 0], axis=1), rising[..., -1].max(axis=1)
    level = (rear_wall + velum) / 2
    # The dimmer of the two is tissue too, however bright the other is.
    tissue = np.minimum(_VELUM_TISSUE * level, np.minimum(rear_wall, velum))
    widths = _widths(rising, _AIR / _VELUM_TISSUE * tissue, tissue)
    return np.sort(widths, axis=1)[:, :3].mean(axis=1)  # The single least would follow the noise.


def _averaged(profiles: Profiles, count: int) -> Float[np.ndarray, "time fewer steps"]:
    """The mean of every `count` neighbouring lines, which lowers the noise."""
    return sliding_window_view(profiles, count, axis=1).mean(axis=-1)


def _rising_from_the_gap(profiles: Profiles, search: Bool[np.ndarray, " steps"]) -> Profiles:
    """The brightest value so far, going both ways from the darkest place in `search`.

    This fills in whatever is dark beyond the gap's two sides, such as teeth, bone or other air.
    """
    gap = np.where(search, profiles, np.inf).argmin(axis=-1, keepdims=True)
    steps = np.arange(profiles.shape[-1])
    after = np.maximum.accumulate(np.where(steps >= gap, profiles, 0), axis=-1)
    before = np.maximum.accumulate(np.where(steps <= gap, profiles, 0)[..., ::-1], axis=-1)
    return np.maximum(after, before[..., ::-1])


def _widths(profiles: Profiles, air: Track, tissue: Track) -> Float[np.ndarray, "time lines"]:
    """Millimetres of air on each line. A sample between the two levels counts in part."""
    contrast = np.maximum(tissue - air, 1e-12)  # A black frame has none.
    darkness = (tissue[:, None, None] - profiles) / contrast[:, None, None]
    return _STEP * np.clip(darkness, 0, 1).sum(axis=-1)
