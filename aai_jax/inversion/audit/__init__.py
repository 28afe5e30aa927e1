"""Finding and mending a corpus's faults, with no trained model. Both steps are pure functions."""

from aai_jax.inversion.audit.auditing import Auditor, audit, shows_head
from aai_jax.inversion.audit.findings import (
    TIMING,
    Finding,
    HeadMove,
    Match,
    Problem,
    Segment,
    source_time,
)
from aai_jax.inversion.audit.repairing import repair

__all__ = [
    "TIMING",
    "Auditor",
    "Finding",
    "HeadMove",
    "Match",
    "Problem",
    "Segment",
    "audit",
    "repair",
    "shows_head",
    "source_time",
]
