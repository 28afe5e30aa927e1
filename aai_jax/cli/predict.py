"""`predict`: speech to MRI video, an array, a table of measures or tracks, or a viewer page."""

import argparse
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs.predict import SUFFIXES, ShapeOptions, predict_files
from aai_jax.jobs.prediction import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", type=Path, nargs="+", help="sound files, or videos with sound")
    parser.add_argument("--workdir", type=Path, required=True, help="an inversion run")
    parser.add_argument(
        "--out", type=Path, required=True, help=f"a {', '.join(SUFFIXES)}, or a folder"
    )
    parser.add_argument(
        "--format",
        choices=[suffix[1:] for suffix in SUFFIXES],
        help="of the files written to a folder (default: mp4, or csv for tracks)",
    )
    parser.add_argument("--speaker", default="", help="whose vocal tract, if the run has several")
    arguments.add_channel(parser)
    parser.add_argument(
        "--labels",
        type=Path,
        help="words and phones for the page and the table (default: the file named like the sound)",
    )
    arguments.add_tier(parser)
    parser.add_argument(
        "--true_size", action="store_true", help="do not enlarge the frames of an mp4 or a gif"
    )
    shapes = parser.add_argument_group("tongue shapes, also written as a .csv (default: the run's)")
    shapes.add_argument("--wall", default="", help="a CSV of x,y pixels along the outer wall")
    shapes.add_argument("--mm_per_pixel", type=float, default=0.0)
    shapes.add_argument("--tongue_run", type=Path, help="adds the path over this run's vowel map")
    arguments.add_model_code(parser)
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    shapes = ShapeOptions(args.wall, args.mm_per_pixel, args.tongue_run)
    options = Options(args.channel, args.labels, args.tier, args.true_size)
    predict_files(
        args.workdir,
        args.audio,
        args.out,
        args.format,
        args.speaker,
        shapes,
        options,
        args.overwrite,
    )
