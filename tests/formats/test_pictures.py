"""Rotation flags, pixel aspects, edit lists and deep pixels."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from aai_jax.errors import InputError
from aai_jax.formats.frames import read_frames
from aai_jax.formats.video import read_video
from aai_jax.jobs.compare import compare
from tests.media import ramp, save_video

NOISE = np.random.default_rng(0).integers(0, 256, (3, 12, 16), np.uint8)
ONE = 1 << 16


def save_exactly(path, frames, pixels="gray", aspect=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png" if path.suffix == ".mov" else "ffv1", 25)
        stream.cctx.height, stream.cctx.width = frames.shape[1:]
        stream.cctx.pix_fmt = pixels
        if aspect:
            stream.cctx.sample_aspect_ratio = aspect
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, pixels)))
        container.mux(stream.encode(None))
    return path


def patch_box(path, box, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, content.index(box) + 4 + offset, *values)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [  # QuickTime's track matrix takes x, y to ax + cy, bx + dy.
        ((0, 1, -1, 0), np.rot90(NOISE, -1, (1, 2))),
        ((0, -1, 1, 0), np.rot90(NOISE, 1, (1, 2))),
        ((-1, 0, 0, -1), NOISE[:, ::-1, ::-1]),
        ((1, 0, 0, -1), NOISE[:, ::-1]),
        ((0, 1, 1, 0), NOISE.swapaxes(1, 2)),
    ],
)
def test_a_video_is_turned_as_its_flag_says(tmp_path, matrix, shown):
    path, (a, b, c, d) = save_exactly(tmp_path / "a.mov", NOISE), np.multiply(matrix, ONE)
    patch_box(path, b"tkhd", 40, ">5i", a, b, 0, c, d)
    np.testing.assert_array_equal(read_video(path).frames, shown)


def test_pixels_become_square(tmp_path):
    narrow = np.repeat(ramp(3), 2, axis=2)
    video = read_video(save_exactly(tmp_path / "a.mov", narrow, aspect=Fraction(1, 2)))
    np.testing.assert_allclose(video.frames.astype(int), ramp(3), atol=1)


def test_an_edit_list_is_no_truncation_but_a_cut_file_still_is(tmp_path):
    options = {"movflags": "faststart"}  # The index comes first, so a cut file still opens.
    path = save_video(tmp_path / "a.mov", ramp(100), "mjpeg", "yuvj420p", options=options)
    for box, offset in ((b"elst", 8), (b"mvhd", 16), (b"tkhd", 20)):
        patch_box(path, box, offset, ">i", 2000)  # Milliseconds.
    assert len(read_video(path).frames) == 50
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match=r"a\.mov"):
        read_video(path)


@pytest.mark.parametrize("gain", [1, 4, 16, 257])
def test_sixteen_bits_keep_their_grey_levels_whatever_part_is_used(tmp_path, gain):
    frames = NOISE.copy()
    frames[:, 0, 0] = 255
    path = save_exactly(tmp_path / "a.mkv", frames * np.uint16(gain), "gray16le")
    np.testing.assert_array_equal(read_video(path).frames, frames)
    np.testing.assert_array_equal(read_frames(path).frames, frames * np.uint16(gain))


def test_scanner_values_are_compared_on_their_own_scale(tmp_path):
    def ssim(a, b):
        for name, frames in {"a.npy": a, "b.npy": b}.items():
            np.save(tmp_path / name, frames)
        paths = tmp_path / "a.npy", tmp_path / "b.npy"
        return compare(*paths, trim=False, out=None, overwrite=False).overall["ssim"]

    scanned = NOISE * np.uint16(4)
    assert ssim(scanned, 0 * scanned) < 0.01
    assert ssim(np.where(np.indices(NOISE.shape)[1:].any(0), scanned, 65_535), 0 * scanned) < 0.01
    assert ssim(scanned, scanned // 2) == pytest.approx(ssim(NOISE, NOISE // 2), abs=0.01)
    assert ssim(scanned.astype(np.int16), NOISE / 255) > 0.999


def test_the_awkward_videos(reference_data):
    def frames(name):
        return read_video(reference_data / "awkward/video" / name).frames

    np.testing.assert_array_equal(frames("turned_by_flag.mp4"), frames("upright.mp4"))
    assert (len(frames("trimmed_start.mp4")), len(frames("trimmed_end.mp4"))) == (367, 250)
