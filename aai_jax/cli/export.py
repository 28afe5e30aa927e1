"""`export`: a run's best weights and settings, with no recording, report, name or path."""

import argparse
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs.export import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="the run folder")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--speaker", default="", help="keep only these speakers, such as f1,m1")
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    export(args.workdir, args.out, speaker=args.speaker, overwrite=args.overwrite)
