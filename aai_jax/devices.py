"""The choices that depend on whether JAX computes on a CPU or on an accelerator."""

import functools
from pathlib import Path
from typing import Any

import jax


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def block_size(cpu: int, accelerator: int) -> int:
    """A CPU wants blocks that stay in its cache, and an accelerator blocks that fill it."""
    return cpu if on_cpu() else accelerator


def describe_devices(count: int) -> str:
    return f"{count} x {jax.devices()[0].device_kind}"


def has_bfloat16(device: Any) -> bool:
    if device.platform == "cpu":
        return "avx512_bf16" in _cpu_flags()
    if device.platform == "gpu":  # NVIDIA's have it from Ampere on. AMD's give a name here.
        major = str(device.compute_capability).partition(".")[0]
        return major.isdigit() and int(major) >= 8
    return device.platform == "tpu"


@functools.cache
def _cpu_flags() -> frozenset[str]:
    info = Path("/proc/cpuinfo")
    return frozenset(info.read_text().split() if info.exists() else ())
