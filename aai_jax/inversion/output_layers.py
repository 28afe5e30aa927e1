"""An output layer for each speaker, on top of a network that they share.

Speakers' image bases have nothing in common, so the network's outputs become a shared code, and a
linear layer turns that into one speaker's coefficients. The layers lie beside the network's own
parameters, so any network can be shared. A model that only ever had one speaker has none.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int, PyTree

from aai_jax.inversion import networks, regression
from aai_jax.inversion.clips import Clips
from aai_jax.training.loop import Data, Examples

KEY = "speaker_layers"
Layers = dict[str, np.ndarray]  # "kernel" and "bias", each with a leading axis of speakers.

_CLIPS_AT_A_TIME = 16


def identities(speakers: int, components: int) -> Layers:
    return {
        "kernel": np.tile(np.eye(components, dtype=np.float32), (speakers, 1, 1)),
        "bias": np.zeros((speakers, components), np.float32),
    }


def without_layers(params: PyTree) -> PyTree:
    return {name: value for name, value in params.items() if name != KEY}


def apply(
    layers: PyTree,
    codes: Float[Array, "*members batch time codes"],
    speakers: Int[Array, " batch"],
) -> Float[Array, "*members batch time components"]:
    return codes @ layers["kernel"][speakers] + layers["bias"][speakers, None]


def solve(network: nn.Module, variables: PyTree, data: Data) -> Layers:
    """The layers that best turn a trained network's outputs into each speaker's coefficients."""
    splits = data.train, data.valid

    def solve_for(columns: Int[np.ndarray, " columns"]) -> np.ndarray:
        train, valid = (_moments(network, variables, each, columns) for each in splits)
        return np.array([regression.solve([train[each]], valid[each]) for each in sorted(train)])

    solved = regression.around_gaps([it.arrays.encoded["coefficients"] for it in splits], solve_for)
    return {"kernel": solved[:, :-1], "bias": solved[:, -1]}


def _moments(
    network: nn.Module, variables: PyTree, examples: Examples, columns: Int[np.ndarray, " columns"]
) -> dict[int, regression.Moments]:
    clips, weights = examples.arrays, np.asarray(examples.weights)
    speakers, totals = np.asarray(clips.speaker), dict[int, regression.Moments]()
    for first in range(0, len(weights), _CLIPS_AT_A_TIME):
        chosen = np.minimum(first + np.arange(_CLIPS_AT_A_TIME), len(weights) - 1)
        batch = jax.device_get(_codes_and_targets(network, variables, clips, chosen))
        for clip, codes, targets, inside in zip(range(first, len(weights)), *batch, strict=False):
            rows = inside & (weights[clip] > 0)
            x = np.pad(codes[rows], ((0, 0), (0, 1)), constant_values=1)
            speaker = int(speakers[clip])
            moments = regression.moments(x, targets[rows][:, columns])
            totals[speaker] = totals.get(speaker, 0) + moments
    return totals


@functools.partial(jax.jit, static_argnums=0)
def _codes_and_targets(
    network: nn.Module, variables: PyTree, clips: Clips, chosen: Int[Array, " batch"]
) -> tuple[Array, Array, Array]:
    inputs = clips.gather(clips.features, chosen, networks.context_of(network))
    codes = jnp.asarray(networks.predict(network, variables, inputs))
    return codes, clips.gather(clips.encoded["coefficients"], chosen), clips.mask(chosen)
