"""Video files and still images, as grey frames at a constant rate."""

import re
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from jaxtyping import Float, Real, UInt8

from aai_jax.data.limits import MAX_FILE_BYTES, MAX_IMAGE_SIDE
from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.containers import Source, check_duration, name_of, open_container, start_of
from aai_jax.formats.enlarging import true_pixels
from aai_jax.formats.pixels import as_bytes, with_square_pixels

# How the comment begins in frames that this program made, which must never pass as recordings.
PREDICTED, OVERLAY = "Predicted", "Overlay"


class Video(NamedTuple):
    frames: Real[np.ndarray, "time height width"]  # Upright, with square pixels.
    frame_rate: float
    start: float  # Seconds by which the first frame follows the start of the file's sound.
    mm_per_pixel: float = 0.0  # 0 unless the file states it.
    aspect: float = 1.0  # The width of the file's own pixels over their height.
    comment: str = ""


def read_video(source: Source) -> Video:
    """As `decode_video`, with frames of uint8."""
    video = decode_video(source)
    return video._replace(frames=as_bytes(video.frames))


def decode_video(source: Source) -> Video:
    """A video as a player shows it, or an image as one frame, in uint8 or if deeper in uint16.

    A variable rate is resampled to a constant one.
    """
    name, comment = name_of(source), read_comment(source)
    with open_container(source) as container:
        stream = _picture(name, container)
        stated_frames, stated_seconds = _stated_frames(container, stream), _seconds(container)
        size = stream.cctx.height, stream.cctx.width
        check_size(name, stated_frames, *np.empty(size, bool)[true_pixels(comment, *size)].shape)
        pixels, packets, reached = bytearray(), 0, 0.0
        stamps: list[float | None] = []
        view = None
        for packet in container.demux():
            if packet.pts is not None:
                reached = max(
                    reached, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                )
            if packet.stream_index != stream.index:
                continue
            packets += 1
            for frame in stream.decode(packet):
                view = view or _View(frame, stream, comment)
                if view.size != (frame.height, frame.width):
                    raise InputError(f"{name} changes its image size at frame {len(stamps)}")
                image = view.of(frame)
                check_size(name, len(stamps) * image.itemsize, *image.shape)
                pixels += image.tobytes()
                stamps.append(frame.time)
        stated_rates = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
        start = _delay(container, stream)
    if view is None:
        raise InputError(f"{name} has no frames")

    frames = np.frombuffer(pixels, image.dtype).reshape(-1, *image.shape)
    rate = stated_rates[0]
    if len(frames) > 1 and None not in stamps:
        frames, rate = _at_constant_rate(name, frames, np.sort(np.array(stamps)), stated_rates)
    if max(packets, len(frames) + 1) < stated_frames:
        raise InputError(f"{name} is truncated: it holds {len(frames)} of {stated_frames} frames")
    if 0 < reached < stated_seconds - 0.5:
        raise InputError(f"{name} is truncated: it holds {reached:.1f} of {stated_seconds:.1f} s")
    if image.shape[1] != view.size[1] and view.aspect != 1:
        shown = f"{image.shape[1]}x{image.shape[0]}"
        tell(name, f"its pixels are not square, so it is read as {shown}, as a player shows it")
    return Video(frames, rate, start, aspect=view.aspect, comment=comment)


class _View:
    """How a stream's frames become grey images that stand upright, with square pixels."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, comment: str) -> None:
        self.size = first.height, first.width
        self.aspect = float(stream.sample_aspect_ratio or 1)
        is_deep = first.format.components[0].bits > 8
        self._format, self._to_grey = "gray16le" if is_deep else "gray", VideoReformatter()
        self._kept = true_pixels(comment, *self.size)
        matrix = first.side_data.get("DISPLAYMATRIX")
        # Its rows say where a step to the right and a step down in the file lead on the screen.
        self._axes = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2] if matrix else np.eye(2)

    def of(self, frame: av.VideoFrame) -> np.ndarray:
        grey = self._to_grey.reformat(
            # Straight from a palette, FFmpeg would lose one grey level in seven.
            frame.to_rgb() if frame.format.has_palette else frame,
            format=self._format,
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )
        image, axes = with_square_pixels(grey.to_ndarray()[self._kept], self.aspect), self._axes
        if abs(axes[0, 1]) > abs(axes[0, 0]):
            image, axes = image.T, axes[::-1]
        return image[:: -1 if axes[1, 1] < 0 else 1, :: -1 if axes[0, 0] < 0 else 1]


def _picture(name: str, container: InputContainer) -> av.VideoStream:
    """The stream that a player would show, and not a cover or a thumbnail."""
    if not container.streams.video:
        raise InputError(f"{name} has no picture")
    stream = cast(av.VideoStream, container.streams.best("video") or container.streams.video[0])
    if (count := len(container.streams.video)) > 1:
        tell(name, f"of its {count} pictures, the main one is read (stream {stream.index})")
    return stream


def _stated_frames(container: InputContainer, stream: av.VideoStream) -> int:
    """An MP4 that was trimmed with an edit list still counts the frames that it no longer shows."""
    if "mp4" not in container.format.name or not (stream.duration and stream.time_base):
        return stream.frames
    shown = float(stream.duration * stream.time_base) * float(stream.average_rate or 0)
    return min(stream.frames, round(shown))


def _seconds(container: InputContainer) -> float:
    return (container.duration or 0) / av.time_base


def read_start(source: Source) -> float:
    """`read_video(source).start`, without decoding."""
    with open_container(source) as container:
        return _delay(container, container.streams.video[0]) if container.streams.video else 0.0


def _delay(container: InputContainer, stream: av.VideoStream) -> float:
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
    frames: Real[np.ndarray, "time height width"],
    times: Float[np.ndarray, " time"],
    stated_rates: list[float],
) -> tuple[Real[np.ndarray, "ticks height width"], float]:
    # Time stamps are rounded, so they only choose among the header's exact rates.
    usual_step = np.median(np.diff(times))
    rate = min(stated_rates, key=lambda rate: abs(rate * usual_step - 1))
    check_duration(name, times[-1] - times[0])
    count = round((times[-1] - times[0]) * rate) + 1
    check_size(name, count, *frames.shape[1:])
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, times[0] + np.arange(count) / rate)
    if not np.array_equal(nearest, np.arange(len(frames))):
        frames = frames[nearest]
    return frames, rate


def check_size(name: str, count: int, height: int, width: int) -> None:
    if max(height, width) > MAX_IMAGE_SIDE:
        raise InputError(f"{name} is {width}x{height}; the limit is {MAX_IMAGE_SIDE} pixels a side")
    if count * height * width > MAX_FILE_BYTES:
        raise InputError(f"{name} decodes to over {MAX_FILE_BYTES >> 30} GiB, the limit; cut it")


def to_uint8(frames: Float[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    """From the 0..1 scale."""
    return (np.clip(frames, 0, 1) * 255 + 0.5).astype(np.uint8)


def prediction_comment(note: str, frame_rate: float) -> str:
    """What follows predicted frames in a `.npy`, which has no header for their rate."""
    return f"{note}\nframe_rate={float(frame_rate)!r}"


def rate_in(comment: str) -> float:
    """The rate that `prediction_comment` was given, or 0."""
    stated = re.search(r"^frame_rate=(\d+\.\d+)$", comment, re.MULTILINE)
    return float(stated[1]) if stated else 0.0
