"""From utterances and a config to the state and data that the training loop takes."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from flax import traverse_util
from jaxtyping import Array, Bool, Int, PyTree
from ml_collections import ConfigDict

from aai_jax.errors import InputError
from aai_jax.inversion import networks, output_layers
from aai_jax.inversion.analyser import Analyser
from aai_jax.inversion.clips import make_examples
from aai_jax.inversion.constants import Utterance
from aai_jax.inversion.objective import Objective
from aai_jax.inversion.targets import Target
from aai_jax.inversion.variation import Variation
from aai_jax.training import losses, optimizers
from aai_jax.training.loop import Data, Key, Recipe, TrainState
from aai_jax.training.sharding import data_mesh

_VALID_CLIP_FRAMES = 64  # Long clips share the work on overlapping windows.
_VALID_BATCH_CLIPS = 4
# With less validation speech than this, what happens to be said there would decide when to stop.
ENOUGH_VALID_SECONDS = 15


class Problem(NamedTuple):
    """What is to be learnt. `train` and `valid` have a list of utterances for each speaker.

    Attributes:
        target: The first speaker's.
        start: The variables of a trained network, to begin from.
        codes: How many numbers that network gives, if the target needs another count.
    """

    network: nn.Module
    analyser: Analyser
    target: Target
    train: Sequence[Sequence[Utterance]]
    valid: Sequence[Sequence[Utterance]]
    start: PyTree = None
    codes: int = 0


def set_up(
    config: ConfigDict,
    problem: Problem,
    loss: losses.ExampleLoss | None = None,
    optimizer: optax.GradientTransformation | None = None,
) -> tuple[TrainState, Data]:
    """A `loss` or an `optimizer` takes the place of the one that the config names."""
    network, analyser = problem.network, problem.analyser
    loss = loss or losses.find(config.loss.name)
    objective = Objective(network, loss, config.loss.ssim, config.loss.cw_ssim)
    if config.voices.copies:
        variation = Variation(*analyser.front_end.spectra_and_bands(analyser.rate))
        objective = dataclasses.replace(objective, variation=variation)
    data = _data(config, problem, objective.needs_frames and problem.target.is_image)
    recipe = _recipe(config, objective, data.train.batches, optimizer, problem.start is not None)
    key, learning_rate = jax.random.PRNGKey(config.seed), config.train.learning_rate

    if hasattr(network, "solve"):
        state = TrainState.create(recipe, network.solve(data), key, learning_rate)
        return state, data.replace(held_out=None)
    state = _start(problem, recipe, data, key, learning_rate)
    if data.held_out is None:
        return state, data
    member = problem._replace(network=networks.one_member(network))
    recipe = dataclasses.replace(
        recipe, loss=dataclasses.replace(objective, network=member.network)
    )
    folds = [
        _start(member, recipe, data.fold(held_out), jax.random.fold_in(key, number), learning_rate)
        for number, held_out in enumerate(data.held_out, start=1)
    ]
    return state.replace(folds=jax.tree.map(lambda *leaves: jnp.stack(leaves), *folds)), data


def _data(config: ConfigDict, problem: Problem, with_frames: bool) -> Data:
    settings, rate = config.train, problem.analyser.rate
    if with_frames and problem.train[0][0].recording.frame_rate != rate:
        raise InputError(
            f"the model of init_from runs at {rate:.5g} fps, and at another frame rate it can "
            "only learn by the squared error; leave loss.* at its defaults"
        )
    clip_frames = max(1, round(settings.clip_seconds * rate))
    train = make_examples(
        problem.train, problem.target, clip_frames, settings.batch_size, with_frames
    )
    valid = make_examples(
        problem.valid, problem.target, _VALID_CLIP_FRAMES, _VALID_BATCH_CLIPS, with_frames
    )
    data = Data(train, valid)
    if is_enough_to_stop_on([each for own in problem.valid for each in own]):
        return data
    return data.replace(held_out=_folds(np.asarray(data.train.arrays.speaker), settings.folds))


def is_enough_to_stop_on(valid: Sequence[Utterance]) -> bool:
    seconds = sum(each.is_speech.sum() / each.recording.frame_rate for each in valid)
    return bool(seconds >= ENOUGH_VALID_SECONDS)


def _folds(speakers: Int[np.ndarray, " clips"], count: int) -> Bool[Array, "folds clips"] | None:
    """Each fold is one stretch of each speaker, since neighbouring clips are much alike."""
    if count == 1:
        raise InputError("train.folds must be 0 or at least 2, not 1")
    sizes = np.bincount(speakers)
    if not 0 < count <= sizes.min():
        return None
    folds = np.concatenate([np.arange(size) * count // size for size in sizes])
    return jnp.asarray(folds == np.arange(count)[:, None])


def _recipe(
    config: ConfigDict,
    objective: Objective,
    steps_per_epoch: int,
    optimizer: optax.GradientTransformation | None,
    is_tuning: bool,
) -> Recipe:
    settings = config.train
    mesh = data_mesh(settings.batch_size)
    recipe = Recipe(objective, settings.patience, averaging=settings.averaging, mesh=mesh)
    if optimizer is not None:
        return dataclasses.replace(recipe, optimizer=optimizers.Complete(optimizer))
    factory = optimizers.find(settings.optimizer)
    if isinstance(factory, optimizers.Adam):
        # The decay is per epoch, which makes it strong on a small corpus and weak on a large one.
        decay = settings.weight_decay / steps_per_epoch
        factory = optimizers.Adam(settings.epsilon, decay, towards_start=is_tuning)
    warmup = round(settings.warmup_epochs * steps_per_epoch)
    schedule = optimizers.Schedule(settings.schedule, warmup)
    if settings.schedule != "constant":  # Otherwise, more epochs need no other compiled code.
        decay_steps = max(1, settings.max_epochs * steps_per_epoch - warmup)
        schedule = dataclasses.replace(schedule, decay_steps=decay_steps)
    return dataclasses.replace(
        recipe, optimizer=factory, schedule=schedule, clip_norm=settings.clip_norm
    )


def _start(
    problem: Problem, recipe: Recipe, data: Data, key: Key, learning_rate: float
) -> TrainState:
    init_key, train_key = jax.random.split(key)
    shape = (problem.codes,) if problem.codes else problem.target.output_shape
    speakers = len(problem.train)
    width = data.train.arrays.features.shape[1]
    variables = networks.initialise(problem.network, width, shape, init_key)
    if problem.start is not None:
        variables = _taken_over(variables, problem.start)
    if problem.start is not None and problem.target.can_be_shared:
        layers = output_layers.solve(problem.network, variables, data)
        variables["params"][output_layers.KEY] = layers
    elif speakers > 1:
        variables["params"][output_layers.KEY] = output_layers.identities(speakers, *shape)
    params = variables.pop("params")
    return TrainState.create(recipe, params, train_key, learning_rate, variables)


def _taken_over(fresh: PyTree, trained: PyTree) -> PyTree:
    """The trained arrays, except those that the size of the image shapes."""
    known = traverse_util.flatten_dict(trained)

    def choose(path: tuple, array: Array) -> Array:
        other = known.get(path, array)
        if array.shape[:1] == (1,):  # A fold has only the first of an ensemble's members.
            other = other[:1]
        return other if other.shape == array.shape else array

    return traverse_util.path_aware_map(choose, fresh)
