"""MRI frames, enlarged, with the wall, the tongue and the gaps at the lips and velum drawn on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real, UInt8
from PIL import Image, ImageDraw

from aai_jax.data.tongue.grid import normal_grid
from aai_jax.data.tongue.landmarks import Landmarks
from aai_jax.tongue.measures import Measures, head_axes

_WALL, _LINE, _TONGUE = "#56B4E9", "#3A7396", "#F0B000"
_GAP_COLOURS = {"lips": "#FF6EB4", "velum": "#2EE6A6"}  # as on the wall's page


class Gap(NamedTuple):
    """An opening through time, drawn as a bar of its true length."""

    part: str
    mm: Float[np.ndarray, " time"]
    ends: Float[np.ndarray, "time 2 2"]  # in pixels


def gaps_to_draw(
    measures: Measures,
    wall: Float[np.ndarray, "corners 2"],
    mm_per_pixel: float,
    landmarks: Landmarks,
) -> list[Gap]:
    """The lips' bar is centred on their point, and the velum's runs forwards from its own."""
    back, down = head_axes(wall) / mm_per_pixel
    bars = {
        "lips": ("lip_aperture", np.outer((-0.5, 0.5), down)),
        "velum": ("velum_opening", np.outer((0, -1), back)),
    }
    gaps = []
    for part, point in landmarks.given().items():
        name, ends_of_one_mm = bars[part]
        gaps.append(
            Gap(part, measures[name], point + np.multiply.outer(measures[name], ends_of_one_mm))
        )
    return gaps


def draw_overlay(
    frames: Real[np.ndarray, "time height width"],
    wall: Float[np.ndarray, "corners 2"],
    points: Float[np.ndarray, "time lines 2"],
    caption: str = "",
    side: int = 400,
    gaps: Sequence[Gap] = (),
) -> Iterator[UInt8[np.ndarray, "tall wide 3"]]:
    """RGB images about `side` pixels across, for `write_video`. NaN points are not drawn."""
    scale = max(1, round(side / max(frames.shape[1:])))
    white = white_level(frames)

    def places(pixels: np.ndarray) -> list[tuple[float, float]]:
        return [(x, y) for x, y in ((pixels + 0.5) * scale - 0.5).round().tolist()]

    outline, origins = places(wall), places(normal_grid(wall, points.shape[1]).origins)
    for index, (frame, surface) in enumerate(zip(frames, points, strict=True)):
        image = enlarge(frame, white, scale).convert("RGB")
        pen = ImageDraw.Draw(image)
        pen.line(outline, _WALL, width=2, joint="curve")
        if np.isfinite(surface).all():
            tongue = places(surface)
            for line in zip(origins, tongue, strict=True):
                pen.line(line, _LINE)
            pen.line(tongue, _TONGUE, width=2)
            for point in tongue:
                pen.circle(point, 3, _TONGUE)
        for row, (part, mm, ends) in enumerate(gaps):
            if np.isfinite(mm[index]):
                colour, bar = _GAP_COLOURS[part], places(ends[index])
                pen.line(bar, colour, width=3)
                for end in bar:
                    pen.circle(end, 2, colour)
                pen.text((8, 8 + 18 * row), f"{part} {mm[index]:.1f} mm", colour, font_size=14)
        if caption:
            pen.text((8, image.height - 8), caption, "white", anchor="ld", font_size=14)
        yield np.asarray(image)


def white_level(frames: Real[np.ndarray, "time height width"]) -> float:
    """The brightness to show as white: all but the brightest fat lies below it."""
    levels = np.quantile(frames[:: len(frames) // 32 + 1], 0.998, axis=(1, 2))
    return float(np.median(levels[levels > 0])) if (levels > 0).any() else 1.0


def enlarge(frame: Real[np.ndarray, "height width"], white: float, scale: int) -> Image.Image:
    """A smooth grey picture, with its shadows lifted so that the pharynx shows."""
    levels = np.clip(np.nan_to_num(frame / white), 0, 1) ** 0.7
    grey = Image.fromarray((255 * levels).astype(np.uint8))
    return grey.resize((grey.width * scale, grey.height * scale), Image.Resampling.BICUBIC)
