"""Frames per second of the paper's networks, in training and in prediction, beside their peers.

python -m benchmarks.training [--networks fcdnn cnn lstm] [--peers PYTHON] [--matmul_dtype float32]

It needs no data. `--peers` names the Python that has benchmarks/peers/requirements.txt installed.
"""

import argparse
import collections
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from aai_jax import presets
from aai_jax.data.recording import Recording
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.features import PAPER_FRAME_RATE
from aai_jax.inversion import fitting
from aai_jax.inversion.networks import products
from aai_jax.training import driver
from aai_jax.training.history import read_history
from benchmarks.peers.protocol import BATCH, REPEATS, SIDE
from benchmarks.problems import model_of, problem_of
from benchmarks.timing import best_time, hardware, print_table

STEPS = {"fcdnn": 32, "cnn": 32, "lstm": 8}  # In a peer's epoch: enough to hide its start.
OUR_STEPS = 64  # Our epochs also validate, on as large a share as the paper's 4 files to 86.

# Multiply-adds per frame, as we compute them. Training takes three times as many.
_LSTM_DENSE, _LSTM_GATES = 25 * 575 + 2 * 575**2, 575 * 2300
MULTIPLY_ADDS = {
    "fcdnn": 25 * 1000 + 4 * 1000**2 + 1000 * 4624,
    "cnn": 25 * 500 + 500 * 2312 + 17**2 * 9 * 8 * 8 + 34**2 * 9 * 8,
    "lstm": 10 * _LSTM_DENSE + 2 * (10 + 9) * _LSTM_GATES + 575 * 4624,
}
SHARED_IN_PREDICTION = {"lstm": 9 * (_LSTM_DENSE + _LSTM_GATES)}


class Rates(NamedTuple):
    train: float
    predict: float
    parameters: int


def noise(frames: int) -> list[Recording]:
    rng = np.random.default_rng(frames)
    audio = 0.1 * rng.standard_normal(round(frames / PAPER_FRAME_RATE * SAMPLE_RATE), np.float32)
    video = rng.integers(256, size=(frames, SIDE, SIDE), dtype=np.uint8)
    return [Recording("noise", audio, video, PAPER_FRAME_RATE)]


def time_ours(name: str, matmul_dtype: str) -> Rates:
    """The quickest epoch in `history.csv`, and `InversionModel.predict_blocks`."""
    config = presets.paper(name)
    config.model.matmul_dtype = matmul_dtype
    frames = OUR_STEPS * BATCH
    problem, constants = problem_of(config, noise(frames), noise(frames * 4 // 86))
    state, data = fitting.set_up(config, problem)
    with tempfile.TemporaryDirectory() as folder:
        state = driver.train(state, data, Path(folder), 1 + REPEATS, constants.to_checkpoint())
        seconds = min(row["seconds"] for row in read_history(Path(folder)))

    rows = problem.train[0][0].inputs[: STEPS[name] * BATCH]
    params = jax.device_put(jax.device_get(state.best_params))
    model = model_of(problem, constants, params)
    predicting = best_time(
        lambda: collections.deque(model.predict_blocks(rows, len(rows)), maxlen=0), budget=0.5
    )
    parameters = sum(leaf.size for leaf in jax.tree.leaves(params))
    return Rates(frames / seconds, len(rows) / predicting, parameters)


def time_peer(python: str, library: str, name: str, variant: str) -> Rates | None:
    """None, after the last line of its complaint, where a variant does not work on this host."""
    module = f"benchmarks.peers.{library}_networks"
    result = subprocess.run(
        [python, "-m", module, name, variant, str(STEPS[name])],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    if result.returncode:
        print(f"{library} {variant} failed:", *result.stderr.splitlines()[-1:])
        return None
    return Rates(**json.loads(result.stdout.splitlines()[-1]))


def peer_variants(dtype: str) -> list[tuple[str, str]]:
    """Compiling is slow, so PyTorch does it only for the type that we use on this host."""
    return [
        *(("keras", variant) for variant in ("default", "xla", "bfloat16")),
        *(("torch", variant) for variant in ("float32", "bfloat16", f"{dtype}+compile")),
    ]


def product_rate(dtype: str) -> float:
    """Multiply-adds per second in one large matrix product on one device."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jnp.asarray(np.random.default_rng(0).standard_normal((size, size)), dtype)
    multiply = jax.jit(products.product)
    return size**3 / best_time(lambda: multiply(matrix, matrix))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--matmul_dtype", default="auto", help="as model.matmul_dtype")
    args = parser.parse_args()

    dtype = products.operand_dtype(args.matmul_dtype)
    peak = product_rate(dtype)
    print(f"{hardware()}. One large {dtype} product: {2 * peak / 1e9:,.0f} GFLOP/s.")
    for name in args.networks:
        ours = time_ours(name, dtype)
        work = MULTIPLY_ADDS[name]
        training = 3 * work * ours.train / (peak * jax.device_count())
        predicting = (work - SHARED_IN_PREDICTION.get(name, 0)) * ours.predict / peak
        print(f"\n{name}: {training:.0%} of that rate in training, {predicting:.0%} in prediction.")

        rows: list[list[object]] = [[f"aai-jax {dtype}", ours.train, None, ours.predict, None]]
        for library, variant in peer_variants(dtype) if args.peers else ():
            if peer := time_peer(args.peers, library, name, variant):
                assert peer.parameters == ours.parameters, "not the same network"
                train = peer.train, ours.train / peer.train
                predict = peer.predict, ours.predict / peer.predict
                rows.append([f"{library} {variant}", *train, *predict])
        print_table(["Frames/s", "Training", "Ours / this", "Prediction", "Ours / this"], rows)


if __name__ == "__main__":
    main()
