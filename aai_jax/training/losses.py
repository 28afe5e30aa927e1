"""Losses by name. A user's own is passed to `train`, or joins with `@register("name")`."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from aai_jax.errors import InputError
from aai_jax.registry import Registry
from aai_jax.training.loop import Extras

# loss(predicted, real) gets one example: a clip of frames, or a tongue shape. It returns a number
# or an array, which is averaged, and may pair that with a dict of numbers to log.
ExampleLoss = Callable[[Array, Array], Any]

# None stands for the squared error, which each task computes in its own way.
_LOSSES = Registry[ExampleLoss | None]("loss", "loss", {"mse": None})
register, find = _LOSSES.register, _LOSSES.find


def with_extras(result: Any) -> tuple[Array, Extras]:
    """What a loss returned, as its value and its dict of numbers to log."""
    value, extras = result if isinstance(result, tuple) else (result, {})
    if not isinstance(extras, dict) or "loss" in extras:
        raise InputError('a loss returns its value, or that and a dict with no key "loss"')
    numbers = {name: jnp.asarray(number, jnp.float32) for name, number in extras.items()}
    return jnp.asarray(value, jnp.float32), numbers
