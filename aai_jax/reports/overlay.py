"""MRI frames, enlarged, with the wall, the grid lines and the traced tongue drawn on."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Real, UInt8
from PIL import Image, ImageDraw

from aai_jax.data.tongue.grid import normal_grid

_WALL, _LINE, _TONGUE = "#56B4E9", "#3A7396", "#F0B000"


def draw_overlay(
    frames: Real[np.ndarray, "time height width"],
    wall: Float[np.ndarray, "corners 2"],
    points: Float[np.ndarray, "time lines 2"],
    caption: str = "",
    side: int = 400,
) -> Iterator[UInt8[np.ndarray, "tall wide 3"]]:
    """RGB images about `side` pixels across, for `write_video`. NaN points are not drawn."""
    scale = max(1, round(side / max(frames.shape[1:])))
    white = white_level(frames)

    def places(pixels: np.ndarray) -> list[tuple[float, float]]:
        return [(x, y) for x, y in ((pixels + 0.5) * scale - 0.5).round().tolist()]

    outline, origins = places(wall), places(normal_grid(wall, points.shape[1]).origins)
    for frame, surface in zip(frames, points, strict=True):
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
