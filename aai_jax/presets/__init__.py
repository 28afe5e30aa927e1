"""Base configs. Every setting and its default is here."""

from aai_jax.presets.inversion import inverter, paper
from aai_jax.presets.tongue import tongue

__all__ = ["inverter", "paper", "tongue"]
