"""What training would make of a checked corpus, and the command that starts it."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from aai_jax.data.recording import Recording, whole_name
from aai_jax.data.splits import split_recordings
from aai_jax.errors import InputError
from aai_jax.formats.listing import holds_shapes
from aai_jax.inversion.audit import TIMING, Auditor, Finding
from aai_jax.jobs.shell import command_line

_PLENTY_SECONDS = 300  # From here on, the training split alone shows all that the whole does.


def missed_by_training(
    recordings: Sequence[Recording], splits: Sequence[str | None], findings: Sequence[Finding]
) -> set[str]:
    """The recordings whose faults of sync a run would not find, with only its training split.

    `splits` has each recording's split, where that is fixed.
    """
    faulty = {each.name for each in findings if _is_mistimed(each)}
    if not faulty or sum(each.seconds for each in recordings) > _PLENTY_SECONDS:
        return set()
    fixed = {each.name: split for each, split in zip(recordings, splits, strict=True)}
    log = logging.getLogger(split_recordings.__module__)
    was_disabled, log.disabled = log.disabled, True  # Nothing is really being held out.
    try:
        divided = split_recordings([each.trimmed() for each in recordings], fixed)
    except InputError:
        return faulty
    finally:
        log.disabled = was_disabled
    auditor, found = Auditor.fit(divided["train"])
    found += map(auditor.check, [*divided["valid"], *divided["test"]])
    caught = {whole_name(each.name) for each in found if _is_mistimed(each)}
    return {name for name in faulty if whole_name(name) not in caught}


def training_command(path: Path, settings: Mapping[str, object]) -> str:
    """`settings` are those of `config.data` with which the path was read."""
    settings = {"path": path.absolute() if path.exists() else path, **settings}
    flags = [f"--config.data.{name}={value}" for name, value in settings.items() if value]
    if holds_shapes(path):
        return command_line("--config=tongue", *flags)
    return command_line("--config=inverter", *flags, "--config.data.repair=True")


def invitation(findings: Sequence[Finding], missed: Collection[str], would_stop: bool) -> str:
    """The sentence before the command."""
    kinds = {problem.kind for finding in findings for problem in finding.problems}
    if would_stop or missed or "other_speaker" in kinds:
        return "Mend the faults above first, and check again. Then train with:"
    if kinds - {"clipped", "file"}:
        return "This trains on a repaired copy, and leaves your files as they are:"
    return "To train on this data:"


def _is_mistimed(finding: Finding) -> bool:
    return any(problem.kind in TIMING for problem in finding.problems)
