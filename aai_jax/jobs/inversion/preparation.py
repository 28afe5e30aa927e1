"""From a divided corpus to utterances: audit, repair and features, all fitted on training data."""

import dataclasses
import itertools
import json
import logging
from collections.abc import Sequence
from typing import NamedTuple

from ml_collections import ConfigDict

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording
from aai_jax.errors import InputError
from aai_jax.formats.files import write_json
from aai_jax.inversion.audit import Auditor, Finding, repair
from aai_jax.inversion.constants import Constants, Utterance
from aai_jax.inversion.front_ends import FrontEnd
from aai_jax.inversion.level import LevelModel
from aai_jax.progress import progress
from aai_jax.training import checkpoints
from aai_jax.training.runs import RunFolder

log = logging.getLogger(__name__)

_FINDINGS = "audit.json"
_SAME_SECONDS, _SAME_PIXELS = 0.03, 0.5  # About how closely the audit tells an offset and a move.

# Each split's recordings with their speakers; also "test_repaired" and so on where that differs.
Sets = dict[str, list[tuple[Recording, int | None]]]


class Audit(NamedTuple):
    """What was fitted, and a finding for each of a corpus's recordings, in order."""

    auditor: Auditor
    findings: list[Finding]

    @classmethod
    def of(cls, corpus: Corpus, is_mixed: bool) -> "Audit":
        auditor, findings = Auditor.fit(corpus.train, strictly=is_mixed)
        held_out = progress([*corpus.valid, *corpus.test], "checking")
        return cls(auditor, [*findings, *(auditor.check(each, is_mixed) for each in held_out)])

    @classmethod
    def restore(cls, run: RunFolder, corpus: Corpus) -> "Audit":
        """The audit that the run was trained with.

        Format 1 did not store its audit, and fitted it on all the splits together.
        """
        file, auditor = run.path / _FINDINGS, stored_auditor(run)
        if auditor is None:
            return cls(*Auditor.fit(corpus.recordings))
        if not file.exists():  # An export keeps no findings.
            recordings, is_mixed = (
                progress(corpus.recordings, "checking"),
                run.config.data.allow_mixed,
            )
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
        write_json(run.path / _FINDINGS, list(map(dataclasses.asdict, conclusions)))
        folder = run.path / "checkpoints" / checkpoints.AUDIT
        checkpoints.save(folder, 0, self.auditor.to_arrays(), replace=True)

    def warn(self, will_repair: bool) -> None:
        if faulty := [each for each in self.findings if each.problems]:
            log.warning(
                "Check: %d of %d recordings have faults, such as %s: %s. %s",
                len(faulty),
                len(self.findings),
                faulty[0].name,
                faulty[0].problems[0].message,
                "Repairing a copy." if will_repair else "To repair a copy, set data.repair=True.",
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
    folder = run.path / "checkpoints" / checkpoints.AUDIT
    if checkpoints.saved_epoch(folder) is None:
        return None
    return Auditor.from_arrays(checkpoints.restore(folder))


def inputs_of(run: RunFolder) -> tuple[object, ...]:
    """All that a new run's constants and utterances depend on."""
    config = run.config
    return (
        run.fingerprint,
        config.data,
        config.features,
        config.components,
        config.get("encoder_axes"),
    )


def prepare(
    config: ConfigDict, corpus: Corpus, audit: Audit, front_end: FrontEnd, stored: Constants | None
) -> tuple[Constants, dict[str, list[Utterance]]]:
    """The constants, which are fitted unless they are `stored`, and the utterances of each set."""
    sets = _sets(corpus, audit.findings, config.data.repair)
    levels = stored.levels if stored else LevelModel.fit([it.audio for it, _ in sets["train"]])
    distinct = dict(itertools.chain(*sets.values()))
    analysed = {
        recording: Utterance.of(recording, front_end, levels, speaker)
        for recording, speaker in progress(distinct.items(), "features")
    }
    constants = stored or Constants.fit(
        [analysed[each] for each, _ in sets["train"]],
        front_end,
        levels,
        config.components,
        config.get("encoder_axes", 0),
    )
    for recording, utterance in analysed.items():
        rows = constants.fill_pauses(utterance.features, front_end, recording.frame_rate)
        analysed[recording] = utterance._replace(features=rows)
    return constants, {name: [analysed[it] for it, _ in members] for name, members in sets.items()}


def _sets(corpus: Corpus, findings: Sequence[Finding], with_repair: bool) -> Sets:
    """Nothing scores the raw training frames, so "train" is repaired in place."""
    by_name, sets = {finding.name: finding for finding in findings}, Sets()
    for split, recordings in corpus.splits.items():
        found = [(each, by_name[each.name]) for each in recordings]
        sets[split] = raw = [(each, finding.speaker) for each, finding in found]
        if with_repair:
            mended = [(piece, it.speaker) for each, it in found for piece in repair([each], [it])]
            if mended and mended != raw:
                sets["train" if split == "train" else f"{split}_repaired"] = mended
    return sets
