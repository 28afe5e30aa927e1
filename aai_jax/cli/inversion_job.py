"""A speech-to-MRI run from end to end: data, training, scores and the report."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from tqdm import tqdm

from aai_jax import runs
from aai_jax.cli import inversion_results, sources
from aai_jax.errors import InputError
from aai_jax.inversion import fitting, front_ends, networks
from aai_jax.inversion.dataset import Dataset
from aai_jax.inversion.fitting import Heard
from aai_jax.inversion.front_ends import FrontEnd
from aai_jax.inversion.model import InversionModel, whose
from aai_jax.recording import Recording
from aai_jax.runs import RunFolder
from aai_jax.training import driver
from aai_jax.training.sharding import is_main_process

log = logging.getLogger(__name__)

_SMALLEST_SIDE = 11  # SSIM's window.


def prepare(config: ConfigDict) -> tuple[Dataset, FrontEnd]:
    """Does whatever may need the network, and fills the caches."""
    networks.build(config.model.to_dict(), (1, 1), 1.0)  # A wrong name should not wait for data.
    dataset = sources.load_dataset(config.data)
    if min(dataset.splits["train"][0].frames.shape[1:]) < _SMALLEST_SIDE:
        raise InputError(f"the frames must be at least {_SMALLEST_SIDE} pixels a side to be scored")
    return dataset, front_ends.build(config.features.to_dict())


def train(config: ConfigDict, workdir: Path) -> None:
    runs.check_resumable(workdir, config)
    dataset, front_end = prepare(config)
    with runs.claim(workdir):
        run = RunFolder.begin(workdir, config, dataset.fingerprint(), _facts(config, dataset))
        heard = {split: _hear(front_end, members) for split, members in dataset.splits.items()}
        constants = fitting.measure_constants(heard["train"], config.components)
        state, data = fitting.set_up(config, constants, heard["train"], heard["valid"])
        network = state.recipe.loss.network
        state = driver.train(
            state, data, workdir, config.train.max_epochs, constants.to_checkpoint()
        )
        params = state.best_params
        del state, data
        if is_main_process():
            frame_rate = run.facts["frame_rate"]
            model = InversionModel(
                front_end, network, params, constants, frame_rate, whose(run.facts)
            )
            inversion_results.write_results(run, workdir, model, dataset, heard)


def _facts(config: ConfigDict, dataset: Dataset) -> dict[str, Any]:
    first = dataset.splits["train"][0]
    return {
        "speaker": dataset.speaker,
        "source": Path(config.data.path).name,
        "simulated": dataset.simulated,
        "image_shape": first.frames.shape[1:],
        "frame_rate": first.frame_rate,
    }


def _hear(front_end: FrontEnd, recordings: Sequence[Recording]) -> list[Heard]:
    return [
        Heard(each, front_ends.fit_length(front_end(each.audio, each.frame_rate), len(each.frames)))
        for each in tqdm(recordings, "features", leave=False, delay=1)
    ]
