"""Writing frames, with their sound, as a video file."""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from jaxtyping import Float, UInt8

from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.audio import to_pcm
from aai_jax.formats.files import atomic_write

WRITABLE_SUFFIXES = (".mp4", ".avi", ".gif")
_GIF_RATE = 25  # A GIF counts time in hundredths of a second.
_AAC_RATE = 44_100  # AAC has no 20 kHz.

Image = UInt8[np.ndarray, "height width"] | UInt8[np.ndarray, "height width 3"]


def write_video(
    path: Path,
    frames: Iterable[Image],
    frame_rate: float,
    audio: Float[np.ndarray, " samples"] | None = None,
    comment: str = "",
) -> None:
    """Grey or RGB frames as `.mp4` (H.264), `.avi` (uncompressed) or `.gif` (25 fps, no sound)."""
    suffix = path.suffix.lower()
    if suffix not in WRITABLE_SUFFIXES:
        raise InputError(f"{path}: a video's name must end in {', '.join(WRITABLE_SUFFIXES)}")
    with atomic_write(path) as partial:
        if suffix == ".gif":
            _encode_gif(partial, frames, frame_rate, comment)
        else:
            _encode_video(partial, suffix[1:], frames, frame_rate, audio, comment)


def _encode_video(
    file: Path,
    container_format: str,
    frames: Iterable[Image],
    frame_rate: float,
    audio: Float[np.ndarray, " samples"] | None = None,
    comment: str = "",
) -> None:
    """Writes "mp4" or "avi". In an mp4, odd sides grow by a repeated pixel."""
    compressed = container_format == "mp4"
    images = (_with_even_sides(it) if compressed else np.ascontiguousarray(it) for it in frames)
    first = next(images)
    grey = first.ndim == 2
    rate = Fraction(frame_rate).limit_denominator(10_000)
    # By name, since PyAV prints a traceback for each failed write to an open file.
    with av.open(str(file.absolute()), "w", format=container_format) as container:
        container.metadata["comment"] = comment
        if compressed:
            video = container.add_stream("h264", rate, {"crf": "16", "preset": "veryfast"})
            video.cctx.pix_fmt = "yuv420p"
        else:
            video = container.add_stream("rawvideo", rate)
            video.cctx.pix_fmt = "gray" if grey else "bgr24"
        video.cctx.height, video.cctx.width = first.shape[:2]
        if audio is not None:
            codec, sample_rate = ("aac", _AAC_RATE) if compressed else ("pcm_s16le", SAMPLE_RATE)
            sound = cast(av.AudioStream, container.add_stream(codec, sample_rate, layout="mono"))

        converter = VideoReformatter()
        for index, image in enumerate(itertools.chain([first], images)):
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(image, "gray" if grey else "rgb24"),
                format=video.cctx.pix_fmt,
                src_color_range=ColorRange.JPEG,
                dst_color_range=ColorRange.MPEG if compressed else ColorRange.JPEG,
                threads=1,
            )
            frame.pts = index
            container.mux(video.encode(frame))
            # Sound goes in step with the picture, so that the file can be streamed.
            start, stop = (round(edge / rate * SAMPLE_RATE) for edge in (index, index + 1))
            if audio is not None and start < len(audio):
                container.mux(sound.encode(_sound_frame(audio[start:stop], start)))
        container.mux(video.encode(None))
        if audio is not None:
            container.mux(sound.encode(None))


def _with_even_sides(
    image: UInt8[np.ndarray, "height width *colour"],
) -> UInt8[np.ndarray, "height+height%2 width+width%2 *colour"]:
    height, width = image.shape[:2]
    if height % 2 or width % 2:
        image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)][: image.ndim], "edge")
    return np.ascontiguousarray(image)


def _sound_frame(audio: Float[np.ndarray, " samples"], first_sample: int) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(to_pcm(audio)[None], "s16", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, first_sample
    frame.time_base = Fraction(1, SAMPLE_RATE)
    return frame


def _encode_gif(file: Path, frames: Iterable[Image], frame_rate: float, comment: str) -> None:
    import PIL.Image

    ticks = _GIF_RATE / frame_rate
    images = (
        PIL.Image.fromarray(image)
        for index, image in enumerate(frames)
        for _ in range(math.ceil(index * ticks), math.ceil((index + 1) * ticks))
    )
    next(images).save(
        file,
        "GIF",
        save_all=True,
        append_images=images,
        duration=1000 // _GIF_RATE,
        loop=0,
        comment=comment,
    )
