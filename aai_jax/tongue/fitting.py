"""What the tongue models share in training: rows of a fixed number, and many fits at once."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, PyTree, UInt32

from aai_jax.errors import InputError
from aai_jax.training import loop, modules, optimizers
from aai_jax.training.loop import Data, Examples, Key, Loss, Recipe, TrainState

# The paper's numbers of deformed shapes. Real shapes are repeated up to the same numbers, so an
# epoch is always as long, and code compiled for one table serves the next.
TRAIN_ROWS, VALID_ROWS = 5000, 1000
BATCH = 100  # Divides both numbers, so that no batch is padded.


@dataclasses.dataclass(frozen=True)
class Schedule:
    max_epochs: int
    patience: int
    learning_rate: float


@dataclasses.dataclass(frozen=True)
class Problem:
    """One fit that is ready to start."""

    recipe: Recipe
    params: PyTree
    data: Data
    key: Key
    collections: PyTree = None

    def start(self, learning_rate: float, optimizer: optimizers.Factory) -> TrainState:
        recipe = dataclasses.replace(self.recipe, optimizer=optimizer)
        return _create(recipe, self.params, self.key, learning_rate, self.collections)


_create = jax.jit(TrainState.create, static_argnums=0)


def repeat(
    shapes: Float[np.ndarray, "shapes lines"], rows: int, rng: np.random.Generator
) -> Float[np.ndarray, "rows lines"]:
    """Every shape equally often, to within one; a random sample if there are more than `rows`."""
    return shapes[np.resize(rng.permutation(len(shapes)), rows)]


def as_data(train: Any, valid: Any) -> Data:
    """From the arrays that a loss indexes, of TRAIN_ROWS and VALID_ROWS."""
    train, valid = jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), (train, valid))
    return Data(
        Examples(train, jnp.ones(TRAIN_ROWS), BATCH),
        Examples(valid, jnp.ones(VALID_ROWS), VALID_ROWS),
    )


def new_key(rng: np.random.Generator) -> Key:
    return jnp.asarray(rng.integers(2**32, size=2, dtype=np.uint32))


@functools.partial(jax.jit, static_argnums=(0, 1))
def initial_variables(network: nn.Module, lines: int, key: Key) -> PyTree:
    """Also holds a user's network to the contract, while a message can still be plain."""

    def round_trip(bound: nn.Module, shapes: Any) -> tuple[Any, Any]:
        codes = bound.encode(shapes, **modules.mode(network, "encode", train=False))
        return codes, bound.decode(codes, **modules.mode(network, "decode", train=False))

    outputs, variables = network.init_with_output(key, jnp.zeros((1, lines)), method=round_trip)
    if jax.tree.map(jnp.shape, outputs) != ((1, 2), (1, lines)):
        name = type(network).__name__
        raise InputError(f"{name} must encode [batch, {lines}] to [batch, 2], and decode that back")
    return variables


def fit_together(problems: Sequence[Problem], schedule: Schedule) -> list[PyTree]:
    """Runs the loop under `vmap` on problems that share a recipe; returns their best weights."""
    leaves, structure = jax.tree.flatten(problems[0].params)
    packed = _Packed(problems[0].recipe.loss, structure, tuple(map(np.shape, leaves)))
    members = [(packed.pack(problem.params), problem.data, problem.key) for problem in problems]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *members)
    recipe = dataclasses.replace(problems[0].recipe, loss=packed)
    best = _fit_all(recipe, *stacked, schedule.learning_rate, schedule.max_epochs)
    return [packed.unpack(vector, np.split) for vector in np.asarray(best)]


@dataclasses.dataclass(frozen=True)
class _Packed:
    """A loss of all weights as one vector, so that the loop compiles one update and not dozens."""

    loss: Loss
    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    def pack(self, params: PyTree) -> np.ndarray:
        return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(params)])

    def unpack(self, vector: Any, split: Callable) -> PyTree:
        pieces = split(vector, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1])
        leaves = [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]
        return jax.tree.unflatten(self.structure, leaves)

    def __call__(self, vector: Any, *batch: Any) -> Any:
        return self.loss(self.unpack(vector, jnp.split), *batch)


@functools.partial(jax.jit, static_argnums=0)
def _fit_all(
    recipe: Recipe,
    params: PyTree,
    data: Data,
    keys: UInt32[Array, "fits 2"],
    learning_rate: float,
    max_epochs: int,
) -> PyTree:
    def fit(params: PyTree, data: Data, key: Key) -> PyTree:
        state = TrainState.create(recipe, params, key, learning_rate)
        return loop.fit(state, data, max_epochs).best_params

    return jax.vmap(fit)(params, data, keys)
