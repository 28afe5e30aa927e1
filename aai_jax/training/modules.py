"""Building and calling any Flax module, a user's own among them."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

import jax
from flax import linen as nn
from jaxtyping import Array, ArrayLike, PyTree

from aai_jax.errors import InputError
from aai_jax.training.loop import Key

Choice = type[nn.Module] | nn.Module  # A class to build, or a module that is built already.
_FLAX_FIELDS = {"parent", "name"}


def fields(network: Choice) -> set[str]:
    return {field.name for field in dataclasses.fields(network)} - _FLAX_FIELDS


def settings_of(network: Choice, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `config.model` that records a passed network: its name and the settings it takes."""
    if isinstance(network, nn.Module):
        own = {name: getattr(network, name) for name in sorted(fields(network))}
        plain = {name: it for name, it in own.items() if isinstance(it, int | float | str)}
        return {"name": type(network).__name__} | plain
    if not (isinstance(network, type) and issubclass(network, nn.Module)):
        raise InputError(f"network must be a flax.linen.Module or such a class, not {network!r}")
    taken = {name: it for name, it in settings.items() if name in fields(network)}
    return {"name": network.__name__} | taken


def construct(network: Choice, settings: Mapping[str, Any], **facts: Any) -> nn.Module:
    """The module, with those settings and facts of the data that it has fields for."""
    if isinstance(network, nn.Module):
        return network
    # JSON turns tuples into lists, and a module must be hashable.
    options = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in {**settings, **facts}.items()
        if name in fields(network) and value is not None
    }
    try:
        return network(**options)
    except TypeError as error:
        raise InputError(f"config.model lacks a setting: {error}") from error


def apply(
    network: nn.Module,
    variables: PyTree,
    inputs: ArrayLike,
    key: Key | None = None,
    method: str = "__call__",
) -> tuple[Array, PyTree]:
    """The outputs, and the updated collections other than `params`. A key means training."""
    # Flax draws any other stream that a network asks for from "params".
    rngs = {} if key is None else {"dropout": key, "params": jax.random.fold_in(key, 1)}
    mutable = [name for name in variables if name != "params"]
    options = mode(network, method, train=key is not None)
    return network.apply(variables, inputs, rngs=rngs, method=method, mutable=mutable, **options)


def mode(network: nn.Module, method: str, train: bool) -> dict[str, Any]:
    """A method is told `train` if it has that argument."""
    takes_it = "train" in inspect.signature(getattr(network, method)).parameters
    return {"train": train} if takes_it else {}
