"""Train a network of your own, compare it with the inverter, and plot both.

python examples/compare_own_network.py              # on the simulated speaker
python examples/compare_own_network.py my_corpus    # on your recordings

It prints a table of scores and writes runs/comparison-DATA/comparison.png. Run again, it resumes.
"""

import argparse
from pathlib import Path

import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float
from matplotlib.figure import Figure
from ml_collections import ConfigDict

import aai_jax
from aai_jax.data.waveforms import SAMPLE_RATE
from aai_jax.inversion.images import scale_frames


class ConvNet(nn.Module):
    """One convolution over time, with batch normalisation and dropout.

    It predicts each frame's coefficients in the image basis that the inverter's config asks for.
    """

    output_shape: tuple[int, ...]  # Filled in from the data.
    width: int  # Filled in from config.model.width.
    context = (4, 4)  # The input has this many extra frames before and after.

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch window features"], train: bool
    ) -> Float[Array, "batch time components"]:
        x = nn.Conv(self.width, (sum(self.context) + 1,), padding="VALID")(x)
        x = nn.gelu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(x))
        x = nn.Dropout(0.1, deterministic=not train)(x)
        # With zero weights, training starts from the mean frame.
        return nn.Dense(self.output_shape[0], kernel_init=nn.initializers.zeros)(x)


def compare(corpus: aai_jax.Corpus, config: ConfigDict, workdir: Path) -> dict[str, aai_jax.Run]:
    """Trains both networks on the same features, split and seed, and shows the results."""
    inverter = aai_jax.train(config, workdir / "inverter", data=corpus, report=False)
    own = aai_jax.train(config, workdir / "own", data=corpus, network=ConvNet, report=False)
    print(aai_jax.table(inverter, own))

    runs = {"inverter": inverter, "ConvNet": own}
    plot(corpus, runs).savefig(workdir / "comparison.png", dpi=150)
    return runs


def plot(corpus: aai_jax.Corpus, runs: dict[str, aai_jax.Run]) -> Figure:
    """The learning curves, beside five test frames and each network's prediction of them."""
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(2, 3))
    if corpus.simulated:
        figure.suptitle("Simulated data")

    curves = left.subplots()
    for name, run in runs.items():
        epochs = [row["epoch"] for row in run.history]
        losses = [row["valid_loss"] for row in run.history]
        curves.plot(epochs, losses, label=f"{name}: test r² {run.scores['test']['r2']:.2f}")
    curves.set(xlabel="epoch", ylabel="validation loss (MSE)")
    curves.legend()

    recording = corpus.test[0]
    videos = {"truth": scale_frames(recording.frames)}  # Each frame in 0..1, as predictions are.
    for name, run in runs.items():
        videos[name] = run.model.predict(recording.audio, SAMPLE_RATE)
    shown = (len(recording.frames) * np.linspace(0.2, 0.8, 5)).astype(int)

    grid = right.subplots(len(videos), len(shown), subplot_kw={"xticks": [], "yticks": []})
    for row, (name, video) in zip(grid, videos.items(), strict=True):
        row[0].set_ylabel(name)
        for panel, frame in zip(row, shown, strict=True):
            panel.imshow(video[frame], cmap="gray", vmin=0, vmax=1)
    for panel, frame in zip(grid[0], shown, strict=True):
        panel.set_title(f"{frame / recording.frame_rate:.1f} s")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare a small ConvNet with the inverter.")
    parser.add_argument("data", type=Path, nargs="?", default="phantom", help="your recordings")
    data = parser.parse_args().data

    corpus = aai_jax.load_corpus(data)
    print(corpus)
    config = aai_jax.presets.inverter()
    config.model.members = 1  # One network on each side; the inverter's default averages three.
    workdir = Path("runs", f"comparison-{data.stem}")
    compare(corpus, config, workdir)
    print(f"Figure: {workdir / 'comparison.png'}")


if __name__ == "__main__":
    main()
