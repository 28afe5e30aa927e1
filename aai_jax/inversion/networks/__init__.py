"""The networks, by name. A user's own is passed to `train`, or joins with `@register("name")`.

A network is a Flax module from `[batch, before + time + after, features]` to
`[batch, time, *output_shape]`, where `before, after` is its optional `context` attribute, in
frames. It is built with the keys of `config.model`, and with `output_shape` and `frame_rate` if it
has such fields.

In training it is given a "dropout" random stream, may update any of its collections, and may put
an ensemble's members on a leading axis. If `__call__` has a `train` argument, it is told which.

A `solve(data)` method replaces random weights, and `frames_at_once`, a power of two, sets how many
frames one call predicts on a CPU.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, ArrayLike, Float, PyTree

from aai_jax.devices import on_cpu
from aai_jax.errors import InputError
from aai_jax.inversion.networks.inverter import Inverter
from aai_jax.inversion.networks.paper import CNN, FCDNN, LSTM
from aai_jax.inversion.networks.products import hand_written_gradients
from aai_jax.inversion.networks.ridge import Ridge
from aai_jax.registry import Registry
from aai_jax.training import modules
from aai_jax.training.loop import Key
from aai_jax.training.modules import Choice

Inputs = Float[ArrayLike, "batch window features"]

_NETWORKS = Registry[type[nn.Module]](
    "model",
    "network",
    {"fcdnn": FCDNN, "cnn": CNN, "lstm": LSTM, "inverter": Inverter, "ridge": Ridge},
)
register, find = _NETWORKS.register, _NETWORKS.find


def build(
    settings: Mapping[str, Any],
    output_shape: tuple[int, ...],
    frame_rate: float,
    network: Choice | None = None,
) -> nn.Module:
    """The network that `config.model` describes, or `network` with the settings that it has."""
    options = {key: it for key, it in settings.items() if key != "name" and it is not None}
    if network is None:
        network = find(settings["name"])
        if options.get("matmul_dtype") == "auto" and "matmul_dtype" not in modules.fields(network):
            del options["matmul_dtype"]  # The presets' default, which a network need not take.
        if unknown := sorted(options.keys() - modules.fields(network)):
            raise InputError(f"the model {settings['name']!r} has no setting {unknown[0]!r}")
    return modules.construct(network, options, output_shape=output_shape, frame_rate=frame_rate)


def context_of(network: nn.Module) -> tuple[int, int]:
    """How many frames of input the network needs before and after each one that it predicts."""
    return getattr(network, "context", (0, 0))


def one_member(network: nn.Module) -> nn.Module:
    """A stand-in for an ensemble that costs only as much as one of its members."""
    return dataclasses.replace(network, members=1) if isinstance(network, Inverter) else network


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def initialise(network: nn.Module, features: int, shape: tuple[int, ...], key: Key) -> PyTree:
    """Random variables. Also holds a user's network to the contract, with a plain message."""
    inputs = jnp.zeros((1, sum(context_of(network)) + 1, features), jnp.float32)
    options = modules.mode(network, "__call__", train=False)
    outputs, variables = network.init_with_output(key, inputs, **options)
    if jax.tree.map(jnp.shape, outputs) != (1, 1, *shape):
        raise InputError(
            f"{type(network).__name__} turns {inputs.shape}, one frame and its context, into "
            f"{jax.tree.map(jnp.shape, outputs)}; it must give {(1, 1, *shape)}"
        )
    if "params" not in variables:
        raise InputError(f"{type(network).__name__} has no parameters to train")
    return variables


def predict(network: nn.Module, variables: PyTree, inputs: Inputs) -> Float[Array, "batch ..."]:
    """The outputs outside training, where what a network writes to its collections is dropped."""
    return modules.apply(network, variables, inputs)[0]


def train(
    network: nn.Module, variables: PyTree, inputs: Inputs, key: Key
) -> tuple[Float[Array, "..."], PyTree]:
    """The outputs in training, and the updated collections."""
    with hand_written_gradients(on_cpu()):
        return modules.apply(network, variables, inputs, key)
