"""A pretrained encoder as a front end: sound of any length in, frames on our clock out."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Array, Float

from aai_jax.data import waveforms
from aai_jax.devices import block_size
from aai_jax.errors import InputError
from aai_jax.features import clock
from aai_jax.features.encoders import checkpoint
from aai_jax.features.encoders.network import Network
from aai_jax.progress import progress

ENCODER_SAMPLE_RATE = 16_000
# In the encoder's own frames, of which there are 50 a second.
PIECE = 300
OVERLAP = 50


@dataclasses.dataclass(frozen=True, eq=False)
class Encoder:
    """Chosen layers of a pretrained encoder. `load` makes one."""

    network: Network
    parameters: Any = dataclasses.field(repr=False)
    source: str = ""  # A folder, or `name@commit`. `load` gives these very weights for it.

    @property
    def dim(self) -> int:
        return len(self.network.layers) * self.network.shape.hidden_size

    def __call__(
        self, audio: ArrayLike, sample_rate: float, frame_rate: float = 50
    ) -> Float[np.ndarray, "frames dim"]:
        """The layers' values, side by side, at the times k / frame_rate.

        What the network gives depends on how much sound it gets, so it always gets six seconds.
        Longer sound is cut into pieces that fade into each other; shorter sound is repeated.
        """
        audio = waveforms.as_waveform(audio, sample_rate)
        count = clock.frame_count(len(audio), sample_rate, frame_rate)
        total, weight = np.zeros((count, self.dim), np.float32), np.zeros((count, 1), np.float32)
        if not count:
            return total
        audio = waveforms.resample(audio, sample_rate, ENCODER_SAMPLE_RATE)
        hop = self.network.shape.hop
        # Our frames' positions among the encoder's. Where ours are fewer, each averages several.
        stride = ENCODER_SAMPLE_RATE / hop / frame_rate
        positions, radius = np.arange(count) * stride, max(stride, 1)
        frames, steps = len(audio) // hop + 2, np.arange(PIECE)
        fade = np.minimum(np.minimum(steps + 1, PIECE - steps) / OVERLAP, 1) * (steps < frames)
        for start, states in self._pieces(audio, frames):
            near = slice(*np.searchsorted(positions, [start - radius, start + PIECE + radius]))
            distance = abs(positions[near, None] - start - steps) / radius
            mix = (np.maximum(1 - distance, 0) * fade).astype(np.float32)
            # Sparse, because BLAS's idle threads would spin on the cores that XLA needs.
            total[near] += scipy.sparse.csr_array(mix) @ states
            weight[near] += mix.sum(axis=1, keepdims=True)
        total /= weight
        return total

    def _pieces(self, audio: np.ndarray, frames: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each piece's first frame and its states. The last piece ends where the sound does."""
        shape = self.network.shape
        starts = [*range(0, frames - PIECE, PIECE - OVERLAP), max(frames - PIECE, 0)]

        def sound(start: int) -> np.ndarray:
            first = start * shape.hop - shape.samples(1) // 2
            piece = clock.excerpt(audio, first, first + shape.samples(min(frames, PIECE)))
            return np.resize(piece, shape.samples(PIECE)).astype(np.float32)

        size = block_size(1, 8)  # Eight pieces span 41 s, which is a usual recording.

        def encode(first: int) -> np.ndarray:
            pieces = np.array([sound(start) for start in starts[first : first + size]])
            filled = np.resize(pieces, (size, pieces.shape[1]))  # One shape is compiled.
            return np.asarray(_encode(self.network, self.parameters, filled))[: len(pieces)]

        # Two at once, so that one's matrix products fill the cores that the other leaves idle.
        with ThreadPoolExecutor(2) as pool:
            states = itertools.chain.from_iterable(pool.map(encode, range(0, len(starts), size)))
            yield from progress(zip(starts, states, strict=True), "encoding", total=len(starts))


def load(
    name_or_folder: str | PathLike[str],
    layers: int | Sequence[int],
    *,
    dtype: DTypeLike = jnp.bfloat16,
) -> Encoder:
    """Reads as much of a wav2vec 2.0, HuBERT or WavLM model as `layers` needs.

    A name on Hugging Face, or `name@revision`, is downloaded once; after that the network is not
    touched. Layer n is the output of the n-th transformer layer, `hidden_states[n]` in
    `transformers`. `dtype` is that of the operands of matrix products; sums are always float32.
    """
    source, layers = checkpoint.pinned(str(name_or_folder)), tuple(np.ravel(layers).tolist())
    shape = checkpoint.read_architecture(source)
    depth = shape.num_hidden_layers
    if not layers or not all(isinstance(n, int) and 0 <= n <= depth for n in layers):
        raise InputError(f"{source} has layers 0 to {depth}; choose among them, not {list(layers)}")
    network = Network(shape, layers, jnp.dtype(dtype))
    sound = jax.ShapeDtypeStruct((shape.samples(PIECE),), jnp.float32)
    wanted = jax.eval_shape(lambda sound: network.init(jax.random.key(0), sound), sound)["params"]
    return Encoder(network, checkpoint.read_parameters(source, shape.model_type, wanted), source)


@functools.partial(jax.jit, static_argnums=0)
def _encode(
    network: Network, parameters: Any, pieces: Float[Array, "pieces samples"]
) -> Float[Array, "pieces frames dim"]:
    def encode(piece: Float[Array, " samples"]) -> Float[Array, "frames dim"]:
        piece -= piece.mean()
        piece *= jax.lax.rsqrt(jnp.mean(piece**2) + 1e-12)
        return jnp.asarray(network.apply({"params": parameters}, piece))

    # The layers are laid out for a CPU, which takes a piece at a time, without a batch axis.
    return encode(pieces[0])[None] if len(pieces) == 1 else jax.vmap(encode)(pieces)
