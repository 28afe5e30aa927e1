"""Frames from any kind of file: a video, an image, a NumPy array or a DICOM series."""

from pathlib import Path

from aai_jax.errors import InputError
from aai_jax.formats.dicom import read_series
from aai_jax.formats.files import read_npy
from aai_jax.formats.listing import File, list_files
from aai_jax.formats.series import may_be_dicom
from aai_jax.formats.video import Video, decode_video, rate_in


def frames_of(file: File) -> Video:
    """A corpus's video or series, at the depth of its file."""
    if file.parts:
        name = file.path.with_suffix("") if file.parts[1:] else file.path
        return read_series(str(name), (it.source() for it in file.parts))
    return decode_video(file.source())


def read_frames(path: Path) -> Video:
    """At the depth of the file. The rate is 0 if the file does not say it."""
    if path.is_dir():
        series = [file for file in list_files(path) if file.parts]
        if len(series) != 1:
            raise InputError(f"{path} is a folder, but not of one DICOM series; name a video")
        return frames_of(series[0])
    if path.suffix and may_be_dicom(path):
        return read_series(str(path), [path])
    if path.suffix.lower() != ".npy":
        return decode_video(path)
    frames, comment = read_npy(path)
    if frames.ndim not in (2, 3) or not frames.size or frames.dtype.kind not in "uif":
        raise InputError(f"{path} holds {frames.dtype} {frames.shape}, not [frames, height, width]")
    return Video(frames.reshape(-1, *frames.shape[-2:]), rate_in(comment), 0.0, comment=comment)
