"""Batches as indices: each example is a short clip, gathered inside the compiled step."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Shaped

from aai_jax.inversion.constants import Utterance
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
    speaker: Int[Array, " clips"]
    other_voices: Float[Array, "frames copies features"] | None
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
    speakers: Sequence[Sequence[Utterance]],
    target: Target,
    length: int,
    batch_size: int,
    with_frames: bool = False,
) -> Examples:
    """Tiles each speaker's utterances with clips, weighted by their frames.

    `with_frames` keeps the frames themselves, for a loss that needs more than the target does.
    """
    utterances = [each for own in speakers for each in own]
    owners = np.repeat(np.arange(len(speakers)), list(map(len, speakers)))
    sizes = np.array([len(each.inputs) for each in utterances])
    ends = np.cumsum(sizes)
    length = min(length, int(sizes.max()))
    bounds: Any = np.array(
        [
            (start, first, end - 1, owner)
            for first, end, owner in zip(ends - sizes, ends, owners, strict=True)
            for start in range(first, end, length)
        ],
        np.int32,
    )
    start, first, last, speaker = bounds.T
    encoded = [dict(each.encoded or {}) for each in utterances]
    if with_frames:
        for arrays, each in zip(encoded, utterances, strict=True):
            arrays["frames"] = each.recording.frames
    changed = [each.other_voices for each in utterances if each.other_voices is not None]
    clips = Clips(
        features=_join([each.inputs for each in utterances]),
        target=target,
        encoded={name: _join([each[name] for each in encoded]) for name in encoded[0]},
        start=start,
        first=first,
        last=last,
        speaker=speaker,
        other_voices=_join(changed) if changed else None,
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
