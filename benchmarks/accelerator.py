"""Checks and times the product on JAX's default device, and prints the tables of docs/speed.md.

    python -m benchmarks.accelerator [--only features scores networks trials]
    python -m benchmarks.accelerator --only paper_tables    # Timed apart, as it takes minutes.

It needs no data and no network, and skips the peers that it cannot import. On a CPU it does less
work, so that it still ends soon.
"""

import argparse
import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from aai_jax import features, phantom, presets
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.devices import block_size, on_cpu
from aai_jax.inversion import fitting
from aai_jax.training import driver, together
from aai_jax.training.loop import Data, TrainState
from benchmarks import image_scores, training
from benchmarks.peers.protocol import BATCH
from benchmarks.problems import problem_of
from benchmarks.timing import best_time, hardware, once, print_table

Rows = Iterator[list[object]]

LSP_TOLERANCE, GAIN_TOLERANCE = 1e-3, 1e-3  # Radians, and a share: about our distance from SPTK.
SPEAKERS = ("f1", "f2", "m1", "m2")


def check_features() -> None:
    """Log-mel and pitch are computed on the host, so only MGC-LSP can differ."""
    speech = phantom.recording(0, seconds=10).audio
    ours = features.mgc_lsp(speech, SAMPLE_RATE)
    with jax.default_device(jax.devices("cpu")[0]):
        cpu = features.mgc_lsp(speech, SAMPLE_RATE)
    lsp, gain = float(abs(ours - cpu)[:, 1:].max()), float(abs(ours / cpu - 1)[:, 0].max())
    agrees = "yes" if lsp < LSP_TOLERANCE and gain < GAIN_TOLERANCE else "NO"
    rate = 600 / best_time(lambda: features.mgc_lsp(np.tile(speech, 60), SAMPLE_RATE))
    header = ["Features", "LSPs from the CPU's (rad)", "Gain from it", "Agrees", "x real time"]
    print_table(header, [["`mgc_lsp`", lsp, gain, agrees, rate]])


def check_scores() -> None:
    print_table(image_scores.METRICS_HEADER, image_scores.metric_rows())
    print()
    print_table(image_scores.SPEED_HEADER, image_scores.speed_rows())


def time_networks() -> None:
    peers = [f"{form}, {dtype}" for form in ("Eager", "Graph") for dtype in ("TF32", "bfloat16")]
    header = ["Training, frames/s", "Ours", *peers, "Over eager", "Over the graph"]
    print_table(header, _network_rows())


def _network_rows() -> Rows:
    for name in training.STEPS:
        ours = training.time_ours(name, "auto").train
        eager, graph = (_torch_rates(name, graphed) for graphed in (False, True))
        gains = (ours / max(rates) if rates else None for rates in (eager, graph))
        yield [name, ours, *(eager or [None] * 2), *(graph or [None] * 2), *gains]


def _torch_rates(name: str, graphed: bool) -> list[float]:
    """In TF32 and in bfloat16. It is empty where PyTorch has no GPU."""
    if jax.default_backend() != "gpu" or not importlib.util.find_spec("torch"):
        return []
    import torch

    from benchmarks.peers.torch_graph import trainer

    steps = training.OUR_STEPS
    dtypes = ("tf32", "bfloat16") if torch.cuda.is_available() else ()
    return [steps * BATCH / best_time(trainer(name, it, graphed, steps), 0.3) for it in dtypes]


def time_trials() -> None:
    """An epoch of the default inverter, alone and as the twelve trials of `learning_rate`."""
    states, data = _inverter_trials(frames=block_size(350, 11_000))
    stack, state = together.stack(states), states[0]

    def alone() -> TrainState:
        nonlocal state
        return (state := driver.run_epoch(state, data, int))

    def stacked() -> TrainState:
        nonlocal stack
        return (stack := together.run_epoch(stack, data))

    one, twelve = best_time(alone), best_time(stacked)
    header = ["Steps in an epoch", "One trial (ms)", "Twelve together (ms)", "Ratio"]
    print_table(header, [[data.train.batches, 1000 * one, 1000 * twelve, twelve / one]])


def _inverter_trials(frames: int) -> tuple[list[TrainState], Data]:
    config = presets.inverter()
    config.train.folds = 0
    problem, _ = problem_of(config, training.noise(frames), training.noise(frames // 8))
    state, data = fitting.set_up(config, problem)
    data = jax.device_put(data)
    return [state.replace(key=jax.random.PRNGKey(seed)) for seed in range(12)], data


def time_paper_tables() -> None:
    """The sweep as a user starts it, on four simulated speakers of USC-TIMIT's size."""
    run_py = [sys.executable, Path(__file__).parents[1] / "run.py"]
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder) / "corpus"
        environment = os.environ | {"TFDS_DATA_DIR": f"{folder}/prepared"}
        write = [*run_py, "phantom", f"--out={corpus}"]
        makers = [
            subprocess.Popen(
                [*write, f"--speaker={name}", f"--anatomy={phantom.SPEAKERS[seed]}"],
                env=environment,
            )
            for seed, name in enumerate(SPEAKERS)
        ]
        if {maker.wait() for maker in makers} != {0}:
            raise SystemExit("the simulated speakers could not be written")
        sweep = [*run_py, "sweep", "--config=paper_tables", f"--workdir={folder}/sweep"]
        settings = [f"data.path={corpus}", "train.max_epochs=25", "train.patience=25"]
        command = [*sweep, *(f"--config.{setting}" for setting in settings)]
        seconds = once(functools.partial(subprocess.run, command, check=True, env=environment))
    print_table(["Work", "Minutes"], [["`paper_tables`, simulated, 25 epochs", seconds / 60]])


PARTS = {
    "features": check_features,
    "scores": check_scores,
    "networks": time_networks,
    "trials": time_trials,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "paper_tables"], default=list(PARTS))
    chosen, began = parser.parse_args().only, time.perf_counter()
    if "paper_tables" in chosen:  # First, before this process takes the device's memory.
        time_paper_tables()
    print(f"{hardware()}.{' This is not an accelerator.' if on_cpu() else ''}")
    for name in filter(PARTS.__contains__, chosen):
        print()
        PARTS[name]()
    print(f"\nThat took {time.perf_counter() - began:.0f} s.")


if __name__ == "__main__":
    main()
