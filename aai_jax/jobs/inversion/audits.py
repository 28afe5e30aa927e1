"""A run's audit of each speaker: fitting, storing and restoring it, and refusing other heads."""

import dataclasses
import functools
import json
import logging
from typing import NamedTuple

import numpy as np

from aai_jax.data.corpus import Corpus
from aai_jax.data.speakers import naming
from aai_jax.data.splits import SPLIT_RULE, repeated_in_training
from aai_jax.data.spool import streamed
from aai_jax.errors import InputError
from aai_jax.formats.files import write_json
from aai_jax.inversion.audit import Auditor, Finding, shows_head
from aai_jax.inversion.model import InversionModel
from aai_jax.jobs.inversion.corpora import load_corpus
from aai_jax.jobs.store import Store
from aai_jax.presets.settings import with_settings
from aai_jax.progress import progress
from aai_jax.training import checkpoints
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_FINDINGS = "audit.json"
_SAME_SECONDS, _SAME_PIXELS = 0.03, 0.5  # About how closely the audit tells an offset and a move.


class Audit(NamedTuple):
    """What was fitted, and a finding for each of a corpus's recordings, in order."""

    auditor: Auditor
    findings: list[Finding]

    @classmethod
    def of(cls, corpus: Corpus, is_mixed: bool) -> "Audit":
        auditor, findings = Auditor.fit(corpus.train, strictly=is_mixed)
        held_out = streamed(progress([*corpus.valid, *corpus.test], "checking"))
        return cls(auditor, [*findings, *(auditor.check(each, is_mixed) for each in held_out)])

    @classmethod
    def restore(cls, run: RunFolder, corpus: Corpus) -> "Audit":
        """The audit that the run was trained with.

        Format 1 did not store its audit, and fitted it on all the splits together.
        """
        file, auditor = run.path / run.subfolder / _FINDINGS, stored_auditor(run)
        if auditor is None:
            return cls(*Auditor.fit(corpus.recordings))
        if not file.exists():  # An export keeps no findings.
            recordings = streamed(progress(corpus.recordings, "checking"))
            is_mixed = run.config.data.allow_mixed
            return cls(auditor, [auditor.check(each, is_mixed) for each in recordings])
        try:
            stored = zip(json.loads(file.read_bytes()), corpus.recordings, strict=True)
            # The same recordings may have been renamed since.
            return cls(auditor, [Finding.from_dict(it | {"name": to.name}) for it, to in stored])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged: {error!r}") from error

    def owes_nothing_to_the_test_split(self, corpus: Corpus) -> bool:
        """Whether an audit without the test split would repair the training split alike."""
        _, findings = Auditor.fit([*corpus.train, *corpus.valid])
        return all(map(_is_same_repair, self.findings, findings[: len(corpus.train)]))

    def save(self, run: RunFolder) -> None:
        conclusions = [dataclasses.replace(each, match=None) for each in self.findings]
        write_json(run.path / run.subfolder / _FINDINGS, list(map(dataclasses.asdict, conclusions)))
        folder = run.path / run.subfolder / "checkpoints" / checkpoints.AUDIT
        checkpoints.save(folder, 0, self.auditor.to_arrays(), replace=True)

    def warn(self, will_repair: bool, speaker: str = "") -> None:
        if faulty := [each for each in self.findings if each.problems]:
            log.warning(
                "Check%s: %d of %d recordings have faults, such as %s: %s. %s",
                speaker and f", speaker {speaker}",
                len(faulty),
                len(self.findings),
                faulty[0].name,
                faulty[0].problems[0].message,
                "Repairing a copy." if will_repair else "To repair a copy, set data.repair=True.",
            )

    def refuse_strangers(self) -> None:
        if strangers := [each for each in self.findings if each.speaker != 0]:
            raise InputError(
                f"{strangers[0].name}: {strangers[0].problems[0].message}. Choose one speaker with "
                "data.speaker or data.include; or give each their own folder, and set "
                "data.speaker=all; or set data.allow_mixed=True"
            )


def _is_same_repair(a: Finding, b: Finding) -> bool:
    def corrections(finding: Finding) -> list[float]:
        """In units of what is too small to matter."""
        shifts = [(it.right, it.down, it.degrees) for it in finding.head]
        offsets = [it.offset_s / _SAME_SECONDS for it in finding.segments if it.offset_s]
        return [*(value / _SAME_PIXELS for shift in shifts for value in shift), *offsets]

    if [each.kind for each in a.problems] != [each.kind for each in b.problems]:
        return False
    return all(abs(x - y) < 1 for x, y in zip(corrections(a), corrections(b), strict=False))


def stored_auditor(run: RunFolder) -> Auditor | None:
    folder = run.path / run.subfolder / "checkpoints" / checkpoints.AUDIT
    if checkpoints.saved_epoch(folder) is None:
        return None
    return Auditor.from_arrays(checkpoints.restore(folder))


def audit_others(run: RunFolder, model: InversionModel, corpus: Corpus) -> Audit:
    """Audits recordings that the run has not seen, and refuses those of another person."""
    is_mixed = run.config.data.allow_mixed
    if auditor := stored_auditor(run):
        audit = Audit(auditor, [auditor.check(each, is_mixed) for each in corpus.test])
        strangers = [each.name for each in audit.findings if each.speaker is None]
        is_known = any(auditor.check(it, strictly=True).speaker is not None for it in corpus.test)
    else:
        auditor, findings = Auditor.fit(corpus.test)
        speaker = None if is_mixed else 0
        audit = Audit(auditor, [dataclasses.replace(each, speaker=speaker) for each in findings])
        # A mixed run's mean frame may be of nobody.
        is_ours = functools.partial(shows_head, mean_frame=np.asarray(model.constants.target.mean))
        strangers = [each.name for each in corpus.test if not is_mixed and not is_ours(each)]
        is_known = is_mixed or any(is_ours(each, strictly=True) for each in corpus.test)
    is_named_otherwise = corpus.speaker and run.facts["speaker"] not in ("", corpus.speaker)
    if strangers or not is_known or (is_named_otherwise and not run.facts["simulated"]):
        raise InputError(
            f"{(strangers or [corpus.test[0].name])[0]} shows another speaker or another view than "
            f"{run.path} learnt, so scores against its frames would mean nothing; to see what the "
            "model makes of this voice, use predict"
        )
    return audit


def of_each_speaker(
    run: RunFolder, corpus: Corpus, is_resumed: bool, store: Store
) -> dict[str, Audit]:
    """The audits that training uses. Each speaker's recordings must show one head."""
    if corpus.train[0].channels:
        return {}
    data, runs = run.config.data, run.speakers

    def audit_of(name: str, own: Corpus) -> Audit:
        with naming(name if run.has_several_speakers else ""):
            audit = _resumed(runs[name], own) if is_resumed else Audit.of(own, data.allow_mixed)
            if not data.allow_mixed:
                audit.refuse_strangers()
        return audit

    audits = store.share(
        "audit",
        (run.fingerprint, data),
        lambda: [audit_of(name, own) for name, own in corpus.speakers.items()],
    )
    for name, audit in zip(runs, audits, strict=True):
        audit.warn(data.repair, name if run.has_several_speakers else "")
    return dict(zip(runs, audits, strict=True))


def _resumed(run: RunFolder, corpus: Corpus) -> Audit:
    """Refuses to train on where the first release let test data reach training."""
    config, held_out = run.config, [*corpus.valid, *corpus.test]
    is_old_split = config.data.split_rule != SPLIT_RULE and corpus.settings
    if is_old_split and (repeated := repeated_in_training(corpus.train, held_out)):
        # A split by folders is the user's own choice, and is the same under either rule.
        today = load_corpus(with_settings(config, {"data.split_rule": SPLIT_RULE}))
        if today.fingerprint() != run.fingerprint:
            name, trained = repeated[0]
            raise run.cannot_resume(f"it holds out {name} but trains on its repetition {trained}")
    audit = Audit.restore(run, corpus)
    saw_every_split = config.data.repair and stored_auditor(run) is None
    if saw_every_split and not audit.owes_nothing_to_the_test_split(corpus):
        raise run.cannot_resume("its recordings were repaired by an audit that saw the test data")
    return audit
