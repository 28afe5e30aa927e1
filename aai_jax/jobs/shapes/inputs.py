"""The options of `shapes`, its videos, and what lies beside them."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aai_jax.data.recording import Recording
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.audio import read_audio
from aai_jax.formats.corpus import is_simulated, length_mismatch
from aai_jax.formats.frames import read_frames
from aai_jax.formats.listing import VIDEO_SUFFIXES, list_files
from aai_jax.formats.pairing import pair_files
from aai_jax.formats.series import may_be_dicom
from aai_jax.formats.video import PREDICTED, Video
from aai_jax.formats.video_writing import WRITABLE_SUFFIXES


class Options(NamedTuple):
    mm_per_pixel: float | None = None
    overlay: Path | None = None
    labels: Path | None = None  # By default, the file with the video's name.
    frame_rate: float | None = None
    overwrite: bool = False
    channel: int = 0
    tier: str = ""
    wall_pixels: str = ""  # "stored" or "square", for a video in which those differ.


class Partners(NamedTuple):
    """What lies beside a video."""

    audio: Path | None = None
    labels: Path | None = None
    simulated: bool = False


def check_options(videos: list[Path], options: Options) -> None:
    for name in ("mm_per_pixel", "frame_rate"):
        if (value := getattr(options, name)) is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} must be a positive number, not {value}")
    for name in ("overlay", "labels"):
        if getattr(options, name) and len(videos) > 1:
            raise InputError(f"--{name} is for one video at a time, not {len(videos)}")
    if options.overlay and options.overlay.suffix.lower() not in WRITABLE_SUFFIXES:
        raise InputError(f"--overlay must end in one of {', '.join(WRITABLE_SUFFIXES)}")
    parts = [it for it in videos if it.is_file() and it.suffix and may_be_dicom(it)]
    if parts[1:] and len(read_frames(parts[0]).frames) == 1:
        raise InputError(f"these are single DICOM images; name their folder, {parts[0].parent}")
    for path in videos:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if path.is_dir() and not any(map(may_be_dicom, filter(Path.is_file, path.iterdir()))):
            raise InputError(f"{path} is a folder; name one speaker's videos, as in avi/*.avi")


def plan_tables(videos: list[Path], out: Path | None) -> dict[Path, Path]:
    """The table to write for each video."""
    if out is not None and (out.is_dir() or not out.suffix):
        return {
            video: out / f"{video.resolve().name if video.is_dir() else video.stem}.csv"
            for video in videos
        }
    if out is None or out.suffix.lower() != ".csv" or len(videos) > 1:
        raise InputError("give --out: a .csv for one video, or a folder for several")
    return {videos[0]: out}


def open_video(path: Path, frame_rate: float | None) -> tuple[Video, bool]:
    """The frames, and whether they were predicted. Their rate is 0 if nothing says it."""
    video = read_frames(path)
    is_predicted = video.comment.startswith(PREDICTED)
    return video._replace(frame_rate=frame_rate or video.frame_rate), is_predicted


def partners_of(video: Path) -> Partners:
    if video.suffix.lower() not in VIDEO_SUFFIXES and not video.is_dir():
        return Partners()
    files = list_files(video)
    takes, _ = pair_files(files)
    if not takes:  # A run's own video is not listed.
        return Partners()
    take = takes[0]
    audio, labels = (file.location if file else None for file in (take.audio, take.labels))
    return Partners(audio, labels, is_simulated(take, files))


def sound_of(path: Path, video: Video, channel: int) -> np.ndarray | None:
    """Tracing needs no sound, so a file without any is no fault."""
    with contextlib.suppress(InputError):
        return read_audio(path, channel)[round(video.start * SAMPLE_RATE) :]
    return None


def question_frame_rate(path: Path, video: Video, near: Partners) -> None:
    """A wrong header would put every time and vowel label on the wrong frame."""
    sound = sound_of(near.audio, video, channel=1) if near.audio else None
    if sound is None or not len(sound):
        return
    if why := length_mismatch(Recording(path.name, sound, video.frames, video.frame_rate)):
        raise InputError(f"{path}: {why}; give the true rate as --frame_rate")
