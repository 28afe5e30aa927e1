"""The part of a frame that holds the vocal tract."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from aai_jax.inversion.images import Video

_SAMPLED_FRAMES = 300
# As shares of the frame's side: one and five pixels of USC-TIMIT's 68.
_BLUR, _MARGIN = 0.015, 0.08
_LEAST_MOTION = 0.35  # On a scale from the median pixel's, which is noise, to the tongue's.


class Crop(NamedTuple):
    """In pixels from the top left corner. `right` and `bottom` are the first that are left out."""

    left: int
    top: int
    right: int
    bottom: int

    def of(self, image: Float[np.ndarray, "height width"]) -> Float[np.ndarray, "rows columns"]:
        return image[self.top : self.bottom, self.left : self.right]


def vocal_tract(videos: Sequence[Video], wall: Float[np.ndarray, "points 2"] | None = None) -> Crop:
    """A box around what moves in any of the videos, and around the wall if there is one."""
    height, width = videos[0].shape[1:]
    margin = round(_MARGIN * max(height, width))
    parts = [_moving_pixels(video, margin) for video in videos]
    points = np.concatenate(parts if wall is None else [*parts, wall.round().astype(int)])
    # There is twice the room below, since the larynx moves little.
    corners = [points.min(axis=0) - margin, points.max(axis=0) + 1 + (margin, 2 * margin)]
    return Crop(*np.clip(corners, 0, (width, height)).ravel().tolist())


def _moving_pixels(video: Video, gap: int) -> Int[np.ndarray, "pixels 2"]:
    """x and y of the region that moves most. Parts of it may be `gap` apart, as air parts them."""
    blur = _BLUR * max(video.shape[1:])
    sample = video[:: -(-len(video) // _SAMPLED_FRAMES)].astype(np.float32)
    sample /= sample.mean(axis=(1, 2), keepdims=True).clip(min=1)  # Flicker is not motion.
    motion = ndimage.gaussian_filter(sample, (0, blur, blur)).std(axis=0)
    noise, most = np.quantile(motion, [0.5, 0.99])
    moves = motion >= noise + _LEAST_MOTION * (most - noise)
    regions, _ = ndimage.label(ndimage.maximum_filter(moves, gap + 1))
    largest = np.bincount(regions[moves], motion[moves]).argmax()  # 0 if nothing moves at all.
    return np.argwhere(moves & (regions == largest) if largest else moves)[:, ::-1]
