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
from aai_jax.formats.choices import tell
from aai_jax.formats.corpus import is_simulated, length_mismatch
from aai_jax.formats.frames import read_frames
from aai_jax.formats.listing import VIDEO_SUFFIXES, list_files
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.pairing import pair_files
from aai_jax.formats.series import may_be_dicom
from aai_jax.formats.shapes import write_shapes
from aai_jax.formats.video import OVERLAY, PREDICTED, Video
from aai_jax.formats.video_writing import WRITABLE_SUFFIXES, write_video
from aai_jax.formats.walls import read_landmarks, read_wall
from aai_jax.progress import progress, say
from aai_jax.reports import wall_page
from aai_jax.tongue.measures import Landmarks, measure
from aai_jax.tongue.tracing import Tongue, trace
from aai_jax.tongue.wall_checks import check_fit, misfit

_CLEARLY_BETTER = 0.05  # A difference of `misfit`.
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
    channel: int = 0
    tier: str = ""


def trace_files(videos: list[Path], wall_file: str, out: Path | None, options: Options) -> None:
    """Writes a table for each video. `wall_file` is a CSV of x,y pixels, or the word phantom."""
    _check(videos, options)
    given = _open_wall(wall_file, options.mm_per_pixel)
    tables, partners = _plan(videos, out), {path: _partners(path) for path in videos}
    beside = [file for each in partners.values() for file in (each.audio, each.labels)]
    inputs = filter(None, [*videos, Path(wall_file), options.labels, *beside])
    check_outputs(filter(None, [*tables.values(), options.overlay]), inputs, options.overwrite)

    def tabulate(path: Path) -> None:
        (video, is_predicted), near = _read_frames(path, options.frame_rate), partners[path]
        if not video.frame_rate:
            raise InputError(f"{path} does not say its frame rate; give it as --frame_rate")
        if not options.frame_rate:
            _question_frame_rate(path, video, near)
        phones = _read_labels(options.labels or near.labels, video, options.tier)
        anatomy = _on_video(given, path, video)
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
            sound = _sound(near.audio or path, video, options.channel)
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
    known = {} if video.mm_per_pixel else _KNOWN_PIXELS
    corpus, assumed = known.get(video.frames.shape[1:], ("", None))
    numbers = {"mm_per_pixel": options.mm_per_pixel or video.mm_per_pixel or assumed}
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
    choices = {"channel": options.channel, "tier": options.tier}
    flags += [f"--{name}={value}" for name, value in choices.items() if value]
    paths = [str(video.absolute()) for video in videos]
    first = ["shapes", paths[0], *flags, f"--overlay={free(overlay.absolute(), lambda it: [it])}"]
    return [first] if len(videos) == 1 else [first, ["shapes", *paths, *flags]]


def _has_true_frame_rate(path: Path, video: Video, near: _Partners) -> bool:
    if not video.frame_rate:
        return False
    try:
        _question_frame_rate(path, video, near)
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
        if path.is_dir() and not any(map(may_be_dicom, filter(Path.is_file, path.iterdir()))):
            raise InputError(f"{path} is a folder; name one speaker's videos, as in avi/*.avi")


def _open_wall(wall: str, mm_per_pixel: float | None) -> _Anatomy:
    if wall == "phantom":
        return _Anatomy(phantom.wall(), mm_per_pixel or phantom.MM_PER_PIXEL, phantom.landmarks())
    return _Anatomy(read_wall(wall), mm_per_pixel or 0.0, read_landmarks(wall))


def _on_video(anatomy: _Anatomy, path: Path, video: Video) -> _Anatomy:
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
    shown, stored = (misfit(it, video.frames, size) for it in (anatomy.wall, squared(anatomy.wall)))
    is_stored = stored < shown - _CLEARLY_BETTER
    tell(str(path), f"the wall is taken to be in its {'stored' if is_stored else 'square'} pixels")
    if not is_stored:
        return anatomy._replace(mm_per_pixel=size)
    landmarks = {name: squared(point) for name, point in anatomy.landmarks.given().items()}
    return _Anatomy(squared(anatomy.wall), size, Landmarks(**landmarks))


def _plan(videos: list[Path], out: Path | None) -> dict[Path, Path]:
    """The table to write for each video."""
    if out is not None and (out.is_dir() or not out.suffix):
        return {video: out / f"{video.stem}.csv" for video in videos}
    if out is None or out.suffix.lower() != ".csv" or len(videos) > 1:
        raise InputError("give --out: a .csv for one video, or a folder for several")
    return {videos[0]: out}


def _read_frames(path: Path, frame_rate: float | None) -> tuple[Video, bool]:
    """The frames, and whether they were predicted. Their rate is 0 if nothing says it."""
    video, comment = read_frames(path)
    return video._replace(frame_rate=frame_rate or video.frame_rate), comment.startswith(PREDICTED)


def _partners(video: Path) -> _Partners:
    if video.suffix.lower() not in VIDEO_SUFFIXES and not video.is_dir():
        return _Partners()
    files = list_files(video)
    takes, _ = pair_files(files)
    if not takes:  # A run's own video is not listed.
        return _Partners()
    take = takes[0]
    audio, labels = (file.location if file else None for file in (take.audio, take.labels))
    return _Partners(audio, labels, is_simulated(take, files))


def _sound(path: Path, video: Video, channel: int) -> np.ndarray | None:
    """Tracing needs no sound, so a file without any is no fault."""
    with contextlib.suppress(InputError):
        return read_audio(path, channel)[round(video.start * SAMPLE_RATE) :]
    return None


def _question_frame_rate(path: Path, video: Video, near: _Partners) -> None:
    """A wrong header would put every time and vowel label on the wrong frame."""
    sound = _sound(near.audio, video, channel=1) if near.audio else None
    if sound is None or not len(sound):
        return
    if why := length_mismatch(Recording(path.name, sound, video.frames, video.frame_rate)):
        raise InputError(f"{path}: {why}; give the true rate as --frame_rate")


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
