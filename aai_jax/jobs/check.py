"""Auditing a corpus, with a page that has a picture of each fault."""

import dataclasses
import logging
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from aai_jax.data.corpus import Corpus
from aai_jax.data.recording import Recording
from aai_jax.data.speakers import ALL, asks_for_several, names_in
from aai_jax.data.splits import paper_split
from aai_jax.data.spool import streamed
from aai_jax.errors import InputError
from aai_jax.formats.corpus import CorpusFiles, Listing, keep_consistent, read_corpus
from aai_jax.formats.files import write_json
from aai_jax.formats.listing import TRACKS, holds_shapes
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.tracks.corpus import read_tracks
from aai_jax.inversion.audit import Finding, Problem, audit
from aai_jax.jobs import check_advice
from aai_jax.jobs.process import library_call
from aai_jax.reports.audit_advice import NextStep, advise

log = logging.getLogger(__name__)

_WOULD_STOP = "Training would stop"


class Findings(list[Finding]):
    """A list of findings. Its `notes` concern the whole corpus, and `next_step` says what to do."""

    def __init__(
        self, findings: Sequence[Finding], notes: Sequence[str], next_step: NextStep
    ) -> None:
        super().__init__(findings)
        self.notes, self.next_step = tuple(notes), next_step


class _Reading(NamedTuple):
    """How to read a path. Each field is also a setting of `config.data`."""

    speaker: str
    include: str
    frame_rate: float
    channel: int
    tier: str


@library_call()
def check(
    data: Any,
    *,
    speaker: str = "",
    include: str = "",
    frame_rate: float = 0.0,
    channel: int = 0,
    tier: str = "",
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> Findings:
    """A finding for each recording, and for each file that cannot be used.

    Args:
        data: A path, a corpus or a list of recordings. Tracks and tongue shapes get a finding
            only if training would leave some out.
        speaker: Which one, where the path holds several. With `all` or a list such as `f1,m1`,
            each is checked on their own.
        include: A glob that chooses recordings.
        frame_rate: The true rate, where the headers are wrong.
        channel: Which channel of the sound is the speech, from 1. By default, the sound tells.
        tier: Which tier of a TextGrid has the phones. By default, its name tells.
        out: A `.html` page, or a `.json`, which gets the page beside it.
        overwrite: Whether those files may be replaced.
    """
    files = _planned_files(out)
    check_outputs(files, [], overwrite)
    if frame_rate and not 1 <= frame_rate < 1000:
        raise InputError(f"the frame rate must be in frames a second, not {frame_rate}")
    if channel < 0:
        raise InputError(f"channels are counted from 1, so there is no channel {channel}")
    reading = _Reading(speaker, include, frame_rate, channel, tier)
    path = Path(data).expanduser() if isinstance(data, str | PathLike) else None
    speakers = _read(path, reading) if path else _given(data)
    sources = [own.under(name) if len(speakers) > 1 else own for name, own in speakers.items()]
    findings, missed = [], set[str]()
    for own in streamed(sources):
        audited = audit(own.recordings)
        findings += _with_files(audited, own.skipped)
        missed |= check_advice.missed_by_training(own.recordings, own.splits, audited)
    source = _Source(
        [each for own in sources for each in own.recordings],
        [each for own in sources for each in own.skipped],
        any(own.simulated for own in sources),
        [each for own in sources for each in own.notes],
    )
    for note in source.notes:
        log.warning("%s", note)
    would_stop = any(_WOULD_STOP in note for note in source.notes)
    next_step = NextStep(
        advise(findings, missed),
        check_advice.invitation(findings, missed, would_stop),
        check_advice.training_command(path, reading._asdict()) if path else "",
    )

    for file in files:
        if file.suffix.lower() == ".json":
            content = {"recordings": [each.to_json() for each in findings], "notes": source.notes}
            write_json(file, content | {"simulated": source.simulated})
        else:
            from aai_jax.reports.audit import write_audit_page

            name = path.resolve().name if path else "the corpus"
            title = f"{name} (simulated)" if source.simulated else name
            place = str(path or "")
            write_audit_page(
                file, title, place, source.recordings, findings, source.notes, next_step
            )
    return Findings(findings, source.notes, next_step)


@dataclasses.dataclass(frozen=True)
class _Source:
    recordings: Sequence[Recording]
    skipped: Sequence[tuple[str, str]]
    simulated: bool
    notes: Sequence[str] = ()
    splits: Sequence[str | None] = ()  # Each recording's, where its folder or its name fixes that.

    def under(self, speaker: str) -> "_Source":
        """With the speaker in each name, since two speakers may use the same names."""

        def place(name: str) -> str:
            return name if name.lower().startswith(f"{speaker}/") else f"{speaker}/{name}"

        recordings = [dataclasses.replace(it, name=place(it.name)) for it in self.recordings]
        skipped = [(place(name), reason) for name, reason in self.skipped]
        notes = [f"Speaker {speaker}: {note}" for note in self.notes]
        return _Source(recordings, skipped, self.simulated, notes, self.splits)


def _planned_files(out: str | PathLike[str] | None) -> list[Path]:
    if out is None:
        return []
    path = Path(out)
    if path.suffix.lower() not in (".json", ".html"):
        raise InputError(f"cannot write {path}; --out must end in .json or .html")
    return [path] if path.suffix.lower() == ".html" else [path, path.with_suffix(".html")]


def _read(path: Path, reading: _Reading) -> dict[str, _Source]:
    speaker, include, frame_rate, channel, tier = reading
    if holds_shapes(path) or (str(path) == "phantom" and not path.exists()):
        from aai_jax.jobs.load import load_corpus

        return _given(load_corpus(path, speaker=speaker, include=include))
    try:
        listing, names = Listing.of(path, include, target=""), names_in(speaker)
        if asks_for_several(speaker):
            found = listing.files_of_each([] if names == [ALL] else names)
        else:
            found = {speaker: listing.files_of(speaker)}
    except InputError as error:
        raise InputError(_with_flags(str(error))) from error
    return {
        name: _decoded(dataclasses.replace(files, channel=channel, tier=tier), frame_rate)
        for name, files in found.items()
    }


def _decoded(files: CorpusFiles, frame_rate: float) -> _Source:
    if files.target == TRACKS:
        try:
            tracks, skipped = read_tracks(files, frame_rate=frame_rate)
        except InputError as error:
            raise InputError(_with_flags(str(error))) from error
        return _of_tracks(tracks, skipped, files.simulated)
    recordings, skipped = read_corpus(files, frame_rate)
    by_folder = files.split_by_folder()[1]
    splits = [by_folder.get(each.name) or paper_split(each.name) for each in recordings]
    try:
        _, skipped = keep_consistent(files.path, recordings, skipped, bool(frame_rate))
    except InputError as error:
        note = f"{_WOULD_STOP}: {_with_flags(str(error))}"
        stops = [(recordings[0].name, "training would stop at it")] if len(recordings) == 1 else []
        return _Source(recordings, [*skipped, *stops], files.simulated, [note], splits)
    return _Source(recordings, skipped, files.simulated, splits=splits)


def _given(data: Any) -> dict[str, _Source]:
    from aai_jax.data.tongue.shapes import ShapeCorpus, is_loss
    from aai_jax.jobs.inversion.corpora import as_corpus

    if isinstance(data, ShapeCorpus):
        losses = [("shapes", note) for note in data.notes if is_loss(note)]
        summary = (
            f"Training would use {len(data.shapes.mm)} tongue shapes. Shapes are checked only for "
            "whether they can be read and measured."
        )
        return {"": _Source([], losses, data.simulated, [summary])}
    corpus = as_corpus(data)

    def source(own: Corpus) -> _Source:
        if own.recordings[0].channels:
            return _of_tracks(own.recordings, own.skipped, own.simulated)
        splits = [split for split, members in own.splits.items() for _ in members]
        return _Source(own.recordings, own.skipped, own.simulated, splits=splits)

    return {name: source(own) for name, own in corpus.speakers.items()}


def _of_tracks(
    recordings: Sequence[Recording], skipped: Sequence[tuple[str, str]], simulated: bool
) -> _Source:
    """The audit looks at images, so it gets none of these recordings."""
    first, seconds = recordings[0], sum(each.seconds for each in recordings)
    summary = (
        f"Training would use {seconds:.0f} s of {len(first.channels)} channels at "
        f"{first.frame_rate:.6g} Hz. Tracks are checked only for whether they can be read and "
        "are as long as their sound."
    )
    return _Source([], skipped, simulated, [summary])


def _with_flags(advice: str) -> str:
    """The readers name a config's settings, which are options here."""
    advice = re.sub(r"(--(\w+)) or data\.\2\b", r"\1", advice)
    return re.sub(rf" data\.({'|'.join(_Reading._fields)})\b", r" --\1", advice)


def _with_files(findings: Sequence[Finding], skipped: Sequence[tuple[str, str]]) -> list[Finding]:
    """Adds the files that cannot be used to the findings on those that can."""
    by_name = {finding.name: finding for finding in findings}
    for name, reason in skipped:
        finding = by_name.get(name, Finding(name, 0.0))
        problem = Problem("file", 0.0, finding.seconds, _with_flags(reason))
        by_name[name] = dataclasses.replace(finding, problems=(*finding.problems, problem))
    return list(by_name.values())
