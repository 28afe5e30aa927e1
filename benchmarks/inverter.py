"""What each part of the inverter is worth, and what more data and repair bring.

    python -m benchmarks.inverter {ablation,curve,repair} PATH [KEY=VALUE ...] [--config=NAME]

PATH is a `data.path`. The ablation and the curve never read the test split.
"""

import argparse
import functools
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from ml_collections import ConfigDict

from aai_jax.cli import inversion_job, set_up_process
from aai_jax.cli.configs import load_config
from aai_jax.inversion import fitting
from aai_jax.inversion.fitting import Heard
from aai_jax.inversion.front_ends import FrontEnd
from aai_jax.inversion.images import scale_frames
from aai_jax.inversion.model import InversionModel
from aai_jax.recording import Recording
from aai_jax.training import loop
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

Fold = Sequence[Sequence[Heard]]
_fit = jax.jit(loop.fit)


def train(
    config: ConfigDict, front_end: FrontEnd, train: Sequence[Heard], valid: Sequence[Heard]
) -> InversionModel:
    constants = fitting.measure_constants(config, train)
    state, data = fitting.set_up(config, constants, train, valid)
    params = _fit(state, data, config.train.max_epochs).best_params
    rate = train[0].recording.frame_rate
    return InversionModel(front_end, state.recipe.loss.network, params, constants, rate, "")


def r2(model: InversionModel, scored: Sequence[Heard]) -> float:
    truth = np.concatenate([scale_frames(each.recording.frames) for each in scored])
    images = np.concatenate([block for each in scored for block in model.draw(each.rows)])
    still = model.constants.mean_frame
    return float(1 - np.mean((truth - images) ** 2) / np.mean((truth - still) ** 2))


def development_folds(train: list[Heard], valid: list[Heard]) -> list[Fold]:
    """Early stopping gets data of its own, so that what is scored has chosen nothing."""
    if len(train) > 1:
        return [(train[: -len(valid)], train[-len(valid) :], valid)]
    ((recording, rows),) = train

    def piece(start: float, end: float) -> Heard:
        first, stop = round(start * len(rows)), round(end * len(rows))
        return Heard(recording.cut(first, stop), rows[first:stop])

    return [[[piece(*span) for span in part] for part in fold] for fold in FOLDS]


def ablation(
    name: str, settings: dict[str, str], front_end: FrontEnd, folds: list[Fold]
) -> Iterator[list[object]]:
    trials = {title: load_config(name, settings | changes) for title, changes in ABLATIONS.items()}
    trials["ridge"] = load_config(name.replace("inverter", "ridge"), {})
    for title, config in trials.items():
        scores = [r2(train(config, front_end, *fold[:2]), fold[2]) for fold in folds]
        yield [title, f"{np.mean(scores):.3f}"]


def curve(config: ConfigDict, front_end: FrontEnd, fold: Fold) -> Iterator[list[object]]:
    for count in np.unique(np.geomspace(1, len(fold[0]), 4).round().astype(int)):
        minutes = sum(each.recording.seconds for each in fold[0][:count]) / 60
        model = train(config, front_end, fold[0][:count], fold[1])
        yield [f"{minutes:.1f}", f"{r2(model, fold[2]):.3f}"]


def fit_on_recordings(
    config: ConfigDict, front_end: FrontEnd, recordings: list[Recording]
) -> Callable[[Recording], np.ndarray]:
    heard = [fitting.hear(front_end, each) for each in recordings]
    model = train(config, front_end, heard[:-2], heard[-2:])
    return lambda each: np.concatenate(list(model.draw(fitting.hear(front_end, each).rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("ablation", "curve", "repair"))
    parser.add_argument("path")
    parser.add_argument("--config", default="inverter")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    set_up_process()
    settings = dict(setting.split("=") for setting in args.settings)
    config = load_config(args.config, {"data.path": args.path} | settings)
    dataset, front_end = inversion_job.prepare(config)
    if args.study == "repair":
        recordings = [each for split in dataset.splits.values() for each in split]
        rows = recovery_rows(recordings, functools.partial(fit_on_recordings, config, front_end))
        return print_table(["Faults", "Damaged", "Repaired", "Won back"], rows)
    heard = (
        [fitting.hear(front_end, each) for each in dataset.splits[s]] for s in ("train", "valid")
    )
    folds = development_folds(*heard)
    if args.study == "ablation":
        return print_table(["Variant", "r2"], ablation(args.config, settings, front_end, folds))
    return print_table(["Minutes", "r2"], curve(config, front_end, folds[0]))


if __name__ == "__main__":
    main()
