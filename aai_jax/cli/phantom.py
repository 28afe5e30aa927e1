"""`phantom`: write simulated speakers in USC-TIMIT's layout."""

import argparse
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs.phantom import write_phantom


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="a folder, or a new .zip")
    parser.add_argument("--recordings", type=int, default=92, help="how many (default: 92)")
    parser.add_argument("--seconds", type=float, default=26, help="of each (default: 26)")
    parser.add_argument(
        "--speaker",
        default="m1",
        help="the name in the files (default: m1); all, or a list, writes different speakers",
    )
    parser.add_argument(
        "--anatomy",
        default="",
        help="one speaker's head and voice: phantom (default), woman, child, bass, phantom4, ...",
    )
    parser.add_argument("--seed", type=int, default=0, help="another seed says other sentences")
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    size = args.recordings, args.seconds
    write_phantom(args.out, args.speaker, *size, args.seed, args.overwrite, args.anatomy)
