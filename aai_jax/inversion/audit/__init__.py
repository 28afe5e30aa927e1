"""Finding and mending a corpus's faults, with no trained model. Both steps are pure functions."""

from aai_jax.inversion.audit.auditing import audit
from aai_jax.inversion.audit.findings import Finding, HeadMove, Match, Problem, Segment
from aai_jax.inversion.audit.repairing import repair

__all__ = ["Finding", "HeadMove", "Match", "Problem", "Segment", "audit", "repair"]
