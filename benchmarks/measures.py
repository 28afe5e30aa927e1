"""The measures against true tracks and masks, for `python -m benchmarks.tracing measures`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.spatial.distance import cdist

from aai_jax.formats.alignments import read_phones
from aai_jax.formats.video import read_video
from aai_jax.formats.walls import read_landmarks, read_wall
from aai_jax.tongue.measures import Landmarks, measure
from aai_jax.tongue.tracing import trace
from benchmarks.timing import print_table

MM_PER_PIXEL = 2.9
CLOSED_MM = 1.5
VOICES, TEST_RECORDINGS = ("m01", "w02"), ("026", "027")
CLOSURES = {"lip_aperture": ("p", "b", "m"), "alveolar": ("t", "d", "n"), "velar": ("k", "g")}
LIPS = {"F1": (17.5, 27.5), "F3": (14.5, 27.5), "M2": (19.5, 28.5)}  # model-labelled
NEAR_LIPS = (2.5, 9)  # pixels either way in x and y: both lips, but not the tongue's tip


def measured(frames, wall, landmarks):
    distances = trace(frames, wall, MM_PER_PIXEL).distances
    return pd.DataFrame(measure(frames, distances, wall, MM_PER_PIXEL, landmarks))


def voice_frames(reference_data, speaker, test=True):
    """A row for each frame: our measures, the true ones, and the phone with its token."""
    file = reference_data / "walls" / f"{speaker}_wall.csv"
    wall, landmarks, tables = read_wall(file), read_landmarks(file), []
    for path in sorted((reference_data / "voices" / speaker).glob("*.mp4")):
        if path.stem.endswith(TEST_RECORDINGS) != test:
            continue
        video, truth = read_video(path), pd.read_csv(path.with_suffix(".csv"))
        table = measured(video.frames, wall, landmarks)
        times = np.arange(len(table)) / video.frame_rate
        for name in ("lip_aperture", "velum_opening"):
            table[f"true_{name}"] = np.interp(times, truth["time"], truth[name])
        labels = path.with_suffix(".trans")
        phones = read_phones(labels.name, labels.read_bytes())
        current = np.searchsorted([phone.start for phone in phones], times, side="right") - 1
        table["phone"] = [phones[index].label for index in current]
        table["token"] = [f"{path.stem} {index}" for index in current]
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def lip_error(table):
    return np.sqrt(np.mean((table["lip_aperture"] - table["true_lip_aperture"]) ** 2))


def closures(table, name):
    """For each token of the phones that close there, whether any of its frames reads as closed."""
    return table[table["phone"].isin(CLOSURES[name])].groupby("token")[name].min() < CLOSED_MM


def masked_frames(reference_data, speaker):
    """A row for each frame of a real speaker: our measures, the masks' gap and the recording."""
    folder, lips = reference_data / "rtmri" / "usc_timit_traced", np.array(LIPS[speaker])
    wall, tables = read_wall(folder / f"{speaker}_wall.csv"), []
    for path in sorted(folder.glob(f"{speaker}_*.avi")):
        masks = loadmat(path.with_suffix(".mat"), squeeze_me=True)["masks"]
        table = measured(read_video(path).frames, wall, Landmarks(lips=lips))
        table["gap"] = [_least_gap(each["mask1"], each["mask2"], lips) for each in masks]
        tables.append(table.assign(recording=path.stem))
    return pd.concat(tables, ignore_index=True)


def _least_gap(upper, lower, lips):
    """Millimetres between the nearest pixels of two masks, near the lips."""
    pixels = [np.argwhere(mask)[:, ::-1] for mask in (upper, lower)]
    near = [each[(np.abs(each - lips) <= NEAR_LIPS).all(axis=1)] for each in pixels]
    return (cdist(*near).min() - 1) * MM_PER_PIXEL if all(map(len, near)) else np.nan


def mask_correlation(table):
    return table["lip_aperture"].corr(table["gap"])


def print_measures():
    reference_data, rows = Path(os.environ["AAI_JAX_REFERENCE_DATA"]), []
    for speaker in VOICES:
        for test in (True, False):
            table = voice_frames(reference_data, speaker, test)
            closed = [closures(table, name) for name in CLOSURES]
            rows.append(
                [
                    f"{speaker}, {'test' if test else 'development'}",
                    lip_error(table),
                    table["lip_aperture"].corr(table["true_lip_aperture"]),
                    table["velum_opening"].corr(table["true_velum_opening"]),
                    *(f"{each.sum()} of {len(each)}" for each in closed),
                ]
            )
    header = ["lips RMS mm", "lips r", "velum r", "p b m closed", "t d n closed", "k g closed"]
    print_table(["voice (simulated)", *header], rows)

    rows = []
    for speaker in LIPS:
        table = masked_frames(reference_data, speaker)
        each = [mask_correlation(own) for _, own in table.groupby("recording")]
        rows.append([speaker, mask_correlation(table), np.mean(each)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["real speaker", "lips r, all frames", "lips r, mean over recordings"], rows)
