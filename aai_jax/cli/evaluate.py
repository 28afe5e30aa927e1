"""`evaluate`: score a run again, or on other data."""

import argparse
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs.evaluate import evaluate, own_folder
from aai_jax.training.runs import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="the run folder, or an export")
    parser.add_argument("path", type=Path, nargs="?", help="other data, all of which is scored")
    parser.add_argument(
        "--out",
        type=Path,
        help="a folder for the results (default: the run's own, or evaluations/ within it)",
    )
    arguments.add_channel(parser)
    arguments.add_tier(parser)
    parser.set_defaults(channel=None, tier=None)  # As in the run.
    arguments.add_overwrite(parser)
    arguments.add_skip_report(parser)
    arguments.add_model_code(parser)


def main(args: argparse.Namespace) -> None:
    out = args.out or own_folder(RunFolder.open(args.workdir), args.path)
    evaluate(
        args.workdir,
        args.path,
        out=out,
        report=not args.skip_report,
        overwrite=args.overwrite,
        channel=args.channel,
        tier=args.tier,
    )
