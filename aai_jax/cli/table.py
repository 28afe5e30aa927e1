"""`table`: a sweep's table and paired differences, for finished runs."""

import argparse
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs.table import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", type=Path, nargs="+", help="run folders; the others are compared with the first"
    )
    parser.add_argument(
        "--out",
        type=Path,
        help="a .tex for the tables as LaTeX, a .csv for every score, or a folder for both",
    )
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    print(table(*args.runs, out=args.out, overwrite=args.overwrite))
    if not args.out:
        print("\nFor LaTeX, add --out=table.tex.")
