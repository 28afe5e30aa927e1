"""Videos side by side, enlarged and titled."""

from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw

_SIDE = 272


def side_by_side(
    videos: Mapping[str, UInt8[np.ndarray, "time height width"]],
) -> Iterator[UInt8[np.ndarray, "tall wide"]]:
    _, height, width = next(iter(videos.values())).shape
    size = round(_SIDE * width / height), _SIDE
    titles = Image.new("L", (size[0] * len(videos), 24))
    for index, title in enumerate(videos):
        ImageDraw.Draw(titles).text((index * size[0] + 8, 4), title, "white", font_size=14)
    for frames in zip(*videos.values(), strict=True):
        enlarged = (Image.fromarray(each).resize(size, Image.Resampling.BICUBIC) for each in frames)
        yield np.vstack([np.asarray(titles), np.hstack(list(map(np.asarray, enlarged)))])
