"""The airway's geometry, which both the picture and the sound are made from.

Positions are in pixels, x right and y down, with the face to the left. The wall and the tongue are
radii about the middle of the tongue, at angles in degrees: 0 is forwards, 90 up, 180 backwards.
"""

import numpy as np
from jaxtyping import Float

from aai_jax.phantom.gestures import Gestures

MM_PER_PIXEL = 2.9
CENTRE = np.array([33.0, 37.0])
TEETH_ANGLE, ROOT_ANGLE = 37.0, 212.0
KNOT_ANGLES = np.linspace(TEETH_ANGLE, ROOT_ANGLE, 9)
SURFACE_POINTS = 48

# fmt: off
_WALL_ANGLES = (37, 47, 58, 74, 90, 106, 122, 138, 153, 169, 187, 196, 204, 212)
_WALL_RADII = (14.4, 13.9, 14.2, 14.6, 14.5, 14.6, 14.9, 15.3, 15.6, 15.6, 15.7, 16.3, 17.2, 18.8)
# fmt: on
# The angle and the angular width of the constriction at each of `gestures.TONGUE_PLACES`.
_PLACES = ((45.0, 20.0), (60.0, 24.0), (116.0, 32.0))


def to_pixels(angles: np.ndarray, radii: np.ndarray) -> Float[np.ndarray, "... 2"]:
    turn = np.radians(angles)
    return CENTRE - np.stack([radii * np.cos(turn), radii * np.sin(turn)], axis=-1)


def wall_radius(angles: np.ndarray) -> np.ndarray:
    return np.interp(angles, _WALL_ANGLES, _WALL_RADII)


def roof_radius(angles: np.ndarray, velum: Float[np.ndarray, " time"]) -> np.ndarray:
    """The wall, less what a lowered velum takes from the mouth."""
    return wall_radius(angles) - 1.9 * velum[:, None] * _bump(angles, 152, 17)


def wall() -> Float[np.ndarray, "points 2"]:
    """The first speaker's outer wall in pixels, from the upper teeth to the lower pharynx."""
    angles = np.linspace(TEETH_ANGLE, 204, 25)
    return to_pixels(angles, wall_radius(angles))


def tongue_surface(gestures: Gestures) -> Float[np.ndarray, "time points 2"]:
    """The tongue's surface in pixels, tip to root."""
    tip = _tip_angle(gestures)[:, None]
    angles = tip + (ROOT_ANGLE - tip) * np.linspace(0, 1, SURFACE_POINTS)
    return to_pixels(angles, _tongue_radius(gestures, angles))


def area_function(gestures: Gestures, sections: int) -> Float[np.ndarray, "time sections"]:
    """Cross-sections in cm2 of equally long pieces of the tube, glottis to lips."""
    larynx, lips = round(0.15 * sections), round(0.09 * sections)
    angles = np.linspace(ROOT_ANGLE, TEETH_ANGLE, sections - larynx - lips)
    angles = np.broadcast_to(angles, (len(gestures.jaw), len(angles)))
    gap_cm = (roof_radius(angles, gestures.velum) - _tongue_radius(gestures, angles)) * (
        MM_PER_PIXEL / 10
    )
    # Heinz and Stevens' power law takes a midsagittal distance to an area.
    mouth = np.interp(angles, (60, 140, 190), (3.0, 2.6, 2.6)) * gap_cm**1.4
    # Protruded lips are narrower and longer, and either adds to their acoustic mass.
    opening = 1.05 * gestures.lips * (1 - 0.68 * gestures.rounding)
    throat = np.linspace(0, 1, larynx + 1)[:-1] ** 2 * (mouth[:, :1] - 1.3) + 1.3
    return np.hstack([throat, mouth, np.repeat(opening[:, None], lips, axis=1)])


def _tip_angle(gestures: Gestures) -> Float[np.ndarray, " time"]:
    raised = gestures.reach[:, :2].sum(axis=1).clip(max=1)
    return gestures.tip + raised * (39 - gestures.tip)


def _tongue_radius(gestures: Gestures, angles: Float[np.ndarray, "time points"]) -> np.ndarray:
    knots = wall_radius(KNOT_ANGLES) - gestures.gaps
    radius = _through_knots(knots, angles)
    for reach, (angle, width) in zip(gestures.reach.T, _PLACES, strict=True):
        place = np.full((len(reach), 1), angle)
        shortfall = wall_radius(place) - gestures.reach_gap[:, None] - _through_knots(knots, place)
        radius += reach[:, None] * shortfall * _bump(angles, angle, width)
    return np.minimum(radius, roof_radius(angles, gestures.velum))


def _through_knots(knots: Float[np.ndarray, "time knots"], angles: np.ndarray) -> np.ndarray:
    """A Catmull-Rom spline through the radii at `KNOT_ANGLES`, level beyond them."""
    last = len(KNOT_ANGLES) - 1
    position = np.interp(angles, KNOT_ANGLES, np.arange(last + 1))
    index = position.astype(int)
    t = position - index
    a, b, c, d = (
        np.take_along_axis(knots, np.clip(index + k, 0, last), axis=1) for k in (-1, 0, 1, 2)
    )
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def _bump(angles: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((angles - centre) / width) ** 2)
