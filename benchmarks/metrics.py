"""SSIM, MS-SSIM and both CW-SSIMs against the installed libraries, in pairs a second.

    python -m benchmarks.metrics [--seconds=1] [--only=ssim]

Every library gets the same float32 NumPy frames; pyssim converts them to the 8 bits that it
needs. One that would take longer than `--seconds` over a cell is timed on as many pairs as fit,
and the table says how many. Long batches are fed in pieces of at most 256 MB a side.
"""

import argparse
import functools
import importlib.util
import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from aai_jax import metrics
from benchmarks.timing import hardware, once, print_table

Score = Callable[[np.ndarray, np.ndarray], object]

SIZES = (68, 68), (84, 84), (384, 512)
COUNTS = 1, 600, 50_000  # One pair, a recording and a speaker.
PIECE_PIXELS = 2**26
PEER_PIXELS = 2**17  # In one call to a peer on a CPU, where larger batches leave the cache.


class Timing(NamedTuple):
    rate: float
    pairs: int
    first_call: float


def skimage_ssim(a: np.ndarray, b: np.ndarray) -> object:
    from skimage.metrics import structural_similarity

    options = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    return [structural_similarity(x, y, **options) for x, y in zip(a, b, strict=True)]


def dm_pix_ssim(a: np.ndarray, b: np.ndarray) -> object:
    """Jitted, on batches of one size that is small enough to be quick."""
    pixels = PEER_PIXELS if jax.default_backend() == "cpu" else 2**23
    size = min(len(a), max(1, pixels // a[0].size))
    starts = [min(start, len(a) - size) for start in range(0, len(a), size)]
    return [_dm_pix_batch(a[i : i + size], b[i : i + size]) for i in starts]


@jax.jit
def _dm_pix_batch(a: jax.Array, b: jax.Array) -> object:
    import dm_pix

    return dm_pix.ssim(a[..., None], b[..., None])


def ms_ssim(a: np.ndarray, b: np.ndarray, data_range: float) -> object:
    return metrics.ms_ssim(a, b, data_range, scales=scales_for(a))


def scales_for(frames: np.ndarray) -> int:
    """Five where they fit, and three for MRI frames."""
    return 5 if min(frames.shape[1:]) >= 176 else 3


def torchmetrics_ms_ssim(a: np.ndarray, b: np.ndarray) -> object:
    """On batches that are small enough to be quick."""
    import torch
    from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

    betas = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)[: scales_for(a)]
    x, y = (torch.from_numpy(v)[:, None].split(max(1, PEER_PIXELS // a[0].size)) for v in (a, b))
    return [
        multiscale_structural_similarity_index_measure(
            one, other, data_range=1.0, betas=betas, reduction="none"
        )
        for one, other in zip(x, y, strict=True)
    ]


def pyrtools_pyramids(a: np.ndarray, b: np.ndarray) -> None:
    """The two pyramids alone: pyrtools has no CW-SSIM."""
    from pyrtools.pyramids import SteerablePyramidFreq

    for image in *a, *b:
        SteerablePyramidFreq(image, height=4, order=7, is_complex=True)


def pyssim_cw(a: np.ndarray, b: np.ndarray) -> object:
    import PIL.Image
    import ssim

    x, y = (map(PIL.Image.fromarray, (frames * 255).astype(np.uint8)) for frames in (a, b))
    return [ssim.SSIM(one).cw_ssim_value(other) for one, other in zip(x, y, strict=True)]


# For each metric, its peers: the module to look for, the name to print and the call.
PEERS: dict[str, list[tuple[str, str, Score]]] = {
    "ssim": [("skimage", "scikit-image", skimage_ssim), ("dm_pix", "dm_pix", dm_pix_ssim)],
    "ms_ssim": [("torchmetrics", "torchmetrics", torchmetrics_ms_ssim)],
    "cw_ssim": [("pyrtools", "pyrtools", pyrtools_pyramids)],
    "cw_ssim_ricker": [("ssim", "pyssim", pyssim_cw)],
}


def measure(score: Score, video: np.ndarray, count: int, seconds: float) -> Timing:
    """Scores `count` frames against their successors, or as many as `seconds` allow."""

    def run(pairs: int) -> float:
        pieces = math.ceil(pairs / (len(video) - 1))
        sizes = [len(piece) for piece in np.array_split(np.arange(pairs), pieces)]
        return once(lambda: [score(video[:size], video[1 : size + 1]) for size in sizes])

    pairs = min(count, 2)
    first_call, elapsed = run(pairs), run(pairs)
    while pairs < count and elapsed < seconds / 4:
        pairs = min(count, 32 * pairs, int(pairs * seconds / elapsed))
        elapsed = run(pairs)
    times = [elapsed, run(pairs)]
    while sum(times) < seconds / 4:
        times.append(run(pairs))
    return Timing(pairs / min(times), pairs, first_call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="limit for one timed run")
    parser.add_argument("--only", choices=PEERS, help="time a single metric")
    args = parser.parse_args()
    warnings.simplefilter("ignore", DeprecationWarning)  # pyssim's, about Pillow.

    noise = np.random.default_rng(0).random(PIECE_PIXELS, np.float32)
    print(f"{hardware()}. Pairs a second; in brackets, the pairs timed where they are a sample.")
    for name in [args.only] if args.only else PEERS:
        score = ms_ssim if name == "ms_ssim" else getattr(metrics, name)
        ours = functools.partial(score, data_range=1.0)
        peers = {peer: f for module, peer, f in PEERS[name] if importlib.util.find_spec(module)}
        rows = []
        for height, width in SIZES:
            video = noise[: noise.size - noise.size % (height * width)].reshape(-1, height, width)
            for count in COUNTS:
                mine = measure(ours, video, count, args.seconds)
                theirs = [measure(f, video, count, args.seconds / 2) for f in peers.values()]
                cells = [
                    f"{timing.rate:,.{0 if timing.rate >= 100 else 1}f}"
                    + (f" ({timing.pairs:,})" if timing.pairs < count else "")
                    for timing in (mine, *theirs)
                ]
                gain = mine.rate / max(timing.rate for timing in theirs) if theirs else None
                rows.append(
                    [f"{width}x{height}", f"{count:,}", *cells, gain, f"{mine.first_call:.2f}"]
                )
        print()
        print_table(["Size", "Pairs", f"`{name}`", *peers, "Gain", "First call (s)"], rows)


if __name__ == "__main__":
    main()
