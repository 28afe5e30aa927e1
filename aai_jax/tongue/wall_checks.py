"""Whether a wall in pixels can be the palate and pharynx of these frames."""

import numpy as np
from jaxtyping import Float, Real

from aai_jax.data.tongue.curves import return_point
from aai_jax.data.tongue.grid import arc_lengths, normal_grid, resample
from aai_jax.errors import InputError
from aai_jax.tongue.sampling import sampler

Wall = Float[np.ndarray, "_points 2"]
Frames = Real[np.ndarray, "_time _height _width"]

_WALL_MM = (50, 300)  # From a small child's to well beyond an adult's.
# The step behind the velum also turns sharply, but is half as long.
_SHARPEST, _LEAP_MM = np.cos(np.radians(110)), 30
_SAG = 0.03  # Of the wall's length. A whole wall arches by about 0.13.
_LEVEL = 0.3  # The ends' difference in height over their distance. A whole wall's is about 0.6.
_SAMPLED_FRAMES = 64
_DEPTHS = np.arange(0, 36, 1.5)  # Millimetres from the wall.
# The right walls of six speakers, three of them real, have a `misfit` from 0.02 to 0.17.
_DOUBTFUL_MISFIT, _IMPOSSIBLE_MISFIT = 0.3, 0.6


def check_wall(wall: Wall, frames: Frames, mm_per_pixel: float) -> None:
    """Stops at a wall of an impossible place, size or shape."""
    if not _is_inside(wall, frames).all():
        height, width = frames.shape[1:]
        raise InputError(
            f"the wall leaves the {width}x{height} image; give it in pixels of these very frames"
        )
    length = arc_lengths(wall)[-1]
    if fault := _fault_of_order(wall, mm_per_pixel):
        raise InputError(
            f"the wall {fault}; put its points in order, and mark a point of the lips or the velum "
            "in a column named part"
        )
    if not _WALL_MM[0] <= length * mm_per_pixel <= _WALL_MM[1]:
        raise InputError(
            f"at {mm_per_pixel:g} mm per pixel the wall is {length * mm_per_pixel:.0f} mm long, "
            "where an adult's is about 130; check mm_per_pixel, and that the wall was traced on "
            "frames of this size"
        )
    along = (wall[-1] - wall[0]) / np.linalg.norm(wall[-1] - wall[0])
    middle = resample(wall, 64).mean(axis=0) - wall[0]
    if (middle - (middle @ along) * along)[1] > _SAG * length:
        x, y = wall[wall[:, 1].argmax()]
        raise InputError(
            f"the wall sags down to {x:g},{y:g}, where a palate arches up: either its y points up, "
            "and must count pixels from the top, or the video is upside down, and must be turned"
        )
    if abs(along[1]) < _LEVEL and _starts_at_the_back(wall, frames, mm_per_pixel):
        raise InputError(
            f"the wall's point 1 ({wall[0, 0]:g},{wall[0, 1]:g}) seems to be its rear end; trace "
            "it from the teeth backwards, and on down the pharynx"
        )


def check_fit(wall: Wall, frames: Frames, mm_per_pixel: float) -> None:
    """Stops unless recorded frames show an airway beside the wall."""
    found = misfit(wall, frames, mm_per_pixel)
    if found > _DOUBTFUL_MISFIT and misfit(wall, frames[:, ::-1], mm_per_pixel) < 0.4 * found:
        raise InputError("the wall fits these frames only when they are upside down; turn them")
    if found > _IMPOSSIBLE_MISFIT:
        raise InputError(
            "the frames show no airway along the wall; trace it on these very frames, on the page "
            "that `shapes` writes without --wall"
        )


def misfit(wall: Wall, frames: Frames, mm_per_pixel: float) -> float:
    """How bright it is just inside the wall, where air belongs: 0 is black, and 1 is as tissue."""
    if not _is_inside(wall, frames).all():
        return np.inf
    places = normal_grid(wall).points(_DEPTHS[:, None] / mm_per_pixel).swapaxes(0, 1)
    profiles = sampler(places[None], frames.shape[1:])(_some(frames))
    tissue = np.quantile(profiles[..., _DEPTHS > 6], 0.75, axis=-1)
    air = profiles[..., _DEPTHS <= 12].min(axis=-1)
    lit = (tissue > 0).all(axis=1) & (np.ptp(profiles, axis=(1, 2)) > 0)
    # The tongue touches most lines at some time, so each line is judged by its open moments.
    return float(np.median(np.quantile(air[lit] / tissue[lit], 0.25, axis=0))) if lit.any() else 0.0


def _fault_of_order(wall: Wall, mm_per_pixel: float) -> str:
    steps = np.diff(wall, axis=0) * mm_per_pixel
    lengths = np.linalg.norm(steps, axis=1)
    turns_back = np.sum(steps[:-1] * steps[1:], axis=1) < _SHARPEST * lengths[:-1] * lengths[1:]
    leaps = turns_back & (lengths[1:] > _LEAP_MM)
    point = int(leaps.argmax()) + 2 if leaps.any() else return_point(wall)
    return "" if point is None else "leaps back to {:g},{:g}".format(*wall[point])


def _starts_at_the_back(wall: Wall, frames: Frames, mm_per_pixel: float) -> bool:
    """Well beyond a palate's front end there is open air, and beyond its rear end the neck."""
    away, down = np.meshgrid(np.arange(30, 66, 5), np.arange(0, 51, 5))  # Millimetres.
    brightness = []
    for end, other in (wall[[0, -1]], wall[[-1, 0]]):
        places = end + np.stack([away * np.sign(end[0] - other[0]), down], axis=-1) / mm_per_pixel
        levels = sampler(places[None], frames.shape[1:])(_some(frames))
        brightness.append(np.mean(levels * _is_inside(places, frames)))
    return bool(brightness[0] > brightness[1])


def _is_inside(points: np.ndarray, frames: Frames) -> np.ndarray:
    height, width = frames.shape[1:]
    return ((points >= -0.5) & (points <= (width - 0.5, height - 0.5))).all(axis=-1)


def _some(frames: Frames) -> Frames:
    return frames[:: len(frames) // _SAMPLED_FRAMES + 1]
