"""Tests compile without optimisation, except where they ask for it."""

import contextlib

import jax

_SETTING = "jax_disable_most_optimizations"


@contextlib.contextmanager
def optimised():
    """For code that runs much longer than it compiles, or whose rounding is under test.

    Also a decorator. It applies to what this process compiles within it.
    """
    usual = jax.config.values[_SETTING]
    jax.config.update(_SETTING, False)
    try:
        yield
    finally:
        jax.config.update(_SETTING, usual)
