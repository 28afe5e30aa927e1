"""Base configs. Every setting and its default is here, and nowhere else."""

from aai_jax.presets.inversion import paper

__all__ = ["paper"]
