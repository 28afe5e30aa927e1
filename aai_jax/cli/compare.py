"""`compare`: every metric between two videos or images, per frame and overall."""

import argparse
import math
from pathlib import Path

import numpy as np
from jaxtyping import Float, Real
from tqdm import tqdm

from aai_jax import metrics
from aai_jax.errors import InputError
from aai_jax.formats.files import refuse_overwriting, write_csv, write_json
from aai_jax.formats.video import read_video

Frames = Real[np.ndarray, "time height width"]
PerFrame = dict[str, Float[np.ndarray, " time"]]

_SSIM_WINDOW = 11
_BLOCK_PIXELS = 2**22


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "a", type=Path, help="the reference: a video, an image, or a .npy of frames in 0..1"
    )
    parser.add_argument("b", type=Path, help="what to score; an image meets every frame of a video")
    parser.add_argument("--out", type=Path, help="a .json or .csv for the scores of every frame")
    parser.add_argument(
        "--trim", action="store_true", help="cut the longer video to the length of the shorter"
    )


def main(args: argparse.Namespace) -> None:
    if args.out:
        if args.out.suffix.lower() not in (".json", ".csv"):
            raise InputError(f"cannot write {args.out}; --out must end in .json or .csv")
        refuse_overwriting(args.out, [args.a, args.b])
    a, b = _read_pair(args.a, args.b, args.trim)
    count, (height, width) = max(len(a), len(b)), a.shape[1:]
    levels = min(4, metrics.max_levels((height, width)))
    per_frame, overall = _score(a, b, levels)

    print(f"{count} x {width}x{height}, as grey in 0..1; CW-SSIM at {levels} levels")
    print(f"{'':15}{'overall':>10}" + (f"{'lowest':>10}{'highest':>10}" if count > 1 else ""))
    for name, values in per_frame.items():
        figures = [overall[name]] + ([values.min(), values.max()] if count > 1 else [])
        print(f"{name:15}" + "".join(f" {figure:9.4g}" for figure in figures))

    if args.out and args.out.suffix.lower() == ".csv":
        rows = zip(range(count), *per_frame.values(), strict=True)
        write_csv(args.out, ["frame", *per_frame], rows)
    elif args.out:
        about = {"a": str(args.a), "b": str(args.b), "frames": count, "cw_ssim_levels": levels}
        write_json(args.out, about | {"overall": overall, "per_frame": per_frame})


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


def _read(path: Path) -> tuple[Frames, float | None]:
    if path.suffix.lower() != ".npy":
        video = read_video(path)
        return video.frames, video.frame_rate
    try:
        frames = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"{path} is not a whole NumPy array of numbers ({error})") from None
    if frames.ndim not in (2, 3) or not frames.size:
        raise InputError(f"{path} has shape {frames.shape}; save [frames, height, width]")
    in_range = frames.dtype.kind == "f" and frames.min() >= 0 and frames.max() <= 1
    if not in_range and frames.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path} must hold uint8, uint16, or floats in 0..1; rescale or clip it")
    return frames.reshape(-1, *frames.shape[-2:]), None


def _score(a: Frames, b: Frames, levels: int) -> tuple[PerFrame, dict[str, float]]:
    # What r2 credits is the gain over the reference's mean frame, or a lone image's mean level.
    mean = a.mean(axis=0 if len(a) > 1 else None, dtype=np.float64)
    baseline = _unit_scale(np.broadcast_to(mean, a.shape[1:]), a.dtype)
    a, b = np.broadcast_arrays(a, b)
    block, parts = max(1, _BLOCK_PIXELS // baseline.size), []
    with tqdm(total=len(a), unit="frame", delay=2, disable=None) as progress:
        for start in range(0, len(a), block):
            x, y = (_unit_scale(frames[start : start + block], frames.dtype) for frames in (a, b))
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
            progress.update(len(x))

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


def _unit_scale(pixels: np.ndarray, stored_as: np.dtype) -> np.ndarray:
    white = np.iinfo(stored_as).max if stored_as.kind == "u" else 1
    return np.divide(pixels, white, dtype=np.float32)
