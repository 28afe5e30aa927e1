"""Held-out RMSE over PCA's, as the mean of ten random half splits, with default settings.

    python -m benchmarks.tongue [--paper] [--speed] [PATH ...]

With no paths: the phantom, and the real shapes under $AAI_JAX_REFERENCE_DATA if that is set.
"""

import argparse
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aai_jax.data.tongue.shapes import ShapeCorpus
from aai_jax.formats.tongue.loading import load_shapes
from aai_jax.presets.tongue import tongue
from aai_jax.tongue import deformation, experiment, fitting, paper, scoring
from benchmarks.timing import best_time, hardware, print_table

SPLITS = 10


def datasets(paths: list[Path]) -> Iterator[tuple[str, list[ShapeCorpus]]]:
    """Each set of shapes, loaded once for each split, since every split fits its own grids."""

    def read(path: Path | str, include: str = "") -> list[ShapeCorpus]:
        data = tongue().data
        data.path, data.include = str(path), include
        return [load_shapes(data, seed) for seed in range(SPLITS)]

    yield from ((path.name, read(path)) for path in paths)
    if paths:
        return
    if folder := os.environ.get("AAI_JAX_REFERENCE_DATA"):
        yield "Harshman", read(Path(folder, "tongue/harshman/distances.csv"))
        yield "it01", read(Path(folder, "tongue/coretta/it01_distances.csv"))
        yield "three Coretta speakers", read(Path(folder, "tongue/coretta"), "*-series.tsv")
    yield "phantom (simulated)", read("phantom")


def half_splits(divided: list[ShapeCorpus], with_paper: bool) -> Iterator[list[object]]:
    config = tongue()
    splits = [corpus.shapes for corpus in divided]
    trials = [experiment.Trial.on(corpus, seed) for seed, corpus in enumerate(divided)]
    if with_paper:
        networks = experiment.compare(config, trials).models
    else:
        networks = {"surface": experiment.fit_delivered(config, trials)}
    models = {"pca": [model.pca() for model in networks["surface"]], **networks}
    scores = {
        name: [
            scoring.score(m, s.part("test"), s.part("train"))
            for m, s in zip(each, splits, strict=True)
        ]
        for name, each in models.items()
    }
    for name, each in scores.items():
        ratios = [a["rmse_mm"] / b["rmse_mm"] for a, b in zip(each, scores["pca"], strict=True)]
        means = scoring.over_seeds(each)
        others = [
            means[key] for key in ("rmse_mm", "rmse", "pcc", "silhouette", "neighbour_accuracy")
        ]
        yield [name, f"{np.mean(ratios):.3f} ± {np.std(ratios, ddof=1):.3f}", *others]


def speed(seeds: int = 3, epochs: int = 10) -> None:
    """The paper's 13-150-15-2 network on 5,000 deformed shapes, beside scikit-learn's."""
    from sklearn.neural_network import MLPRegressor

    trial = experiment.Trial.on(load_shapes(tongue().data, 0), 0)
    pairs = [trial.pairs(lambda mm, rng: deformation.deform(mm, 1.0, rng))] * seeds
    schedule = fitting.Schedule(epochs, patience=epochs, learning_rate=1e-3)
    stacker = paper.Stacker(pairs, schedule, seed=0)
    problems = stacker.problems(stacker.network((150, 15, 2)), stacker.train((150, 15, 2)), pairs)
    peer = MLPRegressor(
        hidden_layer_sizes=(150, 15, 2, 15, 150),
        activation="logistic",
        batch_size=fitting.BATCH,
        max_iter=epochs,
    )
    with warnings.catch_warnings(action="ignore"):  # That it has not converged.
        theirs = best_time(lambda: [peer.fit(*each.train.astype(np.float32)) for each in pairs])
    ours = best_time(lambda: fitting.fit_together(problems, schedule))
    print(f"{seeds} seeds, {epochs} epochs, once compiled; {hardware()}")
    print_table(["trainer", "seconds"], [["aai-jax", ours], ["scikit-learn", theirs]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="tables, manifests or folders")
    parser.add_argument("--paper", action="store_true", help="add the paper's networks (minutes)")
    parser.add_argument("--speed", action="store_true", help="time training instead")
    args = parser.parse_args()
    if args.speed:
        return speed()
    for name, divided in datasets(args.paths):
        counts = [len(corpus.shapes) for corpus in divided]
        print(f"\n{name}: {min(counts)} to {max(counts)} shapes")
        header = [
            "model",
            "over PCA",
            "RMSE (mm)",
            "RMSE",
            "PCC",
            "silhouette",
            "nearest neighbour",
        ]
        print_table(header, half_splits(divided, args.paper))
    return None


if __name__ == "__main__":
    main()
