"""From MRI videos to tongue shapes in millimetres, or to a page for tracing the wall."""

from aai_jax.jobs.shapes.clicking import write_wall_page
from aai_jax.jobs.shapes.inputs import Options
from aai_jax.jobs.shapes.tracing import trace_files

__all__ = ["Options", "trace_files", "write_wall_page"]
