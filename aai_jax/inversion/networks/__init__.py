"""The networks, by name. A user's own joins them with `@register("name")`.

A network is a Flax module from `[batch, before + time + after, features]` to
`[batch, time, *output_shape]`, where `before, after` is its optional `context` attribute, in
frames. It is built with the keys of `config.model`, and with `output_shape` and `frame_rate` if it
has such fields. It is given a "dropout" random stream in training only, when it may put an
ensemble's members on a leading axis. A `solve(train, valid)` method replaces random weights, and
`frames_at_once`, a power of two, sets how many frames one call draws in prediction.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

from flax import linen as nn

from aai_jax.errors import InputError
from aai_jax.inversion.networks.inverter import Inverter
from aai_jax.inversion.networks.paper import CNN, FCDNN, LSTM
from aai_jax.inversion.networks.ridge import Ridge

Network = TypeVar("Network", bound=type[nn.Module])

_NETWORKS: dict[str, type[nn.Module]] = {
    "fcdnn": FCDNN,
    "cnn": CNN,
    "lstm": LSTM,
    "inverter": Inverter,
    "ridge": Ridge,
}


def register(name: str) -> Callable[[Network], Network]:
    """A class decorator that makes `config.model.name = name` choose the class."""

    def add(network: Network) -> Network:
        _NETWORKS[name] = network
        return network

    return add


def find(name: str) -> type[nn.Module]:
    if name not in _NETWORKS:
        raise InputError(
            f"there is no model {name!r} among {', '.join(_NETWORKS)}. If it is your own, add "
            "--config=FILE with the file that registers it, or in Python import that file first"
        )
    return _NETWORKS[name]


def build(settings: dict[str, Any], output_shape: tuple[int, ...], frame_rate: float) -> nn.Module:
    """The network that `config.model` describes."""
    # JSON turns tuples into lists, and a module must be hashable.
    options = {key: tuple(it) if isinstance(it, list) else it for key, it in settings.items()}
    name = str(options.pop("name"))
    network = find(name)
    fields = {field.name for field in dataclasses.fields(network)}
    if "matmul_dtype" not in fields and options.get("matmul_dtype") == "auto":
        del options["matmul_dtype"]  # The presets' default, which a user's network need not take.
    if unknown := sorted(options.keys() - fields):
        raise InputError(f"the model {name!r} has no setting {unknown[0]!r}")
    offered = {"output_shape": output_shape, "frame_rate": frame_rate}
    return network(**options, **{key: offered[key] for key in offered.keys() & fields})


def context_of(network: nn.Module) -> tuple[int, int]:
    """How many frames the network hears before and after the one that it draws."""
    return getattr(network, "context", (0, 0))
