"""The phantom's tissues as outlines in pixels, in the order in which they are painted."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.phantom import tract
from aai_jax.phantom.gestures import Gestures

BONE, MUSCLE, FAT = 0.08, 0.7, 0.82


class Tissue(NamedTuple):
    """A closed outline and the signal from inside it."""

    outline: Float[np.ndarray, "time points 2"]
    signal: float


def still_tissues() -> list[Tissue]:
    """The skull, the nose, the hard palate and the neck behind the airway."""
    palate = tract.to_pixels(*_along_wall(np.linspace(44, 118, 12)))
    pharynx = tract.to_pixels(*_along_wall(np.linspace(165, tract.ROOT_ANGLE, 7)))
    # fmt: off
    head = [
        (22, -3), (21, 2), (20.5, 6), (17, 10.5), (12.5, 15), (11, 17.6), (13, 19.4), (17, 19.8),
        (20, 22), (21, 26), *palate, (41, 21.5), (42.5, 18), (46, 17.5), (49, 20.5), (49, 27),
        *pharynx, (49.8, 52), (51.5, 58), (54, 65), (55, 71), (64, 71), (71, 71), (71, 50),
        (71, 20), (71, -3), (50, -3),
    ]
    brain = [(26, -3), (27, 3), (34, 6.5), (43, 7), (51, 11), (56, 18), (63, 18), (70, 14),
             (70, -3)]
    skull_base = [(24, 3), (29, 7), (38, 9), (45, 10), (52, 16), (53, 21), (50, 18), (46, 15.5),
                  (41, 15), (38, 11.5), (28, 9)]
    nostril = [(14.5, 17.4), (17, 14.6), (21, 12.5), (21.5, 15), (19, 17.6)]
    nose_tip = [(18.5, 8.8), (12.5, 15), (11, 17.6), (13, 19.4), (14, 16.8), (16.5, 13),
                (19.5, 9.6)]
    meatus = [(24, 17.6), (31, 16.4), (38, 17), (43, 18), (42, 19.6), (36, 18.6), (30, 18.2)]
    turbinate = [(25, 13.6), (31, 12.4), (37, 13.4), (37, 14.3), (31, 13.5)]
    maxilla = [(21, 21.8), (24, 21.2), (30, 20.4), (38, 20.8), (38, 21.8), (30, 21.4), (25, 23),
               (22.6, 26.4), (21, 27.4), (20.6, 25)]
    canal = [(56, 18), (56.5, 30), (57, 42), (59, 55), (62.5, 70), (68, 70), (64.5, 55), (62.5, 42),
             (62, 30), (63, 18)]
    cord = [(57.5, 14), (58, 30), (58.5, 42), (60.5, 55), (64, 70), (66.5, 70), (63, 55), (61, 42),
            (60.6, 30), (62, 14)]
    layers = [(head, 0.55), (brain, 0.66), (skull_base, BONE), (nose_tip, FAT), (nostril, 0.1),
              (meatus, 0.15), (turbinate, 0.3), (maxilla, 0.2), (canal, 0.2), (cord, 0.7)]
    # fmt: on
    block = np.array([(-2, -2), (0, -2), (2, -2), (2, 2), (0, 2), (-2, 2)])
    for x, y in (53, 26), (53, 32), (53.2, 38), (53.7, 44), (54.6, 50), (56, 56), (57.8, 62):
        layers += [(block * (1.4, 1.6) + (x, y), 0.18), (block * (0.95, 1.05) + (x, y), 0.85)]
    return [Tissue(_rounded(np.array(points, float)[None]), signal) for points, signal in layers]


def moving_tissues(gestures: Gestures) -> list[Tissue]:
    """The velum, the lips, the jaw, the tongue and the epiglottis."""
    surface = tract.tongue_surface(gestures)
    upper_lip, lower_lip = _lips(gestures)
    # fmt: off
    chin = [(18, 37), (16, 41), (17, 46), (24, 47.6), (31, 48.4)]
    neck = [(37, 51), (40.5, 56), (43.5, 63), (45, 68), (49, 68), (48.5, 63), (46.5, 57),
            (46.5, 54), (44, 50), (42, 45), (34, 42)]
    floor = [(26, 39), (23, 36.5), (21, 35)]
    mandible = [(21.2, 31), (22.6, 32), (24, 37), (25.6, 42), (23.4, 44.4), (21, 42.4), (21.2, 37)]
    marrow = [(22.6, 38), (24, 41.6), (23.2, 43), (22, 41.6)]
    # fmt: on
    face = np.hstack(
        [
            _with_jaw(chin, gestures),
            _with_jaw(neck, gestures, share=0.25),
            _with_jaw(floor, gestures),
        ]
    )  # fmt: skip
    return [
        Tissue(_rounded(_velum(gestures)), 0.66),
        Tissue(_rounded(upper_lip), FAT),
        Tissue(_rounded(face), 0.66),
        Tissue(_rounded(lower_lip), FAT),
        Tissue(_tongue(surface, gestures), MUSCLE),
        Tissue(_rounded(_with_jaw(mandible, gestures)), BONE),
        Tissue(_rounded(_with_jaw(marrow, gestures)), 0.7),
        Tissue(_rounded(_epiglottis(surface)), 0.8),
    ]


def flesh_points(gestures: Gestures) -> dict[str, Float[np.ndarray, "time 2"]]:
    """The lips' edges, the lower teeth, the tongue, and the two sides of the velum's opening."""
    surface = tract.tongue_surface(gestures)
    upper_lip, lower_lip = _lips(gestures)
    return {
        "UL": upper_lip[:, 3:5].mean(axis=1),
        "LL": lower_lip[:, 2:4].mean(axis=1),
        "JAW": _with_jaw([(21.2, 31)], gestures)[:, 0],
        "TT": surface[:, 2],
        "TB": surface[:, 11],
        "TD": surface[:, 21],
        "velum": _velum(gestures)[:, -4],
        "rear wall": np.tile([49.0, 25.0], (len(surface), 1)),
    }


def _along_wall(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return angles, tract.wall_radius(angles)


def _with_jaw(points: list, gestures: Gestures, share: float = 1) -> np.ndarray:
    """Turns points about the jaw's hinge, in front of the ear."""
    arm = np.array(points, float) - (52, 22)
    swing = np.stack([arm[:, 1] * 0.6, -arm[:, 0]], axis=1) / 31
    return np.array(points) + share * gestures.jaw[:, None, None] * swing


def _lips(gestures: Gestures) -> tuple[np.ndarray, np.ndarray]:
    # Each row is x, y, and how closely that point follows the lip's edge.
    # fmt: off
    upper = np.array([(17, 19.2, 0), (16.4, 22.5, 0.3), (15, 26, 1), (15.8, 28.9, 1), (19, 28.9, 1),
                      (20.4, 26, 0.4), (20.6, 22, 0), (20, 19, 0)])
    lower = np.array([(20.6, 36, 0.2), (20.6, 31.5, 0.7), (19.4, 28.3, 1), (16, 28.3, 1),
                      (15, 31.4, 1), (17.4, 35, 0.4), (16, 39, 0), (15.4, 43.4, 0), (19.6, 46, 0),
                      (20.4, 41, 0)])
    # fmt: on
    meeting = 0.35 * gestures.jaw
    forward = -2.0 * gestures.rounding + 0.4
    rise = np.stack([forward, meeting - 0.4 * gestures.lips], axis=1)[:, None]
    drop = np.stack([forward, meeting + 0.6 * gestures.lips], axis=1)[:, None]
    carried = _with_jaw(lower[:, :2].tolist(), gestures)
    return (
        upper[:, :2] + upper[:, 2:] * rise,
        carried + lower[:, 2:] * (lower[:, :2] + drop - carried),
    )


def _velum(gestures: Gestures) -> np.ndarray:
    angles = np.array([108.0, 116, 126, 136, 146, 155, 162])
    underside = tract.to_pixels(angles, tract.roof_radius(angles, gestures.velum))
    raised = np.array([(49, 30), (49.4, 25), (47.5, 21.6), (43, 20.8), (38, 20.8)])
    lowered = np.array([(47.2, 32), (47.1, 27.5), (45.4, 23.6), (42, 21.4), (38, 20.8)])
    return np.hstack([underside, raised + gestures.velum[:, None, None] * (lowered - raised)])


def _tongue(surface: np.ndarray, gestures: Gestures) -> np.ndarray:
    """The true surface, closed by the floor of the mouth and the underside of the tip."""
    tip, root = surface[:, :1], surface[:, -1:]
    base = _with_jaw([(41, 48.5), (33, 46), (26.5, 43), (25, 38.5)], gestures, share=0.7)
    below_root = root + np.array([(0, 0), (-0.6, 1.6)])
    hollow = (tip + base[:, -1:]) / 2 + np.array([1.2, 0.4])
    below_tip = tip + np.array([(0.1, 2.0), (-0.5, 0.8), (0, 0)])
    closing = np.hstack([below_root, base, hollow, below_tip])
    return np.hstack([surface, _cut_corners(_cut_corners(closing))])


def _epiglottis(surface: np.ndarray) -> np.ndarray:
    """A leaf that rises behind the tongue root, and is pushed back by it."""
    foot = surface[:, -1:] + (-0.6, 4.0)
    top = surface[:, -4:-3] + (2.0, 0.0)
    top[..., 0] = np.minimum(top[..., 0], 47.9)
    middle = (foot + top) / 2 + (0.5, 0.4)
    half = np.array([0.6, 0])
    return np.hstack(
        [foot - half, middle - half, top - half, top + half, middle + half, foot + half]
    )


def _cut_corners(points: np.ndarray) -> np.ndarray:
    """One step of Chaikin's subdivision of an open line."""
    start, end = points[:, :-1], points[:, 1:]
    cuts = np.stack([0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end], axis=2)
    return cuts.reshape(len(points), -1, 2)


def _rounded(corners: np.ndarray) -> np.ndarray:
    for _ in range(2):
        corners = _cut_corners(np.hstack([corners, corners[:, :1]]))
    return corners
