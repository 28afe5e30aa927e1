"""From MRI videos to tables of tongue shapes in millimetres."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aai_jax import phantom
from aai_jax.data.recording import Phone, crop_phones
from aai_jax.errors import InputError, try_each
from aai_jax.formats.alignments import read_phones
from aai_jax.formats.choices import tell
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.shapes import write_shapes
from aai_jax.formats.video import OVERLAY, Video
from aai_jax.formats.video_writing import write_video
from aai_jax.formats.walls import read_landmarks, read_wall
from aai_jax.jobs.shapes.inputs import (
    Options,
    check_options,
    open_video,
    partners_of,
    plan_tables,
    question_frame_rate,
    sound_of,
)
from aai_jax.progress import progress, say
from aai_jax.tongue.measures import Landmarks, measure
from aai_jax.tongue.tracing import Tongue, trace
from aai_jax.tongue.wall_checks import check_fit, fit

_CLEARLY_BETTER = 0.05  # A difference of `fit`.


class _Anatomy(NamedTuple):
    wall: np.ndarray
    mm_per_pixel: float
    landmarks: Landmarks


def trace_files(videos: list[Path], wall_file: str, out: Path | None, options: Options) -> None:
    """Writes a table for each video. `wall_file` is a CSV of x,y pixels, or the word phantom."""
    check_options(videos, options)
    given = _open_wall(wall_file, options.mm_per_pixel)
    tables, partners = plan_tables(videos, out), {path: partners_of(path) for path in videos}
    beside = [file for each in partners.values() for file in (each.audio, each.labels)]
    inputs = filter(None, [*videos, Path(wall_file), options.labels, *beside])
    check_outputs(filter(None, [*tables.values(), options.overlay]), inputs, options.overwrite)

    def tabulate(path: Path) -> None:
        (video, is_predicted), near = open_video(path, options.frame_rate), partners[path]
        if not video.frame_rate:
            raise InputError(f"{path} does not say its frame rate; give it as --frame_rate")
        if not options.frame_rate:
            question_frame_rate(path, video, near)
        phones = _read_labels(options.labels or near.labels, video, options.tier)
        anatomy = _on_video(given, path, video, options.wall_pixels)
        tongue = _trace(path, video, anatomy, is_predicted)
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
            sound = sound_of(near.audio or path, video, options.channel)
            _write_overlay(options.overlay, video, sound, anatomy, tongue, caption)

    try_each(tabulate, progress(tables, "tracing", unit="video"))


def _open_wall(wall: str, mm_per_pixel: float | None) -> _Anatomy:
    if wall == "phantom":
        return _Anatomy(phantom.wall(), mm_per_pixel or phantom.MM_PER_PIXEL, phantom.landmarks())
    return _Anatomy(read_wall(wall), mm_per_pixel or 0.0, read_landmarks(wall))


def _on_video(anatomy: _Anatomy, path: Path, video: Video, wall_pixels: str) -> _Anatomy:
    """With the video's own pixel size unless one was given, and in its square pixels."""
    if not (size := anatomy.mm_per_pixel or video.mm_per_pixel):
        raise InputError("give --mm_per_pixel: 2.9 for USC-TIMIT, 2.4 for the 75-speaker corpus")
    if not anatomy.mm_per_pixel:
        tell(str(path), f"its header gives {size:g} mm per pixel")
    if video.aspect == 1:
        return anatomy._replace(mm_per_pixel=size)

    def squared(points: np.ndarray) -> np.ndarray:
        return (points + 0.5) * (video.aspect, 1) - 0.5

    # Some programs show the stored pixels, so the wall may have been traced on those.
    if not wall_pixels:
        square, stored = (
            fit(it, video.frames, size) for it in (anatomy.wall, squared(anatomy.wall))
        )
        if abs(square - stored) < _CLEARLY_BETTER:
            raise InputError(
                f"{path} has pixels that are not square; say in which the wall was traced, with "
                "--wall_pixels=stored or, if as a player shows the video, --wall_pixels=square"
            )
        wall_pixels = "square" if square > stored else "stored"
        tell(str(path), f"the wall fits its {wall_pixels} pixels best (see --wall_pixels)")
    if wall_pixels == "square":
        return anatomy._replace(mm_per_pixel=size)
    landmarks = {name: squared(point) for name, point in anatomy.landmarks.given().items()}
    return _Anatomy(squared(anatomy.wall), size, Landmarks(**landmarks))


def _read_labels(path: Path | None, video: Video, tier: str) -> tuple[Phone, ...]:
    if path is None:
        return ()
    seconds = video.start + len(video.frames) / video.frame_rate
    phones = read_phones(str(path), path.read_bytes(), tier, seconds)
    return crop_phones(phones, video.start, math.inf)


def _trace(path: Path, video: Video, anatomy: _Anatomy, is_predicted: bool) -> Tongue:
    try:
        distances, points = trace(video.frames, anatomy.wall, anatomy.mm_per_pixel)
        if not is_predicted:
            check_fit(anatomy.wall, video.frames, anatomy.mm_per_pixel)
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
