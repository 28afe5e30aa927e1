"""From MRI videos to tongue shapes in millimetres, or to a page for tracing the wall."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aai_jax import phantom
from aai_jax.data.recording import Phone, Recording, crop_phones
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError, try_each
from aai_jax.formats.alignments import read_phones
from aai_jax.formats.audio import read_audio
from aai_jax.formats.corpus import is_simulated, length_mismatch
from aai_jax.formats.files import read_npy
from aai_jax.formats.listing import VIDEO_SUFFIXES, list_files
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.pairing import pair_files
from aai_jax.formats.shapes import write_shapes
from aai_jax.formats.video import OVERLAY, PREDICTED, Video, read_comment, read_video
from aai_jax.formats.video_writing import WRITABLE_SUFFIXES, write_video
from aai_jax.formats.walls import read_landmarks, read_wall
from aai_jax.progress import progress, say
from aai_jax.tongue.measures import Landmarks, measure
from aai_jax.tongue.tracing import Tongue, trace


class _Partners(NamedTuple):
    """What lies beside a video."""

    audio: Path | None = None
    labels: Path | None = None
    simulated: bool = False


class _Anatomy(NamedTuple):
    wall: np.ndarray
    mm_per_pixel: float
    landmarks: Landmarks


class Options(NamedTuple):
    mm_per_pixel: float | None = None
    overlay: Path | None = None
    labels: Path | None = None  # By default, the file with the video's name.
    frame_rate: float | None = None
    overwrite: bool = False


def trace_files(videos: list[Path], wall_file: str, out: Path | None, options: Options) -> None:
    """Writes a table for each video. `wall_file` is a CSV of x,y pixels, or the word phantom."""
    _check(videos, options)
    anatomy = _open_wall(wall_file, options.mm_per_pixel)
    tables, partners = _plan(videos, out), {path: _partners(path) for path in videos}
    beside = [file for each in partners.values() for file in (each.audio, each.labels)]
    inputs = filter(None, [*videos, Path(wall_file), options.labels, *beside])
    check_outputs(filter(None, [*tables.values(), options.overlay]), inputs, options.overwrite)

    def tabulate(path: Path) -> None:
        (video, is_predicted), near = _read_frames(path, options.frame_rate), partners[path]
        if not video.frame_rate:
            raise InputError(f"{path} does not say its frame rate; give it as --frame_rate")
        if near.audio and not options.frame_rate:
            _question_frame_rate(path, video, _sound(near.audio, video))
        phones = _read_labels(options.labels or near.labels, video)
        tongue = _trace(path, video, anatomy)
        write_shapes(tables[path], tongue, video.frame_rate, phones, predicted=is_predicted)
        line = f"{tables[path]}: {len(video.frames)} {'predicted ' if is_predicted else ''}frames"
        black = np.isnan(tongue.distances[:, 0]).sum()
        say(f"{line}, {black} black" if black else line)
        if options.overlay:
            marks = {
                "predicted": is_predicted,
                "simulated": near.simulated or wall_file == "phantom",
            }
            caption = ", ".join(mark for mark, holds in marks.items() if holds)
            sound = _sound(near.audio or path, video)
            _write_overlay(options.overlay, video, sound, anatomy, tongue, caption)

    try_each(tabulate, progress(tables, "tracing", unit="video"))


def plan_wall_page(
    videos: list[Path], out: Path | None, options: Options
) -> tuple[Path, list[str]]:
    """Where the page for clicking a wall goes, and the flags that will then trace the videos."""
    _check(videos, options)
    first = videos[0]
    table = out or Path(f"{first.stem}.csv" if len(videos) == 1 else "shapes")
    if table.suffix.lower() == ".html":
        page, table = table, table.with_suffix(".csv" if len(videos) == 1 else "")
    else:
        page = table.parent / f"{table.stem or first.stem}_wall.html"
    check_outputs([page], videos, options.overwrite)
    flags = {
        "wall": "wall.csv",
        "mm_per_pixel": options.mm_per_pixel or "MM",
        "out": table.with_name("shapes.csv") if table.name == "wall.csv" else table,
        "overlay": options.overlay,
        "labels": options.labels,
        "frame_rate": options.frame_rate,
    }
    return page, [f"--{name}={value}" for name, value in flags.items() if value]


def write_wall_page(page: Path, video: Path, command: str) -> None:
    from aai_jax.reports import wall_page

    name = f"{video.name} (simulated)" if _partners(video).simulated else video.name
    wall_page.write_wall_page(page, _read_frames(video, None)[0].frames, name, command)


def _check(videos: list[Path], options: Options) -> None:
    for name in ("mm_per_pixel", "frame_rate"):
        if (value := getattr(options, name)) is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} must be a positive number, not {value}")
    for name in ("overlay", "labels"):
        if getattr(options, name) and len(videos) > 1:
            raise InputError(f"--{name} is for one video at a time, not {len(videos)}")
    if options.overlay and options.overlay.suffix.lower() not in WRITABLE_SUFFIXES:
        raise InputError(f"--overlay must end in one of {', '.join(WRITABLE_SUFFIXES)}")
    for path in videos:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if path.is_dir():
            raise InputError(f"{path} is a folder; name one speaker's videos, as in avi/*.avi")


def _open_wall(wall: str, mm_per_pixel: float | None) -> _Anatomy:
    if wall == "phantom":
        return _Anatomy(phantom.wall(), mm_per_pixel or phantom.MM_PER_PIXEL, phantom.landmarks())
    if mm_per_pixel is None:
        raise InputError("give --mm_per_pixel: 2.9 for USC-TIMIT, 2.4 for the 75-speaker corpus")
    return _Anatomy(read_wall(wall), mm_per_pixel, read_landmarks(wall))


def _plan(videos: list[Path], out: Path | None) -> dict[Path, Path]:
    """The table to write for each video."""
    if out is not None and (out.is_dir() or not out.suffix):
        return {video: out / f"{video.stem}.csv" for video in videos}
    if out is None or out.suffix.lower() != ".csv" or len(videos) > 1:
        raise InputError("give --out: a .csv for one video, or a folder for several")
    return {videos[0]: out}


def _read_frames(path: Path, frame_rate: float | None) -> tuple[Video, bool]:
    """A video or an array, and whether it was predicted. An array's rate is 0 unless given."""
    if path.suffix.lower() == ".npy":
        frames, comment = read_npy(path)
        if frames.ndim != 3 or not frames.size or frames.dtype.kind not in "uif":
            raise InputError(
                f"{path} holds {frames.dtype} {frames.shape}, not [time, height, width]"
            )
        video = Video(frames, 0.0, 0.0)
    else:
        video, comment = read_video(path), read_comment(path)
    return video._replace(frame_rate=frame_rate or video.frame_rate), comment.startswith(PREDICTED)


def _partners(video: Path) -> _Partners:
    if video.suffix.lower() not in VIDEO_SUFFIXES:
        return _Partners()
    files = list_files(video)
    takes, _ = pair_files(files)
    if not takes:  # A run's own video is not listed.
        return _Partners()
    take = takes[0]
    audio, labels = (file.location if file else None for file in (take.audio, take.labels))
    return _Partners(audio, labels, is_simulated(take, files))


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


def _trace(path: Path, video: Video, anatomy: _Anatomy) -> Tongue:
    try:
        distances, points = trace(video.frames, anatomy.wall, anatomy.mm_per_pixel)
        measures = measure(video.frames, distances, *anatomy)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return Tongue(distances, points, None, measures)


def _write_overlay(
    path: Path,
    video: Video,
    sound: np.ndarray | None,
    anatomy: _Anatomy,
    tongue: Tongue,
    caption: str,
) -> None:
    from aai_jax.reports.overlay import draw_overlay, gaps_to_draw

    gaps = gaps_to_draw(tongue.measures, *anatomy)
    images = draw_overlay(video.frames, anatomy.wall, tongue.points, caption, gaps=gaps)
    counted = progress(images, "drawing", total=len(video.frames))
    write_video(path, counted, video.frame_rate, sound, f"{OVERLAY} {caption}".strip())
    say(f"{path}: the overlay")
