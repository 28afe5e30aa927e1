"""From MRI videos to tongue shapes in millimetres, or to a page for tracing the wall."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable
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
from aai_jax.reports import wall_page
from aai_jax.tongue.measures import Landmarks, measure
from aai_jax.tongue.tracing import Tongue, trace

_KNOWN_PIXELS: dict[tuple[int, ...], tuple[str, float]] = {
    (68, 68): ("USC-TIMIT", 2.9),
    (84, 84): ("the USC 75-speaker corpus", 2.4),
}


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


def write_wall_page(
    videos: list[Path], out: Path | None, options: Options, command_line: Callable[..., str]
) -> tuple[Path, wall_page.NextStep]:
    """Writes the page for clicking a wall. `command_line` turns words into a shell's command."""
    _check(videos, options)
    first, near = videos[0], _partners(videos[0])
    table = out or Path(f"{first.stem}.csv" if len(videos) == 1 else "shapes")
    if table.suffix.lower() == ".html":
        page, table = table, table.with_suffix(".csv" if len(videos) == 1 else "")
    else:
        page = table.parent / f"{table.stem or first.stem}_wall.html"
    check_outputs([page], videos, options.overwrite)
    wall_file = Path("wall.csv").absolute()
    commands = [command_line(*words) for words in _next_words(videos, table, wall_file, options)]

    video = _read_frames(first, options.frame_rate)[0]
    corpus, assumed = _KNOWN_PIXELS.get(video.frames.shape[1:], ("", None))
    numbers = {"mm_per_pixel": options.mm_per_pixel or assumed}
    if options.frame_rate or not _has_true_frame_rate(first, video, near):
        numbers["frame_rate"] = options.frame_rate
    is_assumed = assumed and not options.mm_per_pixel
    note = f"{assumed} mm per pixel is assumed, as {corpus} has frames of this size."
    step = wall_page.NextStep(wall_file, commands, numbers, note if is_assumed else "")
    name = f"{first.name} (simulated)" if near.simulated else first.name
    wall_page.write_wall_page(page, video.frames, name, step)
    return page, step


def _next_words(
    videos: list[Path], table: Path, wall_file: Path, options: Options
) -> list[list[str]]:
    """A command that traces the first video with an overlay, and one for all if there are more.

    A wall is seldom right at once, so they have --overwrite. It must then replace only their own
    outputs, which is why a name that is taken gets a number.
    """

    def free(path: Path, files: Callable[[Path], Iterable[Path]]) -> Path:
        numbered = (path.with_stem(f"{path.stem}_{n}") for n in itertools.count(2))
        return next(
            each
            for each in itertools.chain([path], numbered)
            if each != wall_file and (options.overwrite or not any(map(Path.exists, files(each))))
        )

    table = free(table.absolute(), lambda path: _plan(videos, path).values())
    overlay = options.overlay or _plan(videos, table)[videos[0]].with_name(
        f"{videos[0].stem}_overlay.mp4"
    )
    flags = [f"--wall={wall_file}", f"--out={table}", "--overwrite"]
    flags += [f"--labels={options.labels.absolute()}"] if options.labels else []
    paths = [str(video.absolute()) for video in videos]
    first = ["shapes", paths[0], *flags, f"--overlay={free(overlay.absolute(), lambda it: [it])}"]
    return [first] if len(videos) == 1 else [first, ["shapes", *paths, *flags]]


def _has_true_frame_rate(path: Path, video: Video, near: _Partners) -> bool:
    if not video.frame_rate:
        return False
    try:
        _question_frame_rate(path, video, _sound(near.audio, video) if near.audio else None)
    except InputError:
        return False
    return True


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
