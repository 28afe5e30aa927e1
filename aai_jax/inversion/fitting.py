"""From recordings and a config to the state and data that the training loop takes."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, PyTree
from ml_collections import ConfigDict
from scipy.linalg import block_diag

from aai_jax.errors import InputError
from aai_jax.inversion import networks
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.front_ends import FrontEnd, Rows, fit_length, spectra_per_frame
from aai_jax.inversion.images import Basis, mean_frame
from aai_jax.inversion.model import Constants
from aai_jax.inversion.objective import Objective
from aai_jax.inversion.speech import Voice, speech_mask
from aai_jax.inversion.subspace import principal_axes, sample
from aai_jax.recording import Recording
from aai_jax.training.loop import Data, Examples, Key, Recipe, TrainState
from aai_jax.training.sharding import data_mesh

_VALID_CLIP_FRAMES = 64  # Long clips share the work on overlapping windows.
_VALID_BATCH_CLIPS = 4
_MEL_GAIN = 2  # So that an encoder's strongest axes do not drown it.


class Heard(NamedTuple):
    """A recording with a row of features for each frame."""

    recording: Recording
    rows: Rows


def hear(front_end: FrontEnd, recording: Recording) -> Heard:
    rows = front_end(recording.audio, recording.frame_rate)
    return Heard(recording, fit_length(rows, len(recording.frames)))


def measure_constants(config: ConfigDict, train: Sequence[Heard]) -> Constants:
    """Everything that normalises a model, from the training split alone."""
    frames = sum(len(rows) for _, rows in train)
    mean = sum(rows.sum(axis=0, dtype=np.float64) for _, rows in train) / frames
    variance = sum(np.square(rows - mean).sum(axis=0) for _, rows in train) / frames
    videos = [recording.frames for recording, _ in train]
    masks = [speech_mask(recording) for recording, _ in train]
    if not any(mask.any() for mask in masks):
        raise InputError("the training recordings are silent")
    basis = Basis.fit(videos, config.components) if config.components else None
    constants = Constants(
        feature_mean=np.asarray(mean, np.float32),
        feature_scale=np.sqrt(variance).clip(min=1e-6).astype(np.float32),
        mean_frame=mean_frame(videos) if basis is None else basis.mean,
        mean_speech_frame=mean_frame(
            video[mask] for video, mask in zip(videos, masks, strict=True)
        ),
        voice=Voice.fit(recording.audio for recording, _ in train),
        basis=basis,
    )
    if config.features.name != "encoder":
        return constants
    standard = constants.standardise(sample([rows for _, rows in train]))
    mel_columns = config.features.bands * spectra_per_frame(train[0].recording.frame_rate)
    return constants._replace(projection=_projection(standard, mel_columns, config.encoder_axes))


def _projection(
    standard: Rows, mel_columns: int, axes: int
) -> Float[np.ndarray, "features inputs"]:
    """Reduces an encoder's thousands of columns to principal axes, and passes log-mel through."""
    found, scale = principal_axes(standard[:, :-mel_columns], axes)
    mel = _MEL_GAIN * np.eye(mel_columns, dtype=np.float32)
    return block_diag(found.T / scale, mel)


def set_up(
    config: ConfigDict, constants: Constants, train: Sequence[Heard], valid: Sequence[Heard]
) -> tuple[TrainState, Data]:
    frame_rate = train[0].recording.frame_rate
    network = networks.build(config.model.to_dict(), constants.output_shape, frame_rate)
    objective = Objective(network, **config.loss)

    def examples(split: Sequence[Heard], length: int, batch_size: int) -> Examples:
        return make_examples(
            [constants.standardise(rows) for _, rows in split],
            [recording.frames for recording, _ in split],
            length=length,
            batch_size=batch_size,
            basis=constants.basis,
            with_pixels=constants.basis is None or objective.is_structural,
        )

    clip_frames = max(1, round(config.train.clip_seconds * frame_rate))
    data = Data(
        train=examples(train, clip_frames, config.train.batch_size),
        valid=examples(valid, _VALID_CLIP_FRAMES, _VALID_BATCH_CLIPS),
    )
    init_key, train_key = jax.random.split(jax.random.PRNGKey(config.seed))
    if hasattr(network, "solve"):
        params = network.solve(data.train.arrays, data.valid.arrays)
    else:
        frames, inputs = sum(networks.context_of(network)) + 1, data.train.arrays.features.shape[1]
        params = _initialise(
            network, constants.output_shape, init_key, np.zeros((1, frames, inputs), np.float32)
        )
    recipe = Recipe(
        objective,
        patience=config.train.patience,
        epsilon=config.train.epsilon,
        # Per epoch, so that a small corpus is held back more than a large one.
        weight_decay=config.train.weight_decay / data.train.batches,
        averaging=config.train.averaging,
        mesh=data_mesh(),
    )
    return TrainState.create(recipe, params, train_key, config.train.learning_rate), data


@functools.partial(jax.jit, static_argnums=(0, 1))
def _initialise(
    network: nn.Module, shape: tuple[int, ...], key: Key, heard: Float[Array, "1 heard inputs"]
) -> PyTree:
    """Also holds a user's network to the contract, where the message can still be plain."""
    drawn, variables = network.init_with_output(key, heard)
    name = type(network).__name__
    if np.shape(drawn) != (1, 1, *shape):
        raise InputError(
            f"{name} turns {heard.shape}, one frame and its context, into {np.shape(drawn)}; "
            f"it must give {(1, 1, *shape)}"
        )
    if others := sorted(set(variables) - {"params"}):
        raise InputError(f"{name} keeps {others[0]}, but only params are trained; use LayerNorm")
    return variables["params"]
