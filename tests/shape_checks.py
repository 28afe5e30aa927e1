"""A pytest plugin: the checker that jaxtyping's import hook applies to every function."""

import builtins
import importlib
import typing
from collections.abc import Iterable
from unittest import mock

import jaxtyping
from beartype import BeartypeConf, beartype

_beartype = beartype(conf=BeartypeConf(is_pep484_tower=True))  # An int is a float, as for mypy.


def check(function):
    """Checks the annotations that give an array's type or shape. mypy checks the others."""
    shapes = {name: hint for name, hint in function.__annotations__.items() if _has_shape(hint)}
    function.__annotations__ = shapes
    if not shapes:
        return function
    checked = _beartype(function)
    if function.__name__ != "__init__":
        return checked

    def check_unless_pytree(self, *arguments, **options):
        # JAX rebuilds a pytree around any leaves: stacked ones, shardings, placeholders.
        check = function if hasattr(self, "_flax_dataclass") else checked
        return check(self, *arguments, **options)

    return check_unless_pytree


def _has_shape(hint):
    if isinstance(hint, type) and issubclass(hint, jaxtyping.AbstractArray):
        return True
    if typing.get_origin(hint) is Iterable:  # To look at an item could use it up.
        return False
    return any(map(_has_shape, typing.get_args(hint)))


def pytest_configure():
    """`metrics` imports jaxtyping for mypy only, and the hook skips names that it cannot find."""
    names = ("Array", "ArrayLike", "Complex", "Float")
    with mock.patch.dict(vars(builtins), {name: getattr(jaxtyping, name) for name in names}):
        importlib.import_module("aai_jax.metrics")
