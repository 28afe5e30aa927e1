"""`check`: audit a corpus, print a table, and write a page with a picture of each fault."""

import argparse
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from aai_jax.errors import InputError
from aai_jax.formats.corpus import find_corpus, keep_consistent, read_corpus
from aai_jax.formats.files import refuse_overwriting, write_json
from aai_jax.formats.pairing import Skipped
from aai_jax.inversion.audit import Finding, Problem, audit
from aai_jax.reports.audit import summarise, write_audit_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a folder or zip of recordings, or one video")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("check.html"),
        help="the page (default: check.html); or a .json, which gets the page beside it",
    )
    parser.add_argument("--speaker", default="", help="which one, where there are several")
    parser.add_argument("--include", default="", help="a glob that chooses recordings")
    parser.add_argument(
        "--frame_rate", type=float, default=0.0, help="the true rate, where the headers are wrong"
    )


def main(args: argparse.Namespace) -> None:
    if args.out.suffix.lower() not in (".json", ".html"):
        raise InputError(f"cannot write {args.out}; --out must end in .json or .html")
    for path in (args.out, args.out.with_suffix(".html")):
        refuse_overwriting(path, [])
    if args.frame_rate and not 1 <= args.frame_rate < 1000:
        raise InputError(f"--frame_rate must be in frames a second, not {args.frame_rate}")
    try:
        corpus = find_corpus(args.path, args.speaker, args.include)
    except InputError as error:
        raise InputError(_with_flags(str(error))) from error
    recordings, skipped = read_corpus(corpus, args.frame_rate)
    notes = []
    try:
        _, skipped = keep_consistent(args.path, recordings, skipped, bool(args.frame_rate))
    except InputError as error:
        notes.append(f"Training would stop: {_with_flags(str(error))}")
        if len(recordings) == 1:
            skipped.append(Skipped(recordings[0].name, "training would stop at it: see below"))
    findings = _with_files(audit(recordings), skipped)

    print("\n".join([*_table(findings), "", summarise(findings), *notes]))
    if args.out.suffix.lower() == ".json":
        content = {"recordings": [finding.to_json() for finding in findings], "notes": notes}
        write_json(args.out, content | {"simulated": corpus.simulated})
    page = args.out.with_suffix(".html")
    title = args.path.resolve().name + " (simulated)" * corpus.simulated
    write_audit_page(page, title, recordings, findings, notes)
    print(f"Pictures: {page}")


def _with_flags(advice: str) -> str:
    """The readers name a config's settings, which are flags here."""
    return re.sub(r" data\.(speaker|include|frame_rate)\b", r" --\1", advice)


def _with_files(findings: Sequence[Finding], skipped: Sequence[Skipped]) -> list[Finding]:
    """Adds the files that cannot be used to the findings on those that can."""
    by_name = {finding.name: finding for finding in findings}
    for name, reason in skipped:
        finding = by_name.get(name, Finding(name, 0.0))
        problem = Problem("file", 0.0, finding.seconds, _with_flags(reason))
        by_name[name] = dataclasses.replace(finding, problems=(*finding.problems, problem))
    return list(by_name.values())


def _table(findings: Sequence[Finding]) -> list[str]:
    rows = [("recording", "seconds", "offset", "problems")]
    for finding in findings:
        offset = "unclear" if finding.offset_s is None else f"{finding.offset_s:+.2f} s"
        first, *others = [problem.message for problem in finding.problems] or ["-"]
        figures = (f"{finding.seconds:.1f}", offset) if finding.seconds else ("-", "-")
        rows += [(finding.name, *figures, first), *(("", "", "", other) for other in others)]
    width = max(len(row[0]) for row in rows)
    lines = (f"{name:{width}}  {time:>7}  {offset:>7}  {text}" for name, time, offset, text in rows)
    # A file's name must not be able to steer the terminal.
    return ["".join(each if each.isprintable() else "?" for each in line) for line in lines]
