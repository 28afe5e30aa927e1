"""Base configs. Every setting and its default is here."""

from aai_jax.presets.inversion import inverter, inverter_ssl, paper, ridge
from aai_jax.presets.tongue import tongue

__all__ = ["inverter", "inverter_ssl", "paper", "ridge", "tongue"]
