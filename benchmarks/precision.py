"""Do bfloat16 operands cost any validation loss? Trains each network both ways from several seeds.

python -m benchmarks.precision RECORDINGS [--include GLOB] [--networks fcdnn cnn] [--seeds 3]
"""

import argparse
import itertools

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import stats
from tqdm import tqdm

from aai_jax import presets
from aai_jax.cli import inversion_job, set_up_process
from aai_jax.inversion import fitting, front_ends
from aai_jax.inversion.fitting import Heard
from aai_jax.inversion.model import Constants
from aai_jax.training import loop
from benchmarks.timing import hardware, print_table

NETWORKS = ("fcdnn", "cnn", "lstm")
DTYPES = ("float32", "bfloat16")


def hear(config: ConfigDict) -> tuple[list[Heard], list[Heard]]:
    dataset, front_end = inversion_job.prepare(config)
    train, valid = (
        [
            Heard(it, front_ends.fit_length(front_end(it.audio, it.frame_rate), len(it.frames)))
            for it in dataset.splits[split]
        ]
        for split in ("train", "valid")
    )
    return train, valid


def best_loss(
    config: ConfigDict, constants: Constants, train: list[Heard], valid: list[Heard]
) -> float:
    state, data = fitting.set_up(config, constants, train, valid)
    return float(jax.jit(loop.fit)(state, data, config.train.max_epochs).best_loss)


def summary(losses: np.ndarray) -> list[str]:
    """For `[seeds, dtypes]`: each type's losses, and the paired change with its t interval."""
    changes = losses[:, 1] / losses[:, 0] - 1
    margin = stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes)
    listed = [" ".join(f"{1000 * loss:.3f}" for loss in column) for column in losses.T]
    return [*listed, f"{changes.mean():+.1%} ± {margin:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="as data.path")
    parser.add_argument("--include", default="", help="as data.include")
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--max_epochs", type=int, default=100)
    args = parser.parse_args()

    set_up_process()
    config = presets.paper(args.networks[0])
    config.data.path, config.data.include = args.path, args.include
    config.train.max_epochs = args.max_epochs
    train, valid = hear(config)
    constants = fitting.measure_constants(config, train)

    losses = []
    for trial in tqdm(list(itertools.product(args.networks, range(args.seeds), DTYPES))):
        config.model.name, config.seed, config.model.matmul_dtype = trial
        losses.append(best_loss(config, constants, train, valid))
        tqdm.write(f"{trial}: {losses[-1]:.6f}")
    by_network = np.reshape(losses, (len(args.networks), args.seeds, len(DTYPES)))
    print(f"{hardware()}. Best validation loss x 1000, for each seed.")
    print_table(
        ["Network", *DTYPES, "Change (95% interval)"],
        ([name, *summary(each)] for name, each in zip(args.networks, by_network, strict=True)),
    )


if __name__ == "__main__":
    main()
