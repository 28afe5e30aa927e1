from aai_jax.jobs.shell import command_line

__all__ = ["command_line"]
