"""`check`: audit a corpus, print a table, and write a page with a picture of each fault."""

import argparse
import textwrap
from collections.abc import Sequence
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.inversion.audit import Finding
from aai_jax.jobs.check import check
from aai_jax.reports.audit import is_audit_page
from aai_jax.reports.audit_advice import summarise

_DEFAULT_PAGE = Path("check.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, help="a folder or zip of recordings, or one video or sensor file"
    )
    parser.add_argument(
        "--out",
        type=Path,
        help="the page (default: check.html); or a .json, which gets the page beside it",
    )
    parser.add_argument("--speaker", default="", help="which one; or all, or a list, to check each")
    parser.add_argument("--include", default="", help="a glob that chooses recordings")
    parser.add_argument(
        "--frame_rate", type=float, default=0.0, help="the true rate, where the headers are wrong"
    )
    arguments.add_channel(parser)
    arguments.add_tier(parser)
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    out = args.out or _DEFAULT_PAGE
    # The default page is the command's own, so a second check may replace it.
    overwrite = args.overwrite or (not args.out and is_audit_page(out))
    choice = {
        key: getattr(args, key) for key in ("speaker", "include", "frame_rate", "channel", "tier")
    }
    findings = check(args.path, **choice, out=out, overwrite=overwrite)
    print("\n".join([*_table(findings), "", summarise(findings), *findings.notes]))
    advice, invitation, command = findings.next_step
    for each in advice:
        text = _printable(f"{each.title}. {each.meaning} {each.remedy}")
        print(f"\n{textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)}")
    print(f"\n{invitation}\n  {_printable(command)}\n")
    print(f"Pictures: {out.with_suffix('.html')}")


def _table(findings: Sequence[Finding]) -> list[str]:
    rows = [("recording", "seconds", "offset", "problems")]
    for finding in findings:
        offset = "unclear" if finding.offset_s is None else f"{finding.offset_s:+.2f} s"
        first, *others = [problem.message for problem in finding.problems] or ["-"]
        figures = (f"{finding.seconds:.1f}", offset) if finding.seconds else ("-", "-")
        rows += [(finding.name, *figures, first), *(("", "", "", other) for other in others)]
    width = max(len(row[0]) for row in rows)
    lines = (f"{name:{width}}  {time:>7}  {offset:>7}  {text}" for name, time, offset, text in rows)
    return list(map(_printable, lines))


def _printable(line: str) -> str:
    """A file's name must not be able to steer the terminal."""
    return "".join(each if each.isprintable() else "?" for each in line)
