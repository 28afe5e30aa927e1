"""Writes sound and video in the forms that users have, with PyAV directly."""

from fractions import Fraction

import av
import numpy as np
import soxr

from aai_jax.formats.audio import write_wav
from aai_jax.formats.video_writing import write_video


def save_sound(path, audio, rate=20_000, codec="pcm_s16le", gains=(1,)):
    """`audio` is at 20 kHz. Each of `gains` is a channel."""
    channels = np.outer(soxr.resample(audio, 20_000, rate), gains).astype(np.float32)
    with av.open(str(path), "w") as container:
        _add_sound(container, channels, rate, codec)()
    return path


def _add_sound(container, channels, rate, codec):
    layout = ("mono", "stereo")[channels.shape[1] - 1]
    stream = container.add_stream(codec, rate, layout=layout)
    stream.cctx.bit_rate = 112_000 if codec == "mp3" else 128_000  # LAME fails at 128,000.

    def write():
        frame = av.AudioFrame.from_ndarray(channels.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])

    return write


def save_video(path, frames, codec, pixels, stamps=None, rate=25, audio=None, options=None):
    """`stamps` are the frames' times, counted in periods of `rate`."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate)
        stream.cctx.height, stream.cctx.width = frames.shape[1:]
        stream.cctx.pix_fmt, stream.cctx.bit_rate = pixels, 4_000_000
        if audio is not None:
            _add_sound(container, audio[:, None], 20_000, "pcm_s16le")()
        for stamp, image in zip(stamps or range(len(frames)), frames, strict=True):
            if pixels == "pal8":  # A palette in reverse, so that an index is not its grey.
                palette = np.repeat(np.arange(255, -1, -1, dtype=np.uint8)[:, None], 4, 1)
                frame = av.VideoFrame.from_ndarray((255 - image, palette), "pal8")
            else:
                frame = av.VideoFrame.from_ndarray(np.dstack([image] * 3), "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def ramp(count, height=32, width=32):
    """Smooth frames that each have a brightness of their own."""
    pattern = np.add.outer(np.arange(height), np.arange(width)) * 60 // (height + width)
    return (pattern + np.linspace(10, 190, count)[:, None, None]).astype(np.uint8)


def tone(seconds, hertz=440):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * 20_000), dtype="f") / 20_000)


def save_take(video, sound=None, seconds=1.0, rate=25, side=16, sound_seconds=None, hertz=440):
    """A recording of a ramp and a tone. Without `sound`, the tone goes inside the video."""
    audio = tone(sound_seconds or seconds, hertz)
    write_video(video, ramp(round(seconds * rate), side, side), rate, None if sound else audio)
    if sound:
        write_wav(sound, audio)
