"""Batches as indices: each example is a short clip, gathered inside the compiled step."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Shaped

from aai_jax.inversion.images import Video
from aai_jax.inversion.targets import Encoded, Target
from aai_jax.training.loop import Examples


class Clips(struct.PyTreeNode):
    """A split's recordings end to end, and where each clip of `length` frames lies in them."""

    features: Float[Array, "frames features"]
    target: Target
    encoded: Encoded
    start: Int[Array, " clips"]
    first: Int[Array, " clips"]  # The first and last frames of the clip's recording.
    last: Int[Array, " clips"]
    length: int = struct.field(pytree_node=False)

    def gather(
        self,
        values: Shaped[Array, "frames ..."],
        clips: Int[Array | np.ndarray, " batch"],
        context: tuple[int, int] = (0, 0),
    ) -> Shaped[Array, "batch time ..."]:
        """Past a recording's edge its outermost frame repeats, so no window meets a neighbour."""
        before, after = context
        times = self.start[clips, None] + jnp.arange(-before, self.length + after)
        return values[times.clip(self.first[clips, None], self.last[clips, None])]

    def mask(self, clips: Int[Array | np.ndarray, " batch"]) -> Bool[Array, "batch time"]:
        """False where a recording's last clip overhangs its end."""
        return self.start[clips, None] + jnp.arange(self.length) <= self.last[clips, None]


def make_examples(
    features: Sequence[Float[np.ndarray, "_time features"]],
    videos: Sequence[Video],
    target: Target,
    *,
    length: int,
    batch_size: int,
    with_frames: bool = False,
) -> Examples:
    """Tiles each recording with clips, weighted by their frames.

    `with_frames` keeps the frames themselves, for a loss that needs more than the target does.
    """
    sizes = np.array([len(video) for video in videos])
    ends = np.cumsum(sizes)
    length = min(length, int(sizes.max()))
    start, first, last = np.array(
        [
            (start, first, end - 1)
            for first, end in zip(ends - sizes, ends, strict=True)
            for start in range(first, end, length)
        ],
        np.int32,
    ).T
    encoded = [dict(target.encode(video)) for video in videos]
    if with_frames:
        encoded = [each | {"frames": video} for each, video in zip(encoded, videos, strict=True)]
    clips = Clips(
        features=_join(features),
        target=target,
        encoded={name: _join([each[name] for each in encoded]) for name in encoded[0]},
        start=start,
        first=first,
        last=last,
        length=length,
    )
    weights = np.minimum(length, last + 1 - start).astype(np.float32)
    return Examples(clips, weights, batch_size=min(batch_size, len(start)))


def _join(arrays: Sequence[Shaped[np.ndarray, "_time ..."]]) -> Shaped[Array, "frames ..."]:
    """Concatenates into memory aligned to 64 bytes, which a CPU device adopts without a copy."""
    size = sum(array.nbytes for array in arrays)
    memory = np.empty(size + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][:size].view(arrays[0].dtype)
    return jax.device_put(np.concatenate(arrays, out=aligned.reshape(-1, *arrays[0].shape[1:])))
