"""What each part of the inverter is worth, and what more data and repair bring.

    python -m benchmarks.inverter {ablation,curve,repair} PATH [KEY=VALUE ...] [--config=NAME]

PATH is a `data.path`. The ablation and the curve never read the test split.
"""

import argparse
import dataclasses
import functools
import tempfile
from collections.abc import Callable, Iterator

import numpy as np
from ml_collections import ConfigDict

import aai_jax
from aai_jax import Corpus, Recording
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.jobs.configs import load_config
from benchmarks.audit import recovery_rows
from benchmarks.timing import print_table

ABLATIONS = {
    "default": {},
    "one member": {"model.members": 1},
    "one member, no weight decay": {"model.members": 1, "train.weight_decay": 0},
    "one member, noise of 0.15": {"model.members": 1, "model.noise": 0.15},
    "one member, 48 components": {"model.members": 1, "components": 48},
    "one member, no averaging": {"model.members": 1, "train.averaging": 0},
    "one member, 4 blocks, 0.35 s": {
        "model.members": 1,
        "model.depth": 4,
        "model.context_seconds": 0.35,
    },
}
# Shares of a single recording's training part: (train, valid, scored).
FOLDS = (
    ([(0, 0.66)], [(0.68, 0.78)], [(0.8, 1)]),
    ([(0.34, 1)], [(0.22, 0.32)], [(0, 0.2)]),
    ([(0, 0.27), (0.62, 1)], [(0.28, 0.38)], [(0.4, 0.6)]),
)


def train(config: ConfigDict, corpus: Corpus) -> aai_jax.Run:
    with tempfile.TemporaryDirectory() as folder:
        return aai_jax.train(config, folder, data=corpus, report=False)


def r2(config: ConfigDict, corpus: Corpus) -> float:
    return train(config, corpus).scores["test"]["r2"]


def development_folds(corpus: Corpus) -> list[Corpus]:
    """Early stopping gets data of its own, so that what is scored has chosen nothing."""
    if len(corpus.train) > 1:
        count = len(corpus.valid)
        return [Corpus(corpus.train[:-count], corpus.train[-count:], corpus.valid)]
    (recording,) = corpus.train

    def piece(start: float, end: float) -> Recording:
        first, stop = (round(share * len(recording.frames)) for share in (start, end))
        return recording.cut(first, stop, f"from {start} to {end}")

    return [Corpus(*([piece(*span) for span in part] for part in fold)) for fold in FOLDS]


def ablation(name: str, settings: dict[str, str], folds: list[Corpus]) -> Iterator[list[object]]:
    trials = {title: load_config(name, settings | changes) for title, changes in ABLATIONS.items()}
    trials["ridge"] = load_config(name.replace("inverter", "ridge"), {})
    for title, config in trials.items():
        yield [title, f"{np.mean([r2(config, fold) for fold in folds]):.3f}"]


def curve(config: ConfigDict, fold: Corpus) -> Iterator[list[object]]:
    for count in np.unique(np.geomspace(1, len(fold.train), 4).round().astype(int)):
        part = dataclasses.replace(fold, train=fold.train[:count])
        yield [f"{sum(each.seconds for each in part.train) / 60:.1f}", f"{r2(config, part):.3f}"]


def fit_on_recordings(
    config: ConfigDict, test: list[Recording], recordings: list[Recording]
) -> Callable[[Recording], np.ndarray]:
    model = train(config, Corpus(recordings[:-2], recordings[-2:], test)).model
    return lambda each: model.predict(each.audio, SAMPLE_RATE)[: len(each.frames)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("ablation", "curve", "repair"))
    parser.add_argument("path")
    parser.add_argument("--config", default="inverter")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    settings = dict(setting.split("=") for setting in args.settings)
    corpus = aai_jax.load_corpus(args.path)
    if args.study == "repair":
        config = load_config(args.config, settings | {"data.repair": False})  # The study repairs.
        fit = functools.partial(fit_on_recordings, config, corpus.recordings[-2:])
        rows = recovery_rows(corpus.recordings, fit)
        return print_table(["Faults", "Damaged", "Repaired", "Won back"], rows)
    folds = development_folds(corpus)
    if args.study == "ablation":
        return print_table(["Variant", "r2"], ablation(args.config, settings, folds))
    return print_table(["Minutes", "r2"], curve(load_config(args.config, settings), folds[0]))


if __name__ == "__main__":
    main()
