"""Trials that differ only in numbers, trained as one stack under `vmap`."""

import contextlib
import functools
import time
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from aai_jax.training import driver, loop
from aai_jax.training.journal import Journal
from aai_jax.training.loop import Data, TrainState
from aai_jax.training.numbers import numbers_of, with_numbers
from aai_jax.training.sharding import replicate


def train_together(trainings: Sequence[driver.Training]) -> list[TrainState]:
    """The state in which each trial stops, as it would have alone. All must have the same data.

    A trial that has stopped or diverged stays in the stack, since a smaller stack would have to be
    compiled again, but nothing more of it is kept.
    """
    data = replicate(trainings[0].data, trainings[0].state.recipe.mesh)
    states = [driver.begin(each, data) for each in trainings]
    trials = stack(states)
    with contextlib.ExitStack() as open_files:
        journals = [
            open_files.enter_context(
                Journal(each.workdir, driver.row(state, data), each.constants, len(states))
            )
            for each, state in zip(trainings, states, strict=True)
        ]
        running = [
            index
            for index, state in enumerate(states)
            if not state.stopped and state.epoch < trainings[index].max_epochs
        ]
        while running:
            began = time.perf_counter()
            trials = run_epoch(trials, data)
            losses, stopped = jax.device_get((_losses(trials, data), trials.stopped))
            seconds = time.perf_counter() - began
            for index in list(running):
                row = driver.as_row({name: it[index] for name, it in losses.items()}, seconds)
                journals[index].log(row)
                if stopped[index] or row["epoch"] >= trainings[index].max_epochs:
                    states[index] = unstack(trials, index, like=states[index])
                    running.remove(index)
                    journals[index].save(states[index])
                elif journals[index].is_due:
                    journals[index].save(unstack(trials, index, like=states[index]))
        for journal, state in zip(journals, states, strict=True):
            journal.finish(state)
    return states


@functools.partial(jax.jit, donate_argnums=0)
def run_epoch(trials: TrainState, data: Data) -> TrainState:
    return jax.vmap(loop.run_epoch, (0, None))(trials, data)


def stack(states: Sequence[TrainState]) -> TrainState:
    """One state with a leading axis of trials. Their recipes may differ only in numbers."""
    return _stack(list(map(_with_traced_numbers, states)))


def unstack(trials: TrainState, index: int, like: TrainState) -> TrainState:
    """One trial, with the recipe of `like`."""
    return _with_recipe_of(like, _take(trials, jnp.int32(index)))


_losses = jax.jit(jax.vmap(driver.losses, (0, None)))


@jax.jit
def _stack(states: list[TrainState]) -> TrainState:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *states)


@jax.jit
def _take(trials: TrainState, index: Int[Array, ""]) -> TrainState:
    return jax.tree.map(lambda leaf: leaf[index], trials)


def _with_traced_numbers(state: TrainState) -> TrainState:
    """Moves the recipe's numbers into the state, which leaves all the trials with one recipe."""
    numbers = numbers_of(state.recipe)
    return state.replace(
        recipe=with_numbers(state.recipe, jax.tree.map(lambda _: 1.0, numbers)),
        numbers=jax.tree.map(lambda it: jnp.full(state.step.shape, it, jnp.float32), numbers),
        folds=state.folds and _with_traced_numbers(state.folds),
    )


def _with_recipe_of(like: TrainState, state: TrainState) -> TrainState:
    folds = like.folds and state.folds and _with_recipe_of(like.folds, state.folds)
    return state.replace(recipe=like.recipe, numbers=None, folds=folds)
