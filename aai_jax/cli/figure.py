"""`figure`: real and predicted frames at chosen times or phones."""

import argparse
from collections.abc import Callable
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs.figure import SUFFIXES, figure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workdir", type=Path, required=True, help="a run that predicts MRI")
    parser.add_argument("path", type=Path, nargs="?", help="other recordings (default: the run's)")
    parser.add_argument("--out", type=Path, required=True, help=f"a {', '.join(SUFFIXES)}")
    parser.add_argument(
        "--times", type=_list_of(float, "seconds"), default=(), help="in seconds, such as 27.3,28.1"
    )
    parser.add_argument(
        "--phones",
        type=_list_of(str, "labels"),
        default=(),
        help="instead of times: labels such as IY,AA, or with their word, such as shape/EY",
    )
    parser.add_argument("--recording", default="", help="its name, if there are several")
    parser.add_argument("--speaker", default="", help="whose frames, if the run has several")
    parser.add_argument(
        "--crop",
        type=_list_of(int, "whole numbers"),
        default=(),
        help="left,top,right,bottom in pixels (default: around the vocal tract)",
    )
    parser.add_argument(
        "--mm_per_pixel", type=float, default=0.0, help="for the scale bar (default: the run's)"
    )
    arguments.add_model_code(parser)
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    figure(
        args.workdir,
        args.out,
        args.path,
        times=args.times,
        phones=args.phones,
        recording=args.recording,
        speaker=args.speaker,
        crop=args.crop,
        mm_per_pixel=args.mm_per_pixel,
        overwrite=args.overwrite,
    )


def _list_of[Item](kind: Callable[[str], Item], what: str) -> Callable[[str], list[Item]]:
    def parse(text: str) -> list[Item]:
        try:
            return [kind(part.strip()) for part in text.split(",") if part.strip()]
        except ValueError:
            raise argparse.ArgumentTypeError(f"give {what} with commas between them") from None

    return parse
