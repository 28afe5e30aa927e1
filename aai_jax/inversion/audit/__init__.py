"""Finding and mending a corpus's faults, with no trained model. Both steps are pure functions."""

from aai_jax.inversion.audit.auditing import Auditor, audit, shows_head
from aai_jax.inversion.audit.findings import Finding, HeadMove, Match, Problem, Segment
from aai_jax.inversion.audit.repairing import repair

__all__ = [
    "Auditor",
    "Finding",
    "HeadMove",
    "Match",
    "Problem",
    "Segment",
    "audit",
    "repair",
    "shows_head",
]
