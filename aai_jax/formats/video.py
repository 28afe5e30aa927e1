"""Video files and still images, as grey frames at a constant rate."""

from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from jaxtyping import Float, UInt8

from aai_jax.data.limits import MAX_FILE_BYTES, MAX_IMAGE_SIDE
from aai_jax.errors import InputError
from aai_jax.formats.containers import Source, check_duration, name_of, open_container, start_of

# How the comment begins in frames that this program made, which must never pass as recordings.
PREDICTED, OVERLAY = "Predicted", "Overlay"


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


def prediction_comment(note: str, frame_rate: float) -> str:
    """What follows predicted frames in a `.npy`, which has no header for their rate."""
    return f"{note}\nframe_rate={float(frame_rate)!r}"
