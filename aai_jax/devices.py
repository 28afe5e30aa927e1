"""The choices that depend on whether JAX computes on a CPU or on an accelerator."""

import jax


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def block_size(cpu: int, accelerator: int) -> int:
    """A CPU wants blocks that stay in its cache, and an accelerator blocks that fill it."""
    return cpu if on_cpu() else accelerator


def describe_devices(count: int) -> str:
    return f"{count} x {jax.devices()[0].device_kind}"
