"""Outlines -> noisy magnitude images, as a real-time MRI scanner with a coil at the face gives."""

import numpy as np
from jaxtyping import Float, UInt8

from aai_jax.phantom.anatomy import Tissue, moving_tissues, still_tissues
from aai_jax.phantom.gestures import Gestures
from aai_jax.phantom.people import SIZE, Person

_NOISE = 0.028
_BLOCK = 128  # frames drawn at a time, so that they stay in cache


def scan(
    gestures: Gestures, times: Float[np.ndarray, " time"], rng: np.random.Generator, person: Person
) -> UInt8[np.ndarray, "time height width"]:
    """One frame for each of `times`, in seconds."""
    head = _paint(np.zeros((1, SIZE, SIZE), np.float32), still_tissues(), person)
    blur = _point_spread()
    gain = (_coil_sensitivity() * _texture(blur, person.number)).astype(np.float32)
    frames = np.empty((len(times), SIZE, SIZE), np.uint8)
    for first in range(0, len(times), _BLOCK):
        now = gestures.at(times[first : first + _BLOCK])
        signal = _paint(np.repeat(head, len(now.jaw), axis=0), moving_tissues(now), person) * gain
        # The blur sums neighbours, which makes uniform noise nearly Gaussian at a third the cost.
        signal += (rng.random(signal.shape, np.float32) - 0.5) * (_NOISE * 12**0.5)
        magnitude = np.abs(blur @ signal @ blur)
        frames[first : first + _BLOCK] = np.minimum(magnitude * 255 + 0.5, 255)
    return frames


def coverage(
    outline: Float[np.ndarray, "time points 2"], height: int, width: int
) -> Float[np.ndarray, "time height width"]:
    """The share of each pixel that lies inside a closed outline; rough at sharp corners.

    Every piece of the outline adds its rise to the pixels on its right, so a running sum along each
    row is 1 inside and 0 outside.
    """
    x, y = np.moveaxis(_in_short_steps(outline) + 0.5, -1, 0)
    x, y = np.clip(x, 0, width), np.clip(y, 0, height)
    middle = (x[:, :-1] + x[:, 1:]) / 2
    row = np.minimum(y[:, :-1], y[:, 1:]).astype(int)
    column = middle.astype(int)
    in_row = np.minimum(y[:, 1:], row + 1) - np.minimum(y[:, :-1], row + 1)
    in_next_row = np.diff(y) - in_row
    spill = middle - column
    shape = (len(outline), height + 2, width + 2)
    index = (np.arange(len(outline))[:, None] * shape[1] + row) * shape[2] + column
    rises = np.bincount(
        np.ravel([index + step for step in (0, 1, shape[2], shape[2] + 1)]),
        np.ravel([rise * share for rise in (in_row, in_next_row) for share in (1 - spill, spill)]),
        minlength=np.prod(shape),
    )
    running_sum = np.triu(np.ones((width + 2, width), np.float32))
    covered = rises.astype(np.float32).reshape(shape)[:, :height] @ running_sum
    return np.abs(covered).clip(max=1)


def _in_short_steps(outline: np.ndarray) -> np.ndarray:
    """Closes an outline, and divides its sides until none is longer than a pixel."""
    sides = np.roll(outline, -1, axis=1) - outline
    pieces = np.abs(sides).max(axis=(0, 2)).astype(int) + 1
    side = np.repeat(np.arange(len(pieces)), pieces)
    along = (np.arange(len(side)) - (np.cumsum(pieces) - pieces)[side]) / pieces[side]
    return np.hstack([outline[:, side] + along[:, None] * sides[:, side], outline[:, :1]])


def _paint(canvas: np.ndarray, tissues: list[Tissue], person: Person) -> np.ndarray:
    for usual, signal in tissues:
        outline = person.reshape(usual)
        left, top = (max(int(outline[..., axis].min()), 0) for axis in (0, 1))
        right, bottom = (int(outline[..., axis].max()) + 2 for axis in (0, 1))
        box = canvas[:, top:bottom, left:right]
        box += coverage(outline - (left, top), *box.shape[1:]) * (signal - box)
    return canvas


def _point_spread() -> Float[np.ndarray, "size size"]:
    offset = np.subtract.outer(np.arange(SIZE), np.arange(SIZE))
    weights = np.exp(-0.5 * (offset / 0.52) ** 2)
    return (weights / weights[SIZE // 2].sum()).astype(np.float32)


def _coil_sensitivity() -> Float[np.ndarray, "height width"]:
    y, x = np.mgrid[:SIZE, :SIZE]
    return 0.08 + 1.02 / (1 + (np.hypot(x - 14, 1.15 * (y - 31)) / 29) ** 3)


def _texture(blur: np.ndarray, seed: int) -> Float[np.ndarray, "height width"]:
    """The same faint mottling in every recording: it belongs to the speaker."""
    return 1 + 0.09 * blur @ np.random.default_rng(seed).standard_normal((SIZE, SIZE)) @ blur
