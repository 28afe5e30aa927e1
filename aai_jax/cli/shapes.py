"""`shapes`: MRI videos to tongue shapes in millimetres, or to a page for tracing the wall."""

import argparse
import sys
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs import shapes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "videos", nargs="+", type=Path, help="one speaker's videos, DICOM series or .npy files"
    )
    parser.add_argument(
        "--wall",
        help="a CSV of x,y pixels along the outer wall, with optional lips and velum points, "
        "or the word phantom; without it, a page is written on which to click one",
    )
    parser.add_argument(
        "--mm_per_pixel", type=float, help="2.9 for USC-TIMIT, 2.4 for the 75-speaker corpus"
    )
    parser.add_argument("--out", type=Path, help="a .csv, or a folder for a table per video")
    parser.add_argument(
        "--overlay", type=Path, help="also draw the result on the video: a .mp4, .avi or .gif"
    )
    parser.add_argument(
        "--labels",
        type=Path,
        help="a .trans, TextGrid, .phn or .lab (default: the one with the video's name)",
    )
    parser.add_argument(
        "--frame_rate", type=float, help="for frames whose file gives none, or a wrong one"
    )
    parser.add_argument(
        "--wall_pixels",
        choices=["stored", "square"],
        default="",
        help="in which the wall was traced, if the video's pixels are not square",
    )
    arguments.add_tier(parser)
    arguments.add_channel(parser)
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    options = shapes.Options(
        args.mm_per_pixel,
        args.overlay,
        args.labels,
        args.frame_rate,
        args.overwrite,
        args.channel,
        args.tier,
        args.wall_pixels,
    )
    if args.wall is not None:
        return shapes.trace_files(args.videos, args.wall, args.out, options)
    page, step = shapes.write_wall_page(args.videos, args.out, options)
    lines = [f"No --wall yet. Open {page}, click the wall, and save it as {step.wall_file}."]
    if None in step.numbers.values():
        lines.append("The page then gives the command that traces the tongue.")
    else:
        flags = "".join(f" --{name}={value}" for name, value in step.numbers.items())
        lines += [f"{step.note} Then run:".strip(), *(f"  {it}{flags}" for it in step.commands)]
    return print("\n".join(lines), file=sys.stderr)
