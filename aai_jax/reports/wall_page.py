"""A page on which to click a speaker's outer wall, lips and velum, and save them as a CSV."""

import hashlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Real

from aai_jax import phantom
from aai_jax.reports.overlay import enlarge, white_level
from aai_jax.reports.pages import data_url, write_page


class NextStep(NamedTuple):
    """What the page tells the user to do once the wall is saved."""

    wall_file: Path  # Where the commands look for the wall.
    commands: list[str]  # The first draws an overlay, and the last traces every video.
    numbers: dict[
        str, float | None
    ]  # Flags that the page appends. It asks for those that are None.
    note: str  # Says so if the pixel size is assumed.


def write_wall_page(
    path: Path, frames: Real[np.ndarray, "time height width"], name: str, next_step: NextStep
) -> None:
    example, views = phantom.recording(0, 4).frames, _views(frames)
    # The browser keeps unsaved points under this key, so another video's page never shows them.
    key = hashlib.sha256(f"{path.resolve()} {views['mean']}".encode()).hexdigest()[:16]
    write_page(
        path,
        "wall.html",
        name=name,
        key=f"aai-jax wall {key}",
        speaker=views,
        example=_views(example),
        example_wall=phantom.wall()[::3].round(2).tolist(),
        example_landmarks=phantom.landmarks().given(),
        **next_step._asdict(),
    )


def _views(frames: np.ndarray) -> dict[str, object]:
    """The mean frame, and each pixel near its darkest, which leaves only what never moves away."""
    some = frames[:: len(frames) // 300 + 1]
    brightness = some.mean(axis=(1, 2))
    some = some[brightness >= 0.2 * brightness.max()]
    height, width = frames.shape[1:]
    return {
        "width": width,
        "height": height,
        "mean": _picture(frames.mean(axis=0)),
        "open": _picture(np.quantile(some, 0.1, axis=0)),
    }


def _picture(frame: np.ndarray) -> str:
    file = io.BytesIO()
    enlarge(frame, white_level(frame[None]), max(1, 700 // max(frame.shape))).save(file, "PNG")
    return data_url("image/png", file.getvalue())
