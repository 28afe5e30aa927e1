"""The training loop, as pure functions of a state and data that are already on the device.

Several seeds or folds are a `vmap` of these functions. Stages are successive calls.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, PyTree, UInt32

from aai_jax.training.sharding import shard_batch

Key = UInt32[Array, "2"]

# loss(params, arrays, indices, key) gathers the examples itself and gives a loss for each.
# The key is None in validation. Use a module-level function or a frozen dataclass, so that equal
# losses compare equal and share their compiled code.
Loss = Callable[[PyTree, Any, Int[Array, " batch"], Key | None], Float[Array, " batch"]]


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What is fixed at compile time. The optimiser is AdamW."""

    loss: Loss
    patience: int
    epsilon: float = 1e-7  # Adam's; the default is Keras's.
    weight_decay: float = 0.0  # Decoupled, and of kernels only.
    averaging: float = 0.0  # Decay of a moving average of the weights, which is what is kept.
    mesh: Mesh | None = None  # Devices that share each batch.

    def optimizer(self) -> optax.GradientTransformation:
        """Without the learning rate, which is in the state so that a sweep compiles once."""
        adam = optax.scale_by_adam(eps=self.epsilon)
        if not self.weight_decay:
            return adam
        return optax.chain(adam, optax.add_decayed_weights(self.weight_decay, mask=_decayed))


def _decayed(params: PyTree) -> PyTree:
    """By name, since an ensemble's stacked biases are matrices too."""
    return jax.tree.map_with_path(lambda path, _: "kernel" in str(path[-1]), params)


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
        indices, weights = jnp.pad(order, filler), jnp.pad(self.weights[order], filler)
        return indices.reshape(self.batches, -1), weights.reshape(self.batches, -1)


class Data(struct.PyTreeNode):
    train: Examples
    valid: Examples


class TrainState(struct.PyTreeNode):
    recipe: Recipe = struct.field(pytree_node=False)
    key: Key
    learning_rate: Float[Array, ""]
    params: PyTree
    opt_state: optax.OptState
    averaged_params: PyTree | None
    step: Int[Array, ""]
    epoch: Int[Array, ""]  # How many are complete.
    train_loss: Float[Array, ""]  # Summed through an epoch; its mean once it is complete.
    valid_loss: Float[Array, ""]
    best_params: PyTree
    best_loss: Float[Array, ""]
    best_epoch: Int[Array, ""]
    stopped: Bool[Array, ""]  # Patience ran out, or the loss is no longer a number.

    @classmethod
    def create(cls, recipe: Recipe, params: PyTree, key: Key, learning_rate: float) -> "TrainState":
        def copy() -> PyTree:  # The state is donated, so its fields must not share buffers.
            return jax.tree.map(jnp.array, params)

        return cls(
            recipe=recipe,
            key=jnp.array(key),
            learning_rate=jnp.float32(learning_rate),
            params=copy(),
            opt_state=recipe.optimizer().init(params),
            averaged_params=copy() if recipe.averaging else None,
            step=jnp.int32(0),
            epoch=jnp.int32(0),
            train_loss=jnp.float32(0),
            valid_loss=jnp.float32(jnp.inf),
            best_params=copy(),
            best_loss=jnp.float32(jnp.inf),
            best_epoch=jnp.int32(0),
            stopped=jnp.bool_(False),
        )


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
    train, recipe = data.train, state.recipe
    _, step_key = jax.random.split(state.key)
    indices, weights = train.batched(epoch_order(state, data) if order is None else order)
    total_weight = train.weights.sum()

    def step(_: int, state: TrainState) -> TrainState:
        batch = state.step % train.batches
        batch_weight = weights[batch].sum()

        def mean_loss(params: PyTree) -> Float[Array, ""]:
            key = jax.random.fold_in(step_key, state.step)
            chosen = shard_batch(indices[batch], recipe.mesh)
            losses = recipe.loss(params, train.arrays, chosen, key)
            return jnp.sum(losses * weights[batch]) / jnp.maximum(batch_weight, 1e-30)

        loss, gradients = jax.value_and_grad(mean_loss)(state.params)
        earlier = jnp.where(batch == 0, 0, state.train_loss)
        state = _apply_gradients(state, gradients)
        return state.replace(train_loss=earlier + loss * batch_weight / total_weight)

    state = jax.lax.fori_loop(0, steps, step, state)
    return state.replace(epoch=state.step // train.batches)


def _apply_gradients(state: TrainState, gradients: PyTree) -> TrainState:
    recipe = state.recipe
    updates, opt_state = recipe.optimizer().update(gradients, state.opt_state, state.params)
    params = optax.tree.add_scale(state.params, -state.learning_rate, updates)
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

    def weighted_sum(batch: tuple[Array, Array]) -> Float[Array, ""]:
        indices, weights = batch
        losses = recipe.loss(params, valid.arrays, shard_batch(indices, recipe.mesh), None)
        return jnp.sum(losses * weights)

    sums = jax.lax.map(weighted_sum, valid.batched(jnp.arange(len(valid.weights))))
    loss = sums.sum() / valid.weights.sum()
    improved = (loss < state.best_loss) & ~state.stopped
    best_epoch = jnp.where(improved, state.epoch, state.best_epoch)
    return state.replace(
        valid_loss=loss,
        best_params=optax.tree.where(improved, params, state.best_params),
        best_loss=jnp.where(improved, loss, state.best_loss),
        best_epoch=best_epoch,
        stopped=state.stopped | (state.epoch - best_epoch >= recipe.patience) | ~jnp.isfinite(loss),
    )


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
