"""A scanner's DICOM series: a file for each frame, or one file with all of them.

Only the pixels, their size and the frame rate leave this module. Messages name the series and
never one of its files, since scanners put the patient's name into those.
"""

import struct
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from aai_jax.errors import InputError
from aai_jax.formats.choices import tell
from aai_jax.formats.containers import Source
from aai_jax.formats.pixels import with_square_pixels
from aai_jax.formats.video import Video, check_size

# Each frame's time, in the order of trust. All but the trigger's milliseconds are times of day.
_CLOCKS = (
    "FrameAcquisitionDateTime",
    "AcquisitionDateTime",
    "AcquisitionTime",
    "TriggerTime",
)
_FIELDS = (
    *_CLOCKS,
    "FrameTime",
    "FrameTimeVector",
    "CineRate",
    "InstanceNumber",
    "PixelSpacing",
    "ImagePositionPatient",
)
_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_NESTS = ("PixelMeasuresSequence", "PlanePositionSequence", "FrameContentSequence")
_DAY = 86_400
_UNEVEN = 0.5  # Frames. Times that stray further from an even rate hide a gap or a repeat.
_SAME_SLICE_MM = 1.0
_FAULTS = (AttributeError, EOFError, OSError, TypeError, ValueError, struct.error)  # From damage.


class _Part(NamedTuple):
    """One file, without its header."""

    number: int
    frames: np.ndarray
    kind: tuple  # What the files of one series share.
    places: list[np.ndarray]
    mm_per_pixel: float
    aspect: float
    stated_rate: float
    clocks: dict[str, list[float]]


def read_series(name: str, sources: Iterable[Source]) -> Video:
    """The rate or the pixel size is 0 if the headers do not give it."""
    parts, count = [], 0
    for source in sources:
        parts.append(part := _read_part(name, source))
        count += len(part.frames)
        check_size(name, count * part.frames.itemsize, *part.frames.shape[1:])
    parts.sort(key=lambda part: (part.number, *part.clocks.values()))
    places = [place for part in parts for place in part.places]
    is_one_slice = not places or np.ptp(places, axis=0).max() <= _SAME_SLICE_MM
    if len({part.kind for part in parts}) > 1 or not is_one_slice:
        raise InputError(f"{name} holds several series, slices or kinds of image; keep one")
    if len(parts) > 1 and any(len(part.frames) > 1 for part in parts):
        raise InputError(f"{name} holds several films; give each a sound with its own name")
    steps = np.diff([part.number for part in parts])
    is_numbered = steps.any() or not any(parts[0].clocks.values())  # Or the times give the order.
    if steps.size and is_numbered and (steps.min() == 0 or np.ptp(steps)):
        number = parts[int(np.argmax((steps == 0) | (steps != steps.min())))].number
        raise InputError(f"{name} lacks or repeats a frame after its image number {number}")
    frames = np.concatenate([part.frames for part in parts])
    rate = parts[0].stated_rate or _rate(name, parts)
    return Video(frames, rate, 0.0, parts[0].mm_per_pixel, parts[0].aspect)


def _read_part(name: str, source: Source) -> _Part:
    try:
        import pydicom
    except ImportError:
        raise InputError(
            f'{name} is DICOM; to read it, run pip install ".[dicom]" or pip install pydicom'
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):  # They quote the header's values.
            return _part_of(pydicom.dcmread(source))
    except RuntimeError:
        raise InputError(f"{name} cannot be decompressed; export it uncompressed") from None
    except (pydicom.errors.InvalidDicomError, *_FAULTS):
        raise InputError(f"{name} holds a file that is not a whole DICOM image") from None


def _part_of(dataset: Any) -> _Part:
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    frames = dataset.pixel_array
    if has_palette := dataset.PhotometricInterpretation == "PALETTE COLOR":
        frames = apply_color_lut(frames, dataset)
    is_bytes = frames.dtype == np.uint8
    if has_palette or dataset.SamplesPerPixel > 1:
        frames = frames.mean(axis=-1)
    frames = frames.reshape(-1, dataset.Rows, dataset.Columns)
    if dataset.PhotometricInterpretation == "MONOCHROME1":  # Then 0 is white.
        frames = 2**dataset.BitsStored - 1 - frames
    frames = np.rint(np.clip(apply_modality_lut(frames, dataset), 0, 65_535))
    frames = frames.astype(np.uint8 if is_bytes else np.uint16)

    fields = _fields(dataset)
    height, width = map(float, fields.get("PixelSpacing", [(0, 0)])[0])
    aspect = width / height if height else 1.0
    frames = np.stack([with_square_pixels(frame, aspect) for frame in frames])
    times = {clock: fields.get(clock, []) for clock in _CLOCKS}
    periods = fields.get("FrameTime") or fields.get("FrameTimeVector", [[0, 0]])[0][1:]
    period = float(np.mean(periods)) or 1000 / float(fields.get("CineRate", [np.inf])[0])
    return _Part(
        int(fields.get("InstanceNumber", [0])[0]),
        frames,
        (
            dataset.get("SeriesInstanceUID"),
            str(dataset.get("ImageType")),
            frames.shape[1:],
            frames.dtype,
        ),
        [np.array(it, float) for it in fields.get("ImagePositionPatient", [])],
        height,
        aspect,
        1000 / period if period else 0.0,
        {clock: [_seconds(clock, it) for it in values] for clock, values in times.items()},
    )


def _fields(dataset: Any) -> dict[str, list]:
    """The values that each field has. An enhanced file nests them, some once for each frame."""
    groups = [group for name in _GROUPS for group in dataset.get(name, [])]
    items = [dataset, *(it for group in groups for name in _NESTS for it in group.get(name, []))]
    found = {
        name: [it for item in items if (it := item.get(name)) not in (None, "")] for name in _FIELDS
    }
    return {name: values for name, values in found.items() if values}


def _seconds(clock: str, value: Any) -> float:
    from pydicom.valuerep import DT, TM

    if clock == "TriggerTime":
        return float(value) / 1000
    time: Any = (DT if clock.endswith("DateTime") else TM)(value)
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6


def _rate(name: str, parts: list[_Part]) -> float:
    """From the first clock that advances with every frame."""
    count = sum(len(part.frames) for part in parts)
    for clock in _CLOCKS:
        stamps = [time for part in parts for time in part.clocks.get(clock, [])]
        times = np.unwrap(stamps, period=_DAY)
        if len(times) == count > 1 and (np.diff(times) > 0).all():
            if rate := _even_rate(times):
                tell(name, f"its {clock} gives {rate:.4g} frames a second")
                return rate
            raise InputError(f"{name} was not filmed at one rate: it pauses, or lacks some frames")
    return 0.0


def _even_rate(times: Float[np.ndarray, " frames"]) -> float:
    """0 if no one rate fits."""
    numbers = np.arange(len(times))
    period, start = np.polyfit(numbers, times - times[0], 1)
    uneven = np.abs(np.diff(times) / period - 1) > _UNEVEN
    if uneven.any() or np.abs((times - times[0] - start) / period - numbers).max() > 2 * _UNEVEN:
        return 0.0
    return round(1 / float(period), 6)
