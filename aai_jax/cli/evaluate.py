"""`evaluate`: score a run again, or on other data."""

import argparse
from pathlib import Path

from aai_jax.cli.configs import add_model_code_argument
from aai_jax.cli.train import job_for
from aai_jax.runs import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="the run folder")
    parser.add_argument(
        "path",
        type=Path,
        nargs="?",
        help="other data, all of which is scored, into the run's evaluations/ folder",
    )
    add_model_code_argument(parser)


def main(args: argparse.Namespace) -> None:
    job_for(RunFolder.open(args.workdir).config).evaluate(args.workdir, args.path)
