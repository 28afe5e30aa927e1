"""What the peers share: `python -m benchmarks.peers.NAME NETWORK VARIANT STEPS` prints JSON."""

import functools
import json
import sys
import time
from collections.abc import Callable

import numpy as np

BATCH, FEATURES, WINDOW, SIDE = 128, 25, 10, 68
PREDICTION_BATCHES = (64, 128, 512)  # A peer gets whichever suits it best.
REPEATS = 3

Work = Callable[[], object]
Predict = Callable[[int], object]  # In batches of this size.
# (network, variant, features, images) -> (train for an epoch, predict every frame, parameters)
SetUp = Callable[[str, str, np.ndarray, np.ndarray], tuple[Work, Predict, int]]


def serve(set_up: SetUp) -> None:
    """Times one network. Its windows are cut and its images scaled before the clock starts."""
    network, variant, steps = sys.argv[1:]
    frames = int(steps) * BATCH
    rng = np.random.default_rng(0)
    window = (WINDOW, FEATURES) if network == "lstm" else (FEATURES,)
    features = rng.standard_normal((frames, *window), np.float32)
    images = rng.random((frames, SIDE * SIDE), np.float32)
    train, predict, parameters = set_up(network, variant, features, images)
    predicting = min(_best_time(functools.partial(predict, size)) for size in PREDICTION_BATCHES)
    rates = {"train": frames / _best_time(train), "predict": frames / predicting}
    print(json.dumps(rates | {"parameters": parameters}))


def _best_time(work: Work) -> float:
    work()
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
