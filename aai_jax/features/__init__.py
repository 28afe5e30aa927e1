"""Sound in, frames out. The front ends share one clock: frame k belongs to time k / frame_rate."""

from aai_jax.features.clock import PAPER_FRAME_RATE, frame_count
from aai_jax.features.mel import log_mel
from aai_jax.features.mgc import mgc_lsp
from aai_jax.features.pitch import f0

__all__ = ["PAPER_FRAME_RATE", "f0", "frame_count", "log_mel", "mgc_lsp"]
