"""`shapes`: MRI videos to tongue shapes in millimetres, or to a page for tracing the wall."""

import argparse
import contextlib
import logging
import math
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from aai_jax import phantom
from aai_jax.errors import InputError, try_each
from aai_jax.formats.alignments import read_phones
from aai_jax.formats.audio import read_audio
from aai_jax.formats.corpus import find_corpus, length_mismatch
from aai_jax.formats.files import refuse_overwriting
from aai_jax.formats.listing import VIDEO_SUFFIXES
from aai_jax.formats.shapes import write_shapes
from aai_jax.formats.video import WRITABLE_SUFFIXES, Video, read_video, write_video
from aai_jax.formats.walls import read_wall
from aai_jax.recording import SAMPLE_RATE, Phone, Recording, crop_phones
from aai_jax.tongue.tracing import Tracing, trace

log = logging.getLogger(__name__)


class _Partners(NamedTuple):
    """What lies beside a video."""

    audio: Path | None = None
    labels: Path | None = None
    simulated: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "videos", nargs="+", type=Path, help="one speaker's videos, or .npy files from predict"
    )
    parser.add_argument(
        "--wall",
        help="a CSV of x,y pixels along the outer wall, or the word phantom; "
        "without it, a page is written on which to click one",
    )
    parser.add_argument(
        "--mm_per_pixel", type=float, help="2.9 for USC-TIMIT, 2.4 for the 75-speaker corpus"
    )
    parser.add_argument("--out", type=Path, help="a .csv, or a folder for a table per video")
    parser.add_argument(
        "--overlay", type=Path, help="also draw the result on the video: a .mp4, .avi or .gif"
    )
    parser.add_argument(
        "--labels", type=Path, help="a .trans or TextGrid (default: the one with the video's name)"
    )
    parser.add_argument(
        "--frame_rate", type=float, help="for a .npy, or for a video whose header is wrong"
    )


def main(args: argparse.Namespace) -> None:
    _check_options(args)
    if args.wall is None:
        return _offer_wall_page(args)
    wall, mm_per_pixel = _wall_and_scale(args.wall, args.mm_per_pixel)
    tables = _plan(args.videos, args.out)
    inputs = [*args.videos, Path(args.wall), *filter(None, [args.labels])]
    for path in filter(None, [*tables.values(), args.overlay]):
        refuse_overwriting(path, inputs)

    def measure(path: Path) -> None:
        table = tables[path]
        video, partners = _read_frames(path, args.frame_rate), _partners(path)
        if not video.frame_rate:
            raise InputError(f"{path} does not say its frame rate; give it as --frame_rate")
        if partners.audio and not args.frame_rate:
            _question_frame_rate(path, video, _sound(partners.audio, video))
        phones = _read_labels(args.labels or partners.labels, video)
        tracing = _trace(path, video, wall, mm_per_pixel)
        write_shapes(table, *tracing, video.frame_rate, phones)
        black = np.isnan(tracing.distances[:, 0]).sum()
        tqdm.write(f"{table}: {len(video.frames)} frames" + f", {black} black" * bool(black))
        if args.overlay:
            caption = "simulated" if partners.simulated or args.wall == "phantom" else ""
            sound = _sound(partners.audio or path, video)
            _write_overlay(args.overlay, video, sound, wall, tracing, caption)

    return try_each(measure, tqdm(tables, unit="video", delay=2, disable=None))


def _check_options(args: argparse.Namespace) -> None:
    for name in ("mm_per_pixel", "frame_rate"):
        if (value := getattr(args, name)) is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} must be a positive number, not {value}")
    for name in ("overlay", "labels"):
        if getattr(args, name) and len(args.videos) > 1:
            raise InputError(f"--{name} is for one video at a time, not {len(args.videos)}")
    if args.overlay and args.overlay.suffix.lower() not in WRITABLE_SUFFIXES:
        raise InputError(f"--overlay must end in one of {', '.join(WRITABLE_SUFFIXES)}")
    for path in args.videos:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if path.is_dir():
            raise InputError(f"{path} is a folder; name one speaker's videos, as in avi/*.avi")


def _wall_and_scale(wall: str, mm_per_pixel: float | None) -> tuple[np.ndarray, float]:
    if wall == "phantom":
        return phantom.wall(), mm_per_pixel or phantom.MM_PER_PIXEL
    if mm_per_pixel is None:
        raise InputError("give --mm_per_pixel: 2.9 for USC-TIMIT, 2.4 for the 75-speaker corpus")
    return read_wall(wall), mm_per_pixel


def _plan(videos: list[Path], out: Path | None) -> dict[Path, Path]:
    """The table to write for each video."""
    if out is not None and (out.is_dir() or not out.suffix):
        tables = {video: out / f"{video.stem}.csv" for video in videos}
        if len(set(tables.values())) < len(tables):
            raise InputError("two videos have one name; give each its own --out")
        return tables
    if out is None or out.suffix.lower() != ".csv" or len(videos) > 1:
        raise InputError("give --out: a .csv for one video, or a folder for several")
    return {videos[0]: out}


def _read_frames(path: Path, frame_rate: float | None) -> Video:
    """A video or an array. The rate of an array is 0 unless it is given."""
    if path.suffix.lower() != ".npy":
        video = read_video(path)
        return video._replace(frame_rate=frame_rate or video.frame_rate)
    try:
        frames = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"{path} is not a whole NumPy array of numbers") from error
    if frames.ndim != 3 or not frames.size or frames.dtype.kind not in "uif":
        raise InputError(f"{path} holds {frames.dtype} {frames.shape}, not [time, height, width]")
    return Video(frames, frame_rate or 0.0, 0.0)


def _partners(video: Path) -> _Partners:
    if video.suffix.lower() not in VIDEO_SUFFIXES:
        return _Partners()
    corpus = find_corpus(video)
    take = corpus.takes[0]
    audio, labels = (file.location if file else None for file in (take.audio, take.labels))
    return _Partners(audio, labels, corpus.simulated)


def _sound(path: Path, video: Video) -> np.ndarray | None:
    """Tracing needs no sound, so a file without any is no fault."""
    with contextlib.suppress(InputError):
        return read_audio(path)[round(video.start * SAMPLE_RATE) :]
    return None


def _question_frame_rate(path: Path, video: Video, sound: np.ndarray | None) -> None:
    """A wrong header would put every time and vowel label on the wrong frame."""
    if sound is None or not len(sound):
        return
    if why := length_mismatch(Recording(path.name, sound, video.frames, video.frame_rate)):
        raise InputError(f"{path}: {why}; give the true rate as --frame_rate")


def _read_labels(path: Path | None, video: Video) -> tuple[Phone, ...]:
    if path is None:
        return ()
    return crop_phones(read_phones(str(path), path.read_bytes()), video.start, math.inf)


def _trace(path: Path, video: Video, wall: np.ndarray, mm_per_pixel: float) -> Tracing:
    try:
        return trace(video.frames, wall, mm_per_pixel)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _write_overlay(
    path: Path,
    video: Video,
    sound: np.ndarray | None,
    wall: np.ndarray,
    tracing: Tracing,
    caption: str,
) -> None:
    from aai_jax.reports.overlay import draw_overlay

    images = draw_overlay(video.frames, wall, tracing.points, caption)
    progress = tqdm(images, "drawing", len(video.frames), leave=False, delay=1, disable=None)
    write_video(path, progress, video.frame_rate, sound, caption)
    tqdm.write(f"{path}: the overlay")


def _offer_wall_page(args: argparse.Namespace) -> None:
    from aai_jax.reports.wall_page import write_wall_page

    first = args.videos[0]
    table = args.out or Path(f"{first.stem}.csv" if len(args.videos) == 1 else "shapes")
    if table.suffix.lower() == ".html":
        page, table = table, table.with_suffix(".csv" if len(args.videos) == 1 else "")
    else:
        page = table.parent / f"{table.stem or first.stem}_wall.html"
    refuse_overwriting(page, args.videos)
    options = {
        "wall": "wall.csv",
        "mm_per_pixel": args.mm_per_pixel or "MM",
        "out": table.with_name("shapes.csv") if table.name == "wall.csv" else table,
        **{name: getattr(args, name) for name in ("overlay", "labels", "frame_rate")},
    }
    program = ["python", sys.argv[0]] if sys.argv[0].endswith("run.py") else ["aai-jax"]
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    command = shlex.join([*program, "shapes", *map(str, args.videos), *flags])
    name = first.name + " (simulated)" * _partners(first).simulated
    write_wall_page(page, _read_frames(first, None).frames, name, command)
    log.info("No --wall yet. Open %s, click the wall, save it, and run:\n  %s", page, command)
