"""Video files and still images, as grey frames at a constant rate."""

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import IO, NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from jaxtyping import Float, UInt8

from aai_jax.data.limits import MAX_FILE_BYTES, MAX_IMAGE_SIDE
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.errors import InputError
from aai_jax.formats.audio import to_pcm
from aai_jax.formats.containers import Source, check_duration, name_of, open_container, start_of
from aai_jax.formats.files import atomic_write

WRITABLE_SUFFIXES = (".mp4", ".avi", ".gif")
# How the comment begins in frames that this program made, which must never pass as recordings.
PREDICTED, OVERLAY = "Predicted", "Overlay"
_GIF_RATE = 25  # A GIF counts time in hundredths of a second.
_AAC_RATE = 44_100  # AAC has no 20 kHz.

Image = UInt8[np.ndarray, "height width"] | UInt8[np.ndarray, "height width 3"]


class Video(NamedTuple):
    frames: UInt8[np.ndarray, "time height width"]
    frame_rate: float
    start: float  # Seconds by which the first frame follows the start of the file's sound.


def read_video(source: Source) -> Video:
    """Decodes a video, or an image as one frame. A variable rate is resampled to a constant one."""
    name = name_of(source)
    with open_container(source) as container:
        if not container.streams.video:
            raise InputError(f"{name} has no picture")
        stream = container.streams.video[0]
        _check_size(name, stream.frames, stream.cctx.height, stream.cctx.width)
        to_grey = VideoReformatter()
        pixels, packets, reached = bytearray(), 0, 0.0
        stamps: list[float | None] = []
        shape = None
        for packet in container.demux():
            if packet.pts is not None:
                reached = max(
                    reached, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                )
            if packet.stream_index != stream.index:
                continue
            packets += 1
            for frame in stream.decode(packet):
                shape = shape or (frame.height, frame.width)
                if shape != (frame.height, frame.width):
                    raise InputError(f"{name} changes its image size at frame {len(stamps)}")
                _check_size(name, len(stamps), *shape)
                grey = to_grey.reformat(
                    # Straight from a palette, FFmpeg would lose one grey level in seven.
                    frame.to_rgb() if frame.format.has_palette else frame,
                    format="gray",
                    src_color_range=frame.color_range,
                    dst_color_range=ColorRange.JPEG,
                    threads=1,
                )
                pixels += grey.to_ndarray().tobytes()
                stamps.append(frame.time)
        stated_rates = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        stated_frames, stated_seconds = stream.frames, (container.duration or 0) / av.time_base
        start = _delay(container)
    if shape is None:
        raise InputError(f"{name} has no frames")

    frames = np.frombuffer(pixels, np.uint8).reshape(-1, *shape)
    rate = stated_rates[0]
    if len(frames) > 1 and None not in stamps:
        frames, rate = _at_constant_rate(name, frames, np.sort(np.array(stamps)), stated_rates)
    if max(packets, len(frames) + 1) < stated_frames:
        raise InputError(f"{name} is truncated: it holds {len(frames)} of {stated_frames} frames")
    if 0 < reached < stated_seconds - 0.5:
        raise InputError(f"{name} is truncated: it holds {reached:.1f} of {stated_seconds:.1f} s")
    return Video(frames, rate, start)


def read_start(source: Source) -> float:
    """`read_video(source).start`, without decoding."""
    with open_container(source) as container:
        return _delay(container) if container.streams.video else 0.0


def _delay(container: InputContainer) -> float:
    stream = container.streams.video[0]
    return max(0.0, float((stream.start_time or 0) * (stream.time_base or 0)) - start_of(container))


def read_comment(source: Source) -> str:
    """What `write_video` was given as `comment`."""
    if name_of(source).lower().endswith(".gif"):  # FFmpeg does not read a GIF's.
        import PIL.Image

        with PIL.Image.open(source) as image:
            return image.info.get("comment", b"").decode(errors="replace")
    with open_container(source) as container:
        tags = {name.lower(): text for name, text in container.metadata.items()}
    return tags.get("comment", "")


def _at_constant_rate(
    name: str,
    frames: UInt8[np.ndarray, "time height width"],
    times: Float[np.ndarray, " time"],
    stated_rates: list[float],
) -> tuple[UInt8[np.ndarray, "ticks height width"], float]:
    # Time stamps are rounded, so they only choose among the header's exact rates.
    usual_step = np.median(np.diff(times))
    rate = min(stated_rates, key=lambda rate: abs(rate * usual_step - 1))
    check_duration(name, times[-1] - times[0])
    count = round((times[-1] - times[0]) * rate) + 1
    _check_size(name, count, *frames.shape[1:])
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, times[0] + np.arange(count) / rate)
    if not np.array_equal(nearest, np.arange(len(frames))):
        frames = frames[nearest]
    return frames, rate


def _check_size(name: str, count: int, height: int, width: int) -> None:
    if max(height, width) > MAX_IMAGE_SIDE:
        raise InputError(f"{name} is {width}x{height}; the limit is {MAX_IMAGE_SIDE} pixels a side")
    if count * height * width > MAX_FILE_BYTES:
        raise InputError(f"{name} decodes to over {MAX_FILE_BYTES >> 30} GiB, the limit; cut it")


def to_uint8(frames: Float[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    """From the 0..1 scale."""
    return (np.clip(frames, 0, 1) * 255 + 0.5).astype(np.uint8)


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
    with atomic_write(path) as partial, partial.open("wb") as file:
        if suffix == ".gif":
            _encode_gif(file, frames, frame_rate, comment)
        else:
            encode_video(file, suffix[1:], frames, frame_rate, audio, comment)


def encode_video(
    file: IO[bytes],
    container_format: str,
    frames: Iterable[Image],
    frame_rate: float,
    audio: Float[np.ndarray, " samples"] | None = None,
    comment: str = "",
) -> None:
    """Writes "mp4" or "avi" to an open file. In an mp4, odd sides grow by a repeated pixel."""
    compressed = container_format == "mp4"
    images = (_with_even_sides(it) if compressed else np.ascontiguousarray(it) for it in frames)
    first = next(images)
    grey = first.ndim == 2
    rate = Fraction(frame_rate).limit_denominator(10_000)
    with av.open(file, "w", format=container_format) as container:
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


def _encode_gif(file: IO[bytes], frames: Iterable[Image], frame_rate: float, comment: str) -> None:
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
