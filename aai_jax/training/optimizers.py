"""Optimisers and learning-rate schedules. A user's own optimiser joins with `@register("name")`."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PyTree

from aai_jax.errors import InputError
from aai_jax.registry import Registry
from aai_jax.training.numbers import Number, is_on

# From the current learning rate to an optimiser, as `optax.sgd` is. The rate is traced, so trials
# that differ only in it share their compiled code.
Factory = Callable[[Float[Array, ""]], optax.GradientTransformation]


@dataclasses.dataclass(frozen=True)
class Adam:
    """Adam, with decoupled weight decay on the kernels."""

    epsilon: float = 1e-7  # Keras's, which the first paper used.
    weight_decay: Number = 0.0
    towards_start: bool = False  # Decay towards the first weights, which were trained already.
    traceable: ClassVar = ("weight_decay",)

    def __call__(self, learning_rate: Float[Array, ""]) -> optax.GradientTransformation:
        if not is_on(self.weight_decay):
            return optax.adam(learning_rate, eps=self.epsilon)
        if self.towards_start:
            return optax.chain(
                optax.scale_by_adam(eps=self.epsilon),
                _pull_towards_start(self.weight_decay),
                optax.scale_by_learning_rate(learning_rate),
            )
        return optax.adamw(
            learning_rate, eps=self.epsilon, weight_decay=self.weight_decay, mask=_is_kernel
        )


def _pull_towards_start(strength: Number) -> optax.GradientTransformation:
    """Its state is the starting weights."""

    def update(updates: PyTree, start: PyTree, params: PyTree = None) -> tuple[PyTree, PyTree]:
        return optax.tree.add_scale(updates, strength, optax.tree.sub(params, start)), start

    return optax.GradientTransformation(lambda params: params, update)


def _is_kernel(params: PyTree) -> PyTree:
    """By name, since an ensemble's stacked biases are matrices too."""
    return jax.tree.map_with_path(lambda path, _: "kernel" in str(path[-1]), params)


@dataclasses.dataclass(frozen=True)
class Complete:
    """An optimiser that brings its own learning rate."""

    optimizer: optax.GradientTransformation

    def __call__(self, _learning_rate: Float[Array, ""]) -> optax.GradientTransformation:
        return self.optimizer


_OPTIMIZERS = Registry[Factory]("optimiser", "optimizer", {"adam": Adam(), "sgd": optax.sgd})
register, find = _OPTIMIZERS.register, _OPTIMIZERS.find

_DECAYS = {
    "constant": lambda _: optax.constant_schedule(1.0),
    "cosine": lambda steps: optax.cosine_decay_schedule(1.0, steps),
    "linear": lambda steps: optax.linear_schedule(1.0, 0.0, steps),
}


@dataclasses.dataclass(frozen=True)
class Schedule:
    """The factor on the learning rate: it rises to 1 in the warm-up, and then decays to 0."""

    decay: str = "constant"
    warmup_steps: int = 0
    decay_steps: int = 1

    def __post_init__(self) -> None:
        if self.decay not in _DECAYS:
            raise InputError(f"train.schedule is one of {', '.join(_DECAYS)}, not {self.decay!r}")

    def __call__(self, step: Int[Array, ""]) -> Float[Array, ""]:
        warmup = jnp.minimum((step + 1) / max(self.warmup_steps, 1), 1)
        return warmup * _DECAYS[self.decay](self.decay_steps)((step - self.warmup_steps).clip(0))


def first_steps(optimizer: optax.GradientTransformation, params: PyTree) -> list[float]:
    """The lengths of two steps on a fixed quadratic, by which a run recognises its optimiser."""

    def bowl(params: PyTree) -> Float[Array, ""]:
        return sum((jnp.mean((leaf - 1) ** 2) for leaf in jax.tree.leaves(params)), jnp.zeros(()))

    def step(state: optax.OptState, _: None) -> tuple[optax.OptState, Array]:
        value, gradients = jax.value_and_grad(bowl)(params)
        updates, state = optax.with_extra_args_support(optimizer).update(
            gradients, state, params, value=value, grad=gradients, value_fn=bowl
        )
        return state, optax.tree.norm(updates)

    return jax.lax.scan(step, optimizer.init(params), length=2)[1].tolist()
