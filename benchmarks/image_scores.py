"""SSIM and its gradient on JAX's default device, against dm_pix and torchmetrics.

    python -m benchmarks.image_scores

It needs no data, skips peers that cannot be imported, and uses smaller batches on a CPU. A second
table compares every metric on that device with the CPU, and times it on NumPy input.
"""

import functools
import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from aai_jax import metrics
from benchmarks.timing import best_time, hardware, print_table

SPEED_HEADER = "Images", "Work", "Ours (ms)", "dm_pix (ms)", "torchmetrics (ms)", "Gain"
METRICS_HEADER = (
    "Metric",
    "Difference from the CPU",
    "Of the gradient",
    "Agrees",
    "Pairs/s on the device",
    "Pairs/s from NumPy",
)

Batch = Float[np.ndarray, "image height width channel"]
Score = Callable[[ArrayLike, ArrayLike], Array]
Work = Callable[[], object]


class Sizes(NamedTuple):
    batches: list[tuple[int, int, int, int]]  # For SSIM, channels last.
    frames: int  # Of 68x68, for every metric.


ACCELERATOR = Sizes(
    [(256, 68, 68, 1), (4096, 84, 84, 1), (1, 1080, 1920, 3), (8, 1080, 1920, 1)], 4096
)
CPU = Sizes([(16, 68, 68, 1), (1, 135, 240, 3)], 16)
SECONDS = 0.1  # For each cell. A call takes milliseconds, so this is many repeats.
SAMPLE = 16  # The CPU scores the last frames too: a mistake in chunking would show there.
TOLERANCE = 1e-4  # Above float32's rounding, and below TF32's or bfloat16's.

SCORES: dict[str, Score] = {
    "nmse": functools.partial(metrics.nmse, data_range=1.0),
    "psnr": functools.partial(metrics.psnr, data_range=1.0),
    "rmse": metrics.rmse,
    "pcc": metrics.pcc,
    "r2": metrics.r2,
    "ssim": functools.partial(metrics.ssim, data_range=1.0),
    "ms_ssim": functools.partial(metrics.ms_ssim, data_range=1.0, scales=3),
    "cw_ssim": metrics.cw_ssim,
    "cw_ssim_ricker": functools.partial(metrics.cw_ssim_ricker, data_range=1.0),
}


def speed_rows() -> list[list[object]]:
    """Rows for `SPEED_HEADER`. The images are on the device, and each call is waited for."""
    ours = functools.partial(metrics.ssim, data_range=1.0, channel_axis=-1)
    makers: list[Callable[..., Work | None]] = [
        functools.partial(_jax_work, ours),
        functools.partial(_dm_pix_work, _optional("dm_pix")),
        functools.partial(_torchmetrics_work, _optional("torchmetrics")),
    ]
    labels, cells = [], []
    with ThreadPoolExecutor() as pool:  # Compiling takes far longer than timing, so overlap it.
        for shape in _sizes().batches:
            pair = _pair(shape)
            for gradient in False, True:
                count, height, width, channels = shape
                images = f"{count:,} of {width}x{height}" + (", colour" if channels > 1 else "")
                labels.append([images, "gradient" if gradient else "SSIM"])
                cells.append([pool.submit(make, *pair, gradient) for make in makers])

    rows: list[list[object]] = []
    for label, futures in zip(labels, cells, strict=True):
        works = [future.result() for future in futures]
        mine, *theirs = (1000 * best_time(work, SECONDS) if work else None for work in works)
        gain = min(filter(None, theirs)) / mine if mine and any(theirs) else None
        rows.append([*label, mine, *theirs, gain])
    return rows


def metric_rows() -> list[list[object]]:
    """Rows for `METRICS_HEADER`. A difference is relative to the CPU's largest value."""
    a, b = (images[..., 0] for images in _pair((_sizes().frames, 68, 68, 1)))
    on_device = jax.device_put((a, b))
    on_cpu = jax.device_put((a[-SAMPLE:], b[-SAMPLE:]), jax.devices("cpu")[0])

    def differences(score: Score) -> list[float]:
        jitted, slope = jax.jit(score), _slope(score)
        return [
            _difference([jitted(*on_device), score(a, b)], jitted(*on_cpu)),
            _difference([slope(a[-SAMPLE:], b[-SAMPLE:])], slope(*on_cpu)),
        ]

    with ThreadPoolExecutor() as pool:
        errors = list(pool.map(differences, SCORES.values()))

    rows: list[list[object]] = []
    for (name, score), error in zip(SCORES.items(), errors, strict=True):
        calls = functools.partial(jax.jit(score), *on_device), functools.partial(score, a, b)
        rates = (len(a) / best_time(call, SECONDS) for call in calls)
        agrees = all(difference < TOLERANCE for difference in error)
        rows.append([f"`{name}`", *error, "yes" if agrees else "NO", *rates])
    return rows


def _optional(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def _sizes() -> Sizes:
    return CPU if jax.default_backend() == "cpu" else ACCELERATOR


def _pair(shape: tuple[int, int, int, int]) -> tuple[Batch, Batch]:
    """Noise, and a noisier copy of it."""
    a, noise = np.random.default_rng(0).random((2, *shape), np.float32)
    return a, 0.7 * a + 0.3 * noise


def _difference(results: list[Float[Array, "image ..."]], cpu: Float[Array, "sample ..."]) -> float:
    ours, theirs = np.stack(jax.device_get(results))[:, -SAMPLE:], np.asarray(cpu)
    return float(abs(ours - theirs).max() / abs(theirs).max())


def _slope(score: Score) -> Score:
    return jax.jit(jax.grad(lambda a, b: score(a, b).sum()))


def _jax_work(score: Score, a: Batch, b: Batch, gradient: bool) -> Work:
    pair = jax.device_put((a, b))
    function = _slope(score) if gradient else jax.jit(score)
    function(*pair)
    return functools.partial(function, *pair)


def _dm_pix_work(dm_pix: ModuleType | None, a: Batch, b: Batch, gradient: bool) -> Work | None:
    return _jax_work(dm_pix.ssim, a, b, gradient) if dm_pix else None


def _torchmetrics_work(
    torchmetrics: ModuleType | None, a: Batch, b: Batch, gradient: bool
) -> Work | None:
    """None also where PyTorch cannot use the device that JAX does."""
    if torchmetrics is None:
        return None
    import torch

    on_gpu = jax.default_backend() == "gpu" and torch.cuda.is_available()
    if not on_gpu and jax.default_backend() != "cpu":
        return None
    x, y = (
        torch.from_numpy(images).to("cuda" if on_gpu else "cpu").movedim(-1, 1).contiguous()
        for images in (a, b)
    )
    x.requires_grad_(gradient)
    ssim = torchmetrics.functional.image.structural_similarity_index_measure

    def work() -> None:
        scores = ssim(x, y, data_range=1.0, reduction="none")
        if gradient:
            torch.autograd.grad(scores.sum(), x)
        if on_gpu:
            torch.cuda.synchronize()

    return work


def main() -> None:
    print(f"{hardware()}. Gain is over the faster peer.\n")
    print_table(SPEED_HEADER, speed_rows())
    print()
    print_table(METRICS_HEADER, metric_rows())


if __name__ == "__main__":
    main()
