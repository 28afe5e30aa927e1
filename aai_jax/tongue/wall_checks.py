"""Whether a wall in pixels can be the palate and pharynx of these frames."""

import numpy as np
from jaxtyping import Float, Real

from aai_jax.data.tongue.curves import return_point
from aai_jax.data.tongue.grid import Grid, arc_lengths, normal_grid, resample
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
_DEPTHS = np.arange(-9, 36, 1.5)  # Millimetres from the wall.
# The right walls of seven speakers, four of them real, have a `fit` from 0.53 to 0.71.
_GOOD_FIT, _LEAST_FIT = 0.5, 0.2
_FLIPS = {"upside down": (-1, 1), "mirrored": (1, -1), "turned by half a circle": (-1, -1)}
_MUCH_BETTER_FLIPPED, _MUCH_BETTER_MOVED = 1.3, 1.6  # Of many moves, one is better by chance.
_SHIFTS_MM = np.arange(-36, 37, 9)
_SCALES = (1 / 2, 68 / 84, 84 / 68, 2, 3)  # Between the usual sizes of frames.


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
    """Stops if recorded frames show no airway beside the wall, or a much clearer one elsewhere."""
    frames, grid = _some(frames), normal_grid(wall)
    if not (frames != frames[:, :1, :1]).any():  # Blank frames get empty rows.
        return
    if (found := _fit(grid, frames, mm_per_pixel)) >= _GOOD_FIT:
        return
    flipped = {
        name: _fit(grid, frames[:, ::down, ::across], mm_per_pixel)
        for name, (down, across) in _FLIPS.items()
    }
    origins = [
        grid.origins + np.divide((x, y), mm_per_pixel) for x in _SHIFTS_MM for y in _SHIFTS_MM
    ]
    origins += [grid.origins * scale for scale in _SCALES]
    moved = max(_fit(grid._replace(origins=it), frames, mm_per_pixel) for it in origins)
    flip = max(flipped, key=flipped.__getitem__)
    if flipped[flip] > max(moved, _MUCH_BETTER_FLIPPED * found):
        raise InputError(
            f"the wall would fit these frames if they were {flip}; trace it on these very frames, "
            "standing upright"
        )
    if found < max(_LEAST_FIT, moved / _MUCH_BETTER_MOVED):
        raise InputError(
            "the wall does not follow the airway of these frames; trace it on these very frames, "
            "on the page that `shapes` writes without --wall"
        )


def fit(wall: Wall, frames: Frames, mm_per_pixel: float) -> float:
    """How clearly dark air lies between the wall and the tongue, from 0 to 1."""
    return _fit(normal_grid(wall), _some(frames), mm_per_pixel)


def _fit(grid: Grid, frames: Frames, mm_per_pixel: float) -> float:
    if not _is_inside(grid.origins, frames).all():
        return 0.0
    places = grid.points(_DEPTHS[:, None] / mm_per_pixel).swapaxes(0, 1)
    profiles = sampler(places[None], frames.shape[1:])(frames)
    air = profiles[..., (_DEPTHS >= 0) & (_DEPTHS <= 9)].min(axis=-1)
    tongue = np.quantile(profiles[..., _DEPTHS > 6], 0.75, axis=-1)
    tissue = np.minimum(profiles[..., _DEPTHS <= 0].max(axis=-1), tongue)
    # The last term keeps noise in the dark from counting as contrast.
    contrast = (tissue - air) / (
        tissue + air + 0.1 * float(np.nanquantile(frames[::8], 0.99)) + 1e-9
    )
    # The tongue touches most lines at some time, so each line is judged by its open moments.
    return float(np.nanquantile(contrast, 0.75, axis=0).clip(0).mean())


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
