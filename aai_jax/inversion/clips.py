"""Batches as indices: each example is a short clip, gathered inside the compiled step."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt8

from aai_jax.inversion.images import Basis, Pixels
from aai_jax.training.loop import Examples


class Clips(struct.PyTreeNode):
    """A split's recordings end to end, and where each clip of `length` frames lies in them."""

    features: Float[Array, "frames features"]
    frames: UInt8[Array, "frames height width"] | None
    basis: Basis | None
    coefficients: Float[Array, "frames components"] | None
    residuals: Float[Array, " frames"] | None
    start: Int[Array, " clips"]
    first: Int[Array, " clips"]  # The first and last frames of the clip's recording.
    last: Int[Array, " clips"]
    length: int = struct.field(pytree_node=False)

    def gather(
        self,
        values: Shaped[Array, "frames ..."],
        clips: Int[Array, " batch"],
        context: tuple[int, int] = (0, 0),
    ) -> Shaped[Array, "batch time ..."]:
        """Past a recording's edge its outermost frame repeats, so no window meets a neighbour."""
        before, after = context
        times = self.start[clips, None] + jnp.arange(-before, self.length + after)
        return values[times.clip(self.first[clips, None], self.last[clips, None])]

    def mask(self, clips: Int[Array, " batch"]) -> Bool[Array, "batch time"]:
        """False where a recording's last clip overhangs its end."""
        return self.start[clips, None] + jnp.arange(self.length) <= self.last[clips, None]


def make_examples(
    features: Sequence[Float[np.ndarray, "time features"]],
    videos: Sequence[Pixels],
    *,
    length: int,
    batch_size: int,
    basis: Basis | None = None,
    with_pixels: bool = True,
) -> Examples:
    """Tiles each recording with clips, weighted by their frames."""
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
    coefficients = residuals = None
    if basis is not None:
        coefficients, residuals = map(_join, zip(*map(basis.encode, videos), strict=True))
    clips = Clips(
        features=_join(features),
        frames=_join(videos) if with_pixels else None,
        basis=basis,
        coefficients=coefficients,
        residuals=residuals,
        start=start,
        first=first,
        last=last,
        length=length,
    )
    weights = np.minimum(length, last + 1 - start).astype(np.float32)
    return Examples(clips, weights, batch_size=min(batch_size, len(start)))


def _join(arrays: Sequence[Shaped[np.ndarray, "time ..."]]) -> Shaped[Array, "frames ..."]:
    """Concatenates into memory aligned to 64 bytes, which a CPU device adopts without a copy."""
    size = sum(array.nbytes for array in arrays)
    memory = np.empty(size + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][:size].view(arrays[0].dtype)
    return jax.device_put(np.concatenate(arrays, out=aligned.reshape(-1, *arrays[0].shape[1:])))
