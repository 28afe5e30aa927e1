"""`features`: sound files to the first paper's features, for other tools to read."""

import argparse
from pathlib import Path

from aai_jax import features
from aai_jax.cli import arguments
from aai_jax.jobs.features import KINDS, write_features


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, help="sound files, or videos with sound")
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        help="a .npy, .mgclsp or .lf0 file; or a folder, for each input's .mgclsp and .lf0",
    )
    parser.add_argument(
        "--kind",
        choices=KINDS,
        help="what a .npy holds (default: mgc_lsp); with a folder, write such .npy files instead",
    )
    parser.add_argument(
        "--frame_rate",
        type=float,
        default=features.PAPER_FRAME_RATE,
        help="frames a second (default: the paper's 20000/863)",
    )
    arguments.add_channel(parser)
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    write_features(args.audio, args.out, args.kind, args.frame_rate, args.channel, args.overwrite)
