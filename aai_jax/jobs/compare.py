"""Every metric between two videos or images, per frame and overall."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Real

from aai_jax import metrics
from aai_jax.errors import InputError
from aai_jax.formats.files import write_csv, write_json
from aai_jax.formats.frames import read_frames
from aai_jax.formats.outputs import check_outputs
from aai_jax.formats.pixels import white_level
from aai_jax.progress import progress

Frames = Real[np.ndarray, "_time _height _width"]
PerFrame = dict[str, Float[np.ndarray, " _time"]]

_SSIM_WINDOW = 11
_BLOCK_PIXELS = 2**22  # So that a long video is never held as floats.


class Similarity(NamedTuple):
    frames: int
    image_shape: tuple[int, ...]
    levels: int  # CW-SSIM's.
    overall: dict[str, float]
    per_frame: PerFrame


def compare(
    path_a: Path, path_b: Path, *, trim: bool, out: Path | None, overwrite: bool
) -> Similarity:
    """`out` is a `.json` or a `.csv` for the scores of every frame."""
    if out:
        if out.suffix.lower() not in (".json", ".csv"):
            raise InputError(f"cannot write {out}; --out must end in .json or .csv")
        check_outputs([out], [path_a, path_b], overwrite)
    a, b = _read_pair(path_a, path_b, trim)
    count, levels = max(len(a), len(b)), min(4, metrics.max_levels(a.shape[1:]))
    per_frame, overall = _score(a, b, levels)
    if out and out.suffix.lower() == ".csv":
        write_csv(out, ["frame", *per_frame], zip(range(count), *per_frame.values(), strict=True))
    elif out:
        about = {"a": str(path_a), "b": str(path_b), "frames": count, "cw_ssim_levels": levels}
        write_json(out, about | {"overall": overall, "per_frame": per_frame})
    return Similarity(count, a.shape[1:], levels, overall, per_frame)


def _read_pair(path_a: Path, path_b: Path, trim: bool) -> tuple[Frames, Frames]:
    """Frames that correspond one to one, unless either side is a single image."""
    (a, rate_a), (b, rate_b) = _read(path_a), _read(path_b)
    size_a, size_b = (f"{frames.shape[2]}x{frames.shape[1]}" for frames in (a, b))
    if size_a != size_b:
        raise InputError(f"{path_a} is {size_a} but {path_b} is {size_b}; resize or crop one")
    if min(a.shape[1:]) < _SSIM_WINDOW:
        raise InputError(f"{path_a} is {size_a}; scoring needs grey frames of at least 11x11")
    shared = min(len(a), len(b))
    if shared == 1:
        return a, b
    if len(a) != len(b):
        # With equal counts, frames pair up even if a header's rate is wrong.
        if rate_a and rate_b and abs(rate_a / rate_b - 1) * shared > 0.5:
            raise InputError(
                f"{path_a} has {rate_a:.5g} frames a second but {path_b} has {rate_b:.5g};"
                " convert one to the other's rate"
            )
        if not trim:
            raise InputError(
                f"{path_a} has {len(a)} frames but {path_b} has {len(b)};"
                f" if they start together, pass --trim to score the first {shared}"
            )
    return a[:shared], b[:shared]


def _read(path: Path) -> tuple[Frames, float]:
    video = read_frames(path)
    frames, kind = video.frames, video.frames.dtype.newbyteorder("=")
    is_known = frames.max() <= 1 if kind.kind == "f" else kind in (np.uint8, np.uint16, np.int16)
    if not (is_known and frames.min() >= 0):
        raise InputError(f"{path} must hold uint8, uint16, or floats in 0..1; rescale or clip it")
    return frames, video.frame_rate


def _score(a: Frames, b: Frames, levels: int) -> tuple[PerFrame, dict[str, float]]:
    # What r2 credits is the gain over the reference's mean frame, or a lone image's mean level.
    mean = a.mean(axis=0 if len(a) > 1 else None, dtype=np.float64)
    whites = [white_level(a), white_level(b)]
    if a.itemsize == b.itemsize == 2 and 1 not in whites:  # So that a difference of gain counts.
        whites = [max(whites)] * 2
    baseline = _unit_scale(np.broadcast_to(mean, a.shape[1:]), whites[0])
    a, b = np.broadcast_arrays(a, b)
    block, parts = max(1, _BLOCK_PIXELS // baseline.size), []
    with progress(None, "scoring", total=len(a), unit="frame") as bar:
        for start in range(0, len(a), block):
            x, y = map(_unit_scale, (a[start : start + block], b[start : start + block]), whites)
            parts.append(
                {
                    "nmse": metrics.nmse(x, y, 1.0),
                    "rmse": metrics.rmse(x, y),
                    "psnr": metrics.psnr(x, y, 1.0),
                    "ssim": metrics.ssim(x, y, 1.0),
                    "cw_ssim": metrics.cw_ssim(x, y, levels),
                    "cw_ssim_ricker": metrics.cw_ssim_ricker(x, y, 1.0),
                    "pcc": metrics.pcc(x, y),
                    "r2": metrics.r2(x, y, baseline),
                    "baseline": metrics.nmse(x, baseline, 1.0),
                }
            )
            bar.update(len(x))

    per_frame = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    baseline_error = float(per_frame.pop("baseline").mean(dtype=np.float64))
    overall = {name: float(values.mean(dtype=np.float64)) for name, values in per_frame.items()}
    # These come from the pooled error: one perfect frame would make a mean PSNR infinite.
    error = overall["nmse"]
    return per_frame, overall | {
        "rmse": math.sqrt(error),
        "psnr": -10 * math.log10(error) if error else math.inf,
        "r2": 1 - error / baseline_error if baseline_error else float(error == 0),
    }


def _unit_scale(pixels: np.ndarray, white: float) -> np.ndarray:
    # A scanner's brightest pixels lie a little above white, but a hot one must not swamp the rest.
    return np.minimum(np.divide(pixels, white, dtype=np.float32), 2)
