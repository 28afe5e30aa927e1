"""`compare`: every metric between two videos or images, per frame and overall."""

import argparse
from pathlib import Path

from aai_jax.cli import arguments
from aai_jax.jobs.compare import compare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "a", type=Path, help="the reference: a video, an image, or a .npy of frames in 0..1"
    )
    parser.add_argument("b", type=Path, help="what to score; an image meets every frame of a video")
    parser.add_argument("--out", type=Path, help="a .json or .csv for the scores of every frame")
    parser.add_argument(
        "--trim", action="store_true", help="cut the longer video to the length of the shorter"
    )
    arguments.add_overwrite(parser)


def main(args: argparse.Namespace) -> None:
    result = compare(args.a, args.b, trim=args.trim, out=args.out, overwrite=args.overwrite)
    height, width = result.image_shape
    print(f"{result.frames} x {width}x{height}, as grey in 0..1; CW-SSIM at {result.levels} levels")
    titles = ["overall", "lowest", "highest"] if result.frames > 1 else ["overall"]
    print(f"{'':15}" + "".join(f"{title:>10}" for title in titles))
    for name, values in result.per_frame.items():
        figures = [result.overall[name], values.min(), values.max()][: len(titles)]
        print(f"{name:15}" + "".join(f" {figure:9.4g}" for figure in figures))
