"""Videos side by side, enlarged and titled."""

from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw

from aai_jax.reports.time_axes import moment

_SIDE = 272


def side_by_side(
    videos: Mapping[str, UInt8[np.ndarray, "time height width"]],
    frame_rate: float,
    first_frame: int,
) -> Iterator[UInt8[np.ndarray, "tall wide"]]:
    _, height, width = next(iter(videos.values())).shape
    size = round(_SIDE * width / height), _SIDE
    titles = Image.new("L", (size[0] * len(videos), 24))
    for index, title in enumerate(videos):
        ImageDraw.Draw(titles).text((index * size[0] + 8, 4), title, "white", font_size=14)
    for number, frames in enumerate(zip(*videos.values(), strict=True), first_frame):
        bar, text = titles.copy(), moment(number, frame_rate)
        ImageDraw.Draw(bar).text((bar.width - 170, 4), text, "white", font_size=14)
        enlarged = (Image.fromarray(each).resize(size, Image.Resampling.BICUBIC) for each in frames)
        yield np.vstack([np.asarray(bar), np.hstack(list(map(np.asarray, enlarged)))])
