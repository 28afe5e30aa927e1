"""Do bfloat16 operands cost any validation loss? Trains each network both ways from several seeds.

python -m benchmarks.precision RECORDINGS [--include GLOB] [--networks fcdnn cnn] [--seeds 3]
"""

import argparse
import itertools
import tempfile

import numpy as np
from scipy import stats
from tqdm import tqdm

import aai_jax
from aai_jax import presets
from aai_jax.jobs.process import set_up_process
from benchmarks.timing import hardware, print_table

NETWORKS = ("fcdnn", "cnn", "lstm")
DTYPES = ("float32", "bfloat16")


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
    config.train.max_epochs = args.max_epochs
    corpus = aai_jax.load_corpus(args.path, include=args.include)

    losses = []
    for trial in tqdm(list(itertools.product(args.networks, range(args.seeds), DTYPES))):
        config.model.name, config.seed, config.model.matmul_dtype = trial
        with tempfile.TemporaryDirectory() as folder:
            history = aai_jax.train(config, folder, data=corpus, report=False).history
        losses.append(min(row["valid_loss"] for row in history))
        tqdm.write(f"{trial}: {losses[-1]:.6f}")
    by_network = np.reshape(losses, (len(args.networks), args.seeds, len(DTYPES)))
    print(f"{hardware()}. Best validation loss x 1000, for each seed.")
    print_table(
        ["Network", *DTYPES, "Change (95% interval)"],
        ([name, *summary(each)] for name, each in zip(args.networks, by_network, strict=True)),
    )


if __name__ == "__main__":
    main()
