"""From utterances and a config to the state and data that the training loop takes."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from jaxtyping import Array, Bool
from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.inversion import networks
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.constants import Constants, Utterance
from aai_jax.inversion.objective import Objective
from aai_jax.training import losses, optimizers
from aai_jax.training.loop import Data, Examples, Key, Recipe, TrainState
from aai_jax.training.sharding import data_mesh

_VALID_CLIP_FRAMES = 64  # Long clips share the work on overlapping windows.
_VALID_BATCH_CLIPS = 4
# With less validation speech than this, what happens to be said there would decide when to stop.
ENOUGH_VALID_SECONDS = 15


def set_up(
    config: ConfigDict,
    network: nn.Module,
    constants: Constants,
    train: Sequence[Utterance],
    valid: Sequence[Utterance],
    loss: losses.ExampleLoss | None = None,
    optimizer: optax.GradientTransformation | None = None,
) -> tuple[TrainState, Data]:
    """A `loss` or an `optimizer` takes the place of the one that the config names."""
    frame_rate = train[0].recording.frame_rate
    loss = loss or losses.find(config.loss.name)
    objective = Objective(network, loss, config.loss.ssim, config.loss.cw_ssim)

    def examples(split: Sequence[Utterance], length: int, batch_size: int) -> Examples:
        return make_examples(
            [constants.standardise(each.features) for each in split],
            [each.recording.frames for each in split],
            constants.target,
            length=length,
            batch_size=batch_size,
            with_frames=objective.needs_frames,
        )

    clip_frames = max(1, round(config.train.clip_seconds * frame_rate))
    data = Data(
        train=examples(train, clip_frames, config.train.batch_size),
        valid=examples(valid, _VALID_CLIP_FRAMES, _VALID_BATCH_CLIPS),
    )
    if sum(each.is_speech.sum() for each in valid) < ENOUGH_VALID_SECONDS * frame_rate:
        data = data.replace(held_out=_folds(len(data.train.weights), config.train.folds))
    recipe = _recipe(config, objective, data.train.batches, optimizer)
    key, learning_rate = jax.random.PRNGKey(config.seed), config.train.learning_rate

    if hasattr(network, "solve"):
        state = TrainState.create(recipe, network.solve(data), key, learning_rate)
        return state, data.replace(held_out=None)
    state = _start(network, recipe, data, key, learning_rate)
    if data.held_out is None:
        return state, data
    member = networks.one_member(network)
    fold_recipe = dataclasses.replace(recipe, loss=dataclasses.replace(objective, network=member))
    fold_keys = [jax.random.fold_in(key, 1 + fold) for fold in range(len(data.held_out))]
    folds = [_start(member, fold_recipe, data, each, learning_rate) for each in fold_keys]
    return state.replace(folds=jax.tree.map(lambda *leaves: jnp.stack(leaves), *folds)), data


def _folds(clips: int, count: int) -> Bool[Array, "folds clips"] | None:
    """Each fold is one stretch, since neighbouring clips are much alike."""
    if count == 1:
        raise InputError("train.folds must be 0 or at least 2, not 1")
    if not 0 < count <= clips:
        return None
    return jnp.asarray(np.arange(clips) * count // clips == np.arange(count)[:, None])


def _recipe(
    config: ConfigDict,
    objective: Objective,
    steps_per_epoch: int,
    optimizer: optax.GradientTransformation | None,
) -> Recipe:
    settings = config.train
    mesh = data_mesh(settings.batch_size)
    recipe = Recipe(objective, settings.patience, averaging=settings.averaging, mesh=mesh)
    if optimizer is not None:
        return dataclasses.replace(recipe, optimizer=optimizers.Complete(optimizer))
    factory = optimizers.find(settings.optimizer)
    if isinstance(factory, optimizers.Adam):
        # The decay is per epoch, which makes it strong on a small corpus and weak on a large one.
        factory = optimizers.Adam(settings.epsilon, settings.weight_decay / steps_per_epoch)
    warmup = round(settings.warmup_epochs * steps_per_epoch)
    schedule = optimizers.Schedule(settings.schedule, warmup)
    if settings.schedule != "constant":  # Otherwise, more epochs need no other compiled code.
        decay_steps = max(1, settings.max_epochs * steps_per_epoch - warmup)
        schedule = dataclasses.replace(schedule, decay_steps=decay_steps)
    return dataclasses.replace(
        recipe, optimizer=factory, schedule=schedule, clip_norm=settings.clip_norm
    )


def _start(
    network: nn.Module, recipe: Recipe, data: Data, key: Key, learning_rate: float
) -> TrainState:
    init_key, train_key = jax.random.split(key)
    clips = data.train.arrays
    shapes = clips.features.shape[1], clips.target.output_shape
    collections = networks.initialise(network, *shapes, init_key)
    params = collections.pop("params")
    return TrainState.create(recipe, params, train_key, learning_rate, collections)
