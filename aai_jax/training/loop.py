"""The training loop, as pure functions of a state and data that are already on the device.

Several seeds are a `vmap` of these functions. Stages are successive calls.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PyTree, UInt32

from aai_jax.training import optimizers
from aai_jax.training.numbers import Numbers, with_numbers
from aai_jax.training.sharding import map_members, shard_batch

Key = UInt32[Array, "2"]
Extras = dict[str, Float[Array, "..."]]

# Folds are other networks than the one that is kept. Their loss wanders by about this share once it
# has levelled off, and to follow that would only pick a later, more overfitted epoch.
_LEAST_GAIN_WITH_FOLDS = 0.01


class Losses(NamedTuple):
    """What a loss returns if it has more to give than a number for each example."""

    values: Float[Array, " batch"]
    extras: Extras  # Further numbers for each example, whose means are logged.
    collections: PyTree  # The network's updated state, such as batch statistics.


# loss(params, arrays, indices, key) gathers the examples itself and gives a loss for each. The key
# is None in validation. Where the state has collections, they are a fifth argument. Use a
# module-level function or a frozen dataclass, so that equal losses share their compiled code.
Loss = Callable[..., Float[Array, " batch"] | Losses]


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What is fixed at compile time."""

    loss: Loss
    patience: int
    optimizer: optimizers.Factory = dataclasses.field(default_factory=optimizers.Adam)
    schedule: optimizers.Schedule = dataclasses.field(default_factory=optimizers.Schedule)
    clip_norm: float = 0.0  # The largest global norm of the gradients; 0: no limit.
    averaging: float = 0.0  # Decay of a moving average of the weights, which is what is kept.
    mesh: Mesh | None = None  # Devices that share each batch.
    traceable: ClassVar = ("loss", "optimizer")

    def transformation(self, learning_rate: Float[Array, ""]) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity()
        return optax.chain(clip, self.optimizer(learning_rate))


class Examples(struct.PyTreeNode):
    """One split: whatever arrays the loss indexes, and each example's weight (0 leaves it out)."""

    arrays: Any
    weights: Float[Array, " examples"]
    batch_size: int = struct.field(pytree_node=False)

    @property
    def batches(self) -> int:
        return -(-self.weights.shape[-1] // self.batch_size)

    def batched(
        self, order: Int[Array, " examples"]
    ) -> tuple[Int[Array, "batches batch"], Float[Array, "batches batch"]]:
        """Indices and weights. The last batch is filled up with weightless examples."""
        filler = (0, self.batches * self.batch_size - len(order))
        # Different examples, since copies of one would skew a network's batch statistics.
        indices, weights = jnp.pad(order, filler, "wrap"), jnp.pad(self.weights[order], filler)
        return indices.reshape(self.batches, -1), weights.reshape(self.batches, -1)


class Data(struct.PyTreeNode):
    """`held_out` marks the training examples on which each fold validates, if there are folds."""

    train: Examples
    valid: Examples
    held_out: Bool[Array, "folds examples"] | None = None

    def fold(self, held_out: Bool[Array, " examples"]) -> "Data":
        train = self.train
        return Data(
            train.replace(weights=train.weights * ~held_out),
            train.replace(weights=train.weights * held_out),
        )


class TrainState(struct.PyTreeNode):
    """Everything that changes in training.

    `folds` is a stack of states that train in step with this one, each without a part of the
    training examples. Their losses on those parts and the validation loss decide when to stop.
    """

    recipe: Recipe = struct.field(pytree_node=False)
    key: Key
    learning_rate: Float[Array, ""]
    params: PyTree
    collections: PyTree  # Flax's collections other than `params`.
    opt_state: optax.OptState
    averaged_params: PyTree | None
    step: Int[Array, ""]
    epoch: Int[Array, ""]  # How many are complete.
    train_loss: Float[Array, ""]  # Summed through an epoch; its mean once it is complete.
    valid_loss: Float[Array, ""]
    train_extras: Extras
    valid_extras: Extras
    best_params: PyTree
    best_collections: PyTree
    best_loss: Float[Array, ""]
    best_epoch: Int[Array, ""]
    stopped: Bool[Array, ""]  # Patience ran out, or the loss is no longer a number.
    folds: "TrainState | None" = None
    numbers: Numbers | None = None  # In a stack of trials, these replace the recipe's own.

    @classmethod
    def create(
        cls,
        recipe: Recipe,
        params: PyTree,
        key: Key,
        learning_rate: Float[ArrayLike, ""],
        collections: PyTree = None,
    ) -> "TrainState":
        def copy(tree: PyTree) -> PyTree:  # The state is donated, so no two fields share a buffer.
            return jax.tree.map(jnp.array, tree)

        return cls(
            recipe=recipe,
            key=jnp.array(key),
            learning_rate=jnp.float32(learning_rate),
            params=copy(params),
            collections=copy(collections or {}),
            opt_state=copy(recipe.transformation(jnp.float32(learning_rate)).init(params)),
            averaged_params=copy(params) if recipe.averaging else None,
            step=jnp.int32(0),
            epoch=jnp.int32(0),
            train_loss=jnp.float32(0),
            valid_loss=jnp.float32(jnp.inf),
            train_extras={},
            valid_extras={},
            best_params=copy(params),
            best_collections=copy(collections or {}),
            best_loss=jnp.float32(jnp.inf),
            best_epoch=jnp.int32(0),
            stopped=jnp.bool_(False),
        )

    @property
    def own_recipe(self) -> Recipe:
        return with_numbers(self.recipe, self.numbers or {})

    def losses(
        self, params: PyTree, examples: Examples, indices: Int[Array, " batch"], key: Key | None
    ) -> Losses:
        """The recipe's loss, whichever of its forms it has."""
        arguments = params, examples.arrays, shard_batch(indices, self.recipe.mesh), key
        if self.collections:
            result = self.own_recipe.loss(*arguments, self.collections)
        else:
            result = self.own_recipe.loss(*arguments)
        return result if isinstance(result, Losses) else Losses(result, {}, self.collections)


def epoch_order(state: TrainState, data: Data) -> Int[Array, " examples"]:
    """The current epoch's shuffle of the training examples."""
    order_key, _ = jax.random.split(state.key)
    key = jax.random.fold_in(order_key, state.epoch)
    return jax.random.permutation(key, len(data.train.weights))


def train_steps(
    state: TrainState,
    data: Data,
    steps: int | Int[Array, ""],
    order: Int[Array, " examples"] | None = None,
) -> TrainState:
    """Takes the next `steps` steps, which must not go past the end of the current epoch.

    Several calls in one epoch can share its `epoch_order`, which takes as long as a step or two.
    """
    train, folds = data.train, state.folds
    _, step_key = jax.random.split(state.key)
    order = epoch_order(state, data) if order is None else order
    indices, weights = train.batched(order)
    total_weight = train.weights.sum()

    def step(_: int | Int[Array, ""], state: TrainState) -> TrainState:
        batch = state.step % train.batches

        def mean_loss(params: PyTree) -> tuple[Float[Array, ""], Losses]:
            key = jax.random.fold_in(step_key, state.step)
            losses = state.losses(params, train, indices[batch], key)
            batch_weight = jnp.maximum(weights[batch].sum(), 1e-30)
            return jnp.sum(losses.values * weights[batch]) / batch_weight, losses

        def accumulate(so_far: Float[Array, ""], values: Float[Array, " batch"]) -> Array:
            return (
                jnp.where(batch == 0, 0, so_far) + jnp.sum(values * weights[batch]) / total_weight
            )

        (loss, losses), gradients = jax.value_and_grad(mean_loss, has_aux=True)(state.params)
        state = _apply_gradients(state, loss, gradients, lambda params: mean_loss(params)[0])
        return state.replace(
            collections=losses.collections,
            train_loss=accumulate(state.train_loss, losses.values),
            train_extras={
                name: accumulate(so_far, losses.extras[name])
                for name, so_far in state.train_extras.items()
            },
        )

    state = jax.lax.fori_loop(0, steps, step, state.replace(folds=None))
    if folds is not None:
        folds = map_members(
            lambda fold, held_out: train_steps(fold, data.fold(held_out), steps, order),
            folds,
            data.held_out,
        )
    return state.replace(epoch=state.step // train.batches, folds=folds)


def _apply_gradients(
    state: TrainState, loss: Float[Array, ""], gradients: PyTree, loss_at: Callable
) -> TrainState:
    recipe = state.own_recipe
    optimizer = recipe.transformation(state.learning_rate * recipe.schedule(state.step))
    # Line searches and plateau rules read the keywords; other optimisers ignore them.
    updates, opt_state = optimizer.update(
        gradients, state.opt_state, state.params, value=loss, grad=gradients, value_fn=loss_at
    )
    params = optax.apply_updates(state.params, updates)
    averaged = None
    if recipe.averaging:
        # The average is short at first, so that it does not cling to the starting weights.
        decay = jnp.minimum(recipe.averaging, (1 + state.step) / (10 + state.step))
        averaged = optax.incremental_update(params, state.averaged_params, 1 - decay)
    return state.replace(
        params=params, opt_state=opt_state, averaged_params=averaged, step=state.step + 1
    )


def validate(state: TrainState, data: Data) -> TrainState:
    """Scores the validation split, keeps the weights if they are the best, and spends patience.

    A stopped state keeps its best weights for good, so that under `vmap` each member ends as it
    would have alone.
    """
    valid, recipe = data.valid, state.recipe
    params = state.averaged_params if recipe.averaging else state.params

    def weighted_sums(batch: tuple[Array, Array]) -> tuple[Float[Array, ""], Extras]:
        indices, weights = batch
        losses = state.losses(params, valid, indices, None)
        return jax.tree.map(lambda values: jnp.sum(values * weights), losses[:2])

    sums = jax.lax.map(weighted_sums, valid.batched(jnp.arange(len(valid.weights))))
    valid_loss, extras = jax.tree.map(lambda each: each.sum() / valid.weights.sum(), sums)
    state = state.replace(
        valid_loss=valid_loss,
        valid_extras=extras,
        train_extras=state.train_extras or optax.tree.zeros_like(extras),
    )
    if state.folds is not None:
        folds = map_members(
            lambda fold, held_out: validate(fold, data.fold(held_out)), state.folds, data.held_out
        )
        state = state.replace(folds=folds)

    loss = stopping_loss(state, data)
    margin = 0 if state.folds is None else _LEAST_GAIN_WITH_FOLDS
    improved = (loss < (1 - margin) * state.best_loss) & ~state.stopped
    best_epoch = jnp.where(improved, state.epoch, state.best_epoch)
    return state.replace(
        best_params=optax.tree.where(improved, params, state.best_params),
        best_collections=optax.tree.where(improved, state.collections, state.best_collections),
        best_loss=jnp.where(improved, loss, state.best_loss),
        best_epoch=best_epoch,
        stopped=state.stopped | (state.epoch - best_epoch >= recipe.patience) | ~jnp.isfinite(loss),
    )


def stopping_loss(state: TrainState, data: Data) -> Float[Array, ""]:
    """The mean loss over all held-out examples: the validation split's, and those of any folds."""
    if state.folds is None or data.held_out is None:
        return state.valid_loss
    weights = jnp.append((data.held_out * data.train.weights).sum(1), data.valid.weights.sum())
    return jnp.average(jnp.append(state.folds.valid_loss, state.valid_loss), weights=weights)


def run_epoch(state: TrainState, data: Data) -> TrainState:
    """One shuffled pass over the training split, then validation."""
    return validate(train_steps(state, data, data.train.batches), data)


def fit(state: TrainState, data: Data, max_epochs: int | Int[Array, ""]) -> TrainState:
    """Trains to the end without returning to the host: for small models that need no log."""
    return jax.lax.while_loop(
        lambda state: ~state.stopped & (state.epoch < max_epochs),
        lambda state: run_epoch(state, data),
        validate(state, data),
    )
