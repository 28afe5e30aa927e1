"""Accuracy and speed of tracing: `python -m benchmarks.tracing [accuracy | measures | speed]`.

Accuracy needs `$AAI_JAX_REFERENCE_DATA/rtmri/usc_timit_traced`, and measures also `voices` and
`walls` there. Speed uses the phantom.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat
from scipy.ndimage import map_coordinates, zoom
from skimage.measure import find_contours
from skimage.segmentation import active_contour

from aai_jax import phantom
from aai_jax.data.tongue.grid import normal_grid, resample
from aai_jax.formats.video import read_video
from aai_jax.formats.video_writing import write_video
from aai_jax.formats.walls import read_wall
from aai_jax.tongue.measures import measure
from aai_jax.tongue.tracing import EDGE_LEVEL, trace
from benchmarks.measures import print_measures
from benchmarks.timing import best_time, print_table

SPEAKERS = ("F1", "F3", "M2")
MM_PER_PIXEL = 2.9


class Masked(NamedTuple):
    """A speaker's recordings, and the outline of the jaw-and-tongue mask in each frame."""

    wall: np.ndarray
    videos: list[np.ndarray]
    outlines: list[np.ndarray]

    def apply(self, method):
        """Points from a function of frames and wall, which sees one recording at a time."""
        return np.concatenate([method(frames, self.wall) for frames in self.videos])

    def errors(self, points):
        """Millimetres from each point to the nearest place on its frame's outline."""
        pairs = zip(points, self.outlines, strict=True)
        return MM_PER_PIXEL * np.array([_distance_to(outline, row) for row, outline in pairs])

    def true_distances(self):
        """Pixels along each grid line to the outline."""
        grid = normal_grid(self.wall)
        return np.concatenate([grid.measure(outline[None]) for outline in self.outlines])

    def still_points(self):
        """The masks' own median shape, in every frame."""
        distances = self.true_distances()
        still = np.broadcast_to(np.nanmedian(distances, axis=0), distances.shape)
        return normal_grid(self.wall).points(still)

    def correlations(self, points):
        """Of the distance over time with the masks', for each line."""
        pairs = np.stack([normal_grid(self.wall).distances(points), self.true_distances()]).T
        return np.array([np.corrcoef(p[np.isfinite(p).all(axis=1)].T)[0, 1] for p in pairs])


def read_masked(reference_data, speaker):
    folder = reference_data / "rtmri" / "usc_timit_traced"
    videos, outlines = [], []
    for path in sorted(folder.glob(f"{speaker}_*.avi")):
        frames = read_video(path).frames
        masks = loadmat(path.with_suffix(".mat"), squeeze_me=True)["masks"]["mask2"]
        lit = frames.any(axis=(1, 2))
        videos.append(frames[lit])
        outlines += [max(find_contours(mask, 0.5), key=len)[:, ::-1] for mask in masks[lit]]
    return Masked(read_wall(folder / f"{speaker}_wall.csv"), videos, outlines)


def _distance_to(outline, points):
    sides, offsets = np.diff(outline, axis=0), points[:, None] - outline[:-1]
    share = np.clip((offsets * sides).sum(axis=-1) / (sides**2).sum(axis=-1), 0, 1)
    return np.linalg.norm(offsets - share[..., None] * sides, axis=-1).min(axis=1)


def ours(frames, wall, edge_level=EDGE_LEVEL):
    return trace(frames, wall, MM_PER_PIXEL, edge_level).points


def threshold(frames, wall):
    """The usual script: on each line, the first sample past the darkest that is half as bright
    as the brightest."""
    grid, depths = normal_grid(wall), np.arange(0, 14, 0.25)
    places = grid.points(depths[:, None]).T[::-1]
    profiles = np.array([map_coordinates(frame, places, float, order=1) for frame in frames])
    past_the_air = depths >= depths[profiles[..., :32].argmin(axis=-1), None]
    bright = profiles > profiles.max(axis=-1, keepdims=True) / 2
    return grid.points(depths[(past_the_air & bright).argmax(axis=-1)])


def snake(frames, wall):
    """scikit-image's active contour, started 3 pixels from the wall."""
    start = resample(normal_grid(wall).points(np.full(13, 3.0)), 40)[:, ::-1]
    return [active_contour(f, start, boundary_condition="free", max_num_iter=100) for f in frames]


def accuracy():
    reference_data = Path(os.environ["AAI_JAX_REFERENCE_DATA"])
    speakers = {name: read_masked(reference_data, name) for name in SPEAKERS}
    levels = (0.2, 0.25, EDGE_LEVEL, 0.4, 0.5)
    medians = {
        (name, level): np.median(speaker.errors(speaker.apply(partial(ours, edge_level=level))))
        for name, speaker in speakers.items()
        for level in levels
    }
    rows = []
    for name, speaker in speakers.items():
        points, others = speaker.apply(ours), set(SPEAKERS) - {name}
        chosen = min(levels, key=lambda level: sum(medians[other, level] for other in others))
        rows.append(
            [
                name,
                *np.quantile(speaker.errors(points), [0.5, 0.95]),
                f"{medians[name, chosen]:.2f} (level {chosen:.2f})",
                medians[name, 0.5],
                np.median(speaker.errors(speaker.apply(threshold))),
                np.median(speaker.errors(speaker.still_points())),
                np.median(speaker.correlations(points)),
            ]
        )
    header = ["median mm", "95% mm", "held out", "level 0.5", "threshold", "still", "r"]
    print_table(["speaker", *header], rows)

    frames, wall = phantom.recording(0, 60).frames, phantom.wall()
    truth = normal_grid(wall).measure(phantom.contours(0, 60)) * phantom.MM_PER_PIXEL
    rows = []
    for level in (EDGE_LEVEL, 0.5):
        error = trace(frames, wall, phantom.MM_PER_PIXEL, level).distances - truth
        rows.append([level, *np.nanquantile(abs(error), [0.5, 0.95]), np.nanmean(error)])
    print_table(["phantom (simulated), level", "median mm", "95% mm", "bias mm"], rows)


def speed():
    minute, wall = phantom.recording(0, 60).frames, phantom.wall()
    large = np.tile(zoom(minute[:100], (1, 3, 3), order=1), (10, 1, 1))
    distances = trace(minute, wall, MM_PER_PIXEL).distances
    anatomy = wall, MM_PER_PIXEL, phantom.landmarks()
    cases = [
        ("trace, 68x68", minute[:80], lambda frames: ours(frames, wall)),
        ("trace, 68x68", minute, lambda frames: ours(frames, wall)),
        ("trace, 204x204", large, lambda frames: trace(frames, 3 * wall + 1, MM_PER_PIXEL / 3)),
        ("measure, 68x68", minute, lambda frames: measure(frames, distances, *anatomy)),
        ("threshold with SciPy", minute, lambda frames: threshold(frames, wall)),
        ("scikit-image snake", minute[:20], lambda frames: snake(frames, wall)),
    ]
    rows = [[name, len(x), len(x) / best_time(partial(work, x), 0.5)] for name, x, work in cases]
    with tempfile.TemporaryDirectory() as folder:
        video, table = Path(folder, "x.avi"), Path(folder, "x.csv")
        command = [
            sys.executable,
            "run.py",
            "shapes",
            video,
            "--wall=phantom",
            "--overwrite",
            f"--out={table}",
        ]
        for frames in (minute, np.tile(minute, (10, 1, 1))):
            write_video(video, frames, phantom.FRAME_RATE)
            seconds = best_time(partial(subprocess.run, command, check=True, capture_output=True))
            rows.append(["the command, with start-up", len(frames), len(frames) / seconds])
    print_table(["method", "frames", "frames/s"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {"accuracy": accuracy, "measures": print_measures, "speed": speed}
    parser.add_argument("part", nargs="?", choices=parts)
    chosen = parser.parse_args().part
    for name, part in parts.items():
        if chosen in (None, name):
            part()
