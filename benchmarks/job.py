"""Whole commands, from cold processes: time, memory, and the paper's own tool chain beside them.

    python -m benchmarks.job whole --peers PYTHON    # a full-size speaker, raw files to scores
    python -m benchmarks.job cold                    # --help, the demo, and predict
    python -m benchmarks.job race --data PATH --peers PYTHON    # the inverter and the LSTM
    python -m benchmarks.job large                   # time and memory on very large corpora
    python -m benchmarks.job sweep --data PATH       # twelve short trials beside one run

Without --data, the data is the phantom's, so it is simulated.
"""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import aai_jax
from aai_jax import phantom
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.formats.audio import write_wav
from aai_jax.formats.video_writing import write_video
from aai_jax.training.history import read_history
from benchmarks.features import sptk_mgc_lsp
from benchmarks.timing import best_time, hardware, once, print_table
from benchmarks.training import time_peer

RUN = Path(__file__).parents[1] / "run.py"
FRAMES = {"train": 86 * 603, "valid": 4 * 603, "test": 2 * 603}  # 26 s each
EPOCHS = (10, 25)

Row = list[object]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def command(*words: object, **environment: str) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, RUN, *map(str, words)], env=os.environ | environment
    ) as it:
        _, status, usage = os.wait4(it.pid, 0)
    if status:
        sys.exit(f"failed: {words}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss / 2**20)


def train(config: str, data: Path, epochs: int, *settings: str) -> tuple[Cost, float, float]:
    """From raw files. Also the last epoch's seconds, and those of all else, compiling included."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--config.data.path={data}", f"--config.train.max_epochs={epochs}"
        words = f"--config={config}", *flags, *settings, f"--workdir={folder}/run"
        cost = command(*words, TFDS_DATA_DIR=folder)
        epoch = read_history(Path(folder, "run"))[-1]["seconds"]
    return cost, epoch, cost.seconds - epochs * epoch


def peers_fixed_seconds() -> float:
    """SPTK on every frame, then scikit-image and pyssim on the test frames: samples, scaled up."""
    import ssim
    from PIL import Image
    from skimage.metrics import structural_similarity

    sample = phantom.recording(0, 8)

    def score() -> None:
        for a, b in zip(sample.frames, sample.frames[::-1], strict=True):
            structural_similarity(a, b, gaussian_weights=True, use_sample_covariance=False)
            ssim.SSIM(Image.fromarray(a)).cw_ssim_value(Image.fromarray(b))

    analysing = once(lambda: sptk_mgc_lsp(sample.audio)) * sum(FRAMES.values())
    return (analysing + once(score) * FRAMES["test"]) / len(sample.frames)


def whole(scratch: Path, peers: str) -> Iterator[Row]:
    command("phantom", f"--out={scratch}/speaker.zip", "--recordings=92", "--seconds=26")
    their_fixed = peers_fixed_seconds()
    for name in ("fcdnn", "cnn", "lstm"):
        cost, epoch, fixed = train(f"{name}_m1", scratch / "speaker.zip", 2)
        keras = time_peer(peers, "keras", name, "default")
        their_epoch = FRAMES["train"] / keras.train + FRAMES["valid"] / keras.predict
        gains = [(their_fixed + n * their_epoch) / (fixed + n * epoch) for n in EPOCHS]
        yield [name, cost.gigabytes, fixed, epoch, their_fixed, their_epoch, *gains]


def race(scratch: Path, data: str, peers: str) -> Iterator[Row]:
    """Seconds to the LSTM's best validation loss. Keras's are its rate, over as many epochs."""
    for config, epochs in (("lstm_m1", 100), ("inverter", 6)):
        flags = f"--config.data.path={data}", f"--config.train.max_epochs={epochs}"
        empty = {"JAX_COMPILATION_CACHE_DIR": f"{scratch}/empty"}
        command(f"--config={config}", *flags, f"--workdir={scratch / config}", **empty)
    best = min(read_history(scratch / "lstm_m1"), key=lambda row: row["valid_loss"])
    frames = sum(len(each.frames) for each in aai_jax.load_corpus(data).train)
    keras = time_peer(peers, "keras", "lstm", "default")
    yield ["LSTM, Keras", best["epoch"], best["epoch"] * frames / keras.train, None]
    speech = phantom.recording(0, 60).audio
    for config in ("lstm_m1", "inverter"):
        history = read_history(scratch / config)
        reached = next(row["epoch"] for row in history if row["valid_loss"] <= best["valid_loss"])
        predict = functools.partial(aai_jax.load(scratch / config).predict, speech, SAMPLE_RATE)
        yield [
            config,
            reached,
            sum(row["seconds"] for row in history[:reached]),
            60 / best_time(predict),
        ]


def cold(scratch: Path) -> Iterator[Row]:
    def quickest(*words: object) -> Cost:
        return min(command(*words) for _ in range(3))

    yield ["--help", quickest("--help").seconds, None]
    empty = {"JAX_COMPILATION_CACHE_DIR": f"{scratch}/empty"}
    yield ["demo, nothing cached", *command("--config=demo", f"--workdir={scratch}/demo", **empty)]
    tiny = "--config.data.path=phantom", "--config.data.phantom_seconds=10"
    command("--config=lstm_m1", *tiny, "--config.train.max_epochs=1", f"--workdir={scratch}/lstm")
    speech = phantom.recording(100, 60).audio
    write_wav(scratch / "3 s.wav", speech[:60_000])
    write_wav(scratch / "an hour.wav", np.tile(speech, 60))
    for run in ("lstm", "demo"):
        words = "predict", f"--workdir={scratch / run}", f"--out={scratch}/out.mp4", "--overwrite"
        yield [f"predict, {run}, 3 s", *quickest(*words, scratch / "3 s.wav")]
        yield [f"predict, {run}, an hour", *command(*words, "--true_size", scratch / "an hour.wav")]


def large(scratch: Path) -> Iterator[Row]:
    """Each speaker has 40 minutes, as in USC-TIMIT. Four recordings are simulated, and repeated."""
    for speakers, scale in ((10, 1), (2, 1), (2, 2)):
        corpus = scratch / f"{speakers}x{scale}"
        for speaker, index in itertools.product(range(speakers), range(4)):
            each = phantom.recording(index, 26, speaker=speaker)
            frames = each.frames.repeat(scale, 1).repeat(scale, 2)
            first = corpus / f"person{speaker}" / f"text{index}.avi"
            write_video(first, frames, each.frame_rate, each.audio)
            for copy in range(index + 4, 92, 4):
                first.with_stem(f"text{copy}").hardlink_to(first)
        cost, epoch, fixed = train("inverter", corpus, 1, "--config.data.speaker=all")
        yield [speakers, "{}x{}".format(*frames.shape[1:]), cost.gigabytes, fixed, epoch]


def sweep(scratch: Path, data: str) -> Iterator[Row]:
    """`learning_rate` with one epoch and one member, so that little but the overhead is left."""
    flags = [
        f"--config.data.path={data}",
        "--config.train.max_epochs=1",
        "--config.model.members=1",
    ]
    rates = (RUN.parent / "configs" / "sweeps" / "learning_rate.py").read_text()
    for config in ("inverter", "inverter_ssl"):
        trials = scratch / f"rates_{config}.py"
        trials.write_text(rates.replace("presets.inverter()", f"presets.{config}()"))
        # The first run fills the caches of prepared data and compiled code.
        _, one = (
            command(f"--config={config}", *flags, f"--workdir={scratch}/{config}_{turn}").seconds
            for turn in range(2)
        )
        twelve = command("sweep", f"--config={trials}", *flags, f"--workdir={scratch / config}")
        yield [config, one, twelve.seconds, twelve.seconds / one]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("whole", "race", "cold", "large", "sweep"))
    parser.add_argument("--data", default="", help="a folder of recordings")
    parser.add_argument("--peers", help="a Python with benchmarks/peers/requirements.txt")
    args = parser.parse_args()
    if args.study in ("whole", "race") and not args.peers:
        parser.error(f"{args.study} needs --peers")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.study == "whole":
            header = ["Network", "GB", "Ours, once", "an epoch", "Peers, once", "an epoch"]
            header += [f"Gain, {count} epochs" for count in EPOCHS]
            print_table(header, whole(scratch, args.peers))
        elif args.study == "race":
            header = ["Model", "Epochs", "Seconds, compiling included", "Predicts, x real time"]
            print_table(header, race(scratch, args.data, args.peers))
        elif args.study == "sweep":
            header = ["Config", "One run (s)", "Twelve trials (s)", "Ratio"]
            print_table(header, sweep(scratch, args.data or "phantom"))
        elif args.study == "cold":
            print_table(["Command", "Seconds", "GB"], cold(scratch))
        else:
            print_table(
                ["Speakers", "Pixels", "GB", "All but training", "An epoch"], large(scratch)
            )
    print(hardware())


if __name__ == "__main__":
    main()
