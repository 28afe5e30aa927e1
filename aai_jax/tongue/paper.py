"""Yang et al.'s (2018) recipe: stack denoising layers on deformed shapes, tune on real ones."""

import collections
import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree
from scipy.special import logit

from aai_jax.data.tongue.shapes import Shapes
from aai_jax.data.tongue.splitting import hold_out
from aai_jax.tongue import fitting
from aai_jax.tongue.fitting import Problem, Schedule
from aai_jax.tongue.model import Statistics
from aai_jax.tongue.networks import Sigmoids, Stacked
from aai_jax.training.loop import Key, Recipe

STRUCTURES = ((15,), (150, 15), (150, 30, 15), (150, 60, 24, 15))
_VALID_SHARE = 0.2  # Five of Harshman's 25 training shapes: one for each speaker.
_INPUT_SPREAD = 0.3  # Starts the units in their linear range, from which they generalise best.

Corruption = Callable[[np.ndarray, np.random.Generator], np.ndarray]
Widths = tuple[int, ...]


class Pairs(NamedTuple):
    """Inputs stacked on their targets, on the scale of Eq. 1."""

    train: Float[np.ndarray, "2 5000 width"]
    valid: Float[np.ndarray, "2 1000 width"]


def make_pairs(
    statistics: Statistics,
    train: Shapes,
    valid: Shapes,
    corrupt: Corruption | None,
    seed: int,
    split_rule: int,
) -> Pairs:
    """Corrupted copies of shapes, each with its original.

    Where `valid` is empty, a fifth of the training tokens stand in for it. Stopping on copies of
    the shapes that it learns from, as in the paper, would let a network memorise them.
    """
    if not valid:
        train, valid = hold_out(train, _VALID_SHARE, seed, split_rule)
    rng = np.random.default_rng(seed)

    def pairs(shapes: Shapes, rows: int) -> np.ndarray:
        mm = fitting.repeat(statistics.centre(shapes) + statistics.mean, rows, rng)
        return np.stack([corrupt(mm, rng) if corrupt else mm, mm]) / statistics.widest

    return Pairs(pairs(train, fitting.TRAIN_ROWS), pairs(valid or train, fitting.VALID_ROWS))


@dataclasses.dataclass(frozen=True)
class _Loss:
    network: Stacked

    def __call__(
        self,
        params: PyTree,
        pairs: Float[Array, "2 rows width"],
        indices: Int[Array, " batch"],
        _key: Key | None,
    ) -> Float[Array, " batch"]:
        inputs, targets = pairs[:, indices]
        outputs = jnp.asarray(self.network.apply({"params": params}, inputs))
        return jnp.mean((outputs - targets) ** 2, axis=-1)


class Stacker:
    """Builds stacked autoencoders from one set of pairs for each seed, all seeds at once.

    Structures that begin alike share their lower layers, which are trained only once, even when
    threads ask for them together.
    """

    def __init__(self, pairs: Sequence[Pairs], schedule: Schedule, seed: int) -> None:
        self.pairs, self._schedule, self._seed = pairs, schedule, seed
        self._lines = pairs[0].train.shape[-1]
        self._layerwise: dict[Widths, list[PyTree]] = {(): [{} for _ in pairs]}
        self._locks: dict[Widths, threading.Lock] = collections.defaultdict(threading.Lock)

    def network(self, hidden: Widths) -> Stacked:
        return Stacked((self._lines, *hidden))

    def train(self, hidden: Widths) -> list[PyTree]:
        """Layer by layer, and then the whole stack at once."""
        problems = self.problems(self.network(hidden), self._stack(hidden), self.pairs)
        return fitting.fit_together(problems, self._schedule)

    def problems(
        self, network: Stacked, params: Sequence[PyTree], pairs: Sequence[Pairs]
    ) -> list[Problem]:
        recipe, rng = Recipe(_Loss(network), self._schedule.patience), self._rng(network.widths)
        return [
            Problem(recipe, start, fitting.as_data(*data), fitting.new_key(rng))
            for start, data in zip(params, pairs, strict=True)
        ]

    def _stack(self, hidden: Widths) -> list[PyTree]:
        with self._locks[hidden]:
            if hidden not in self._layerwise:
                self._layerwise[hidden] = self._add_layer(self._stack(hidden[:-1]), hidden)
            return self._layerwise[hidden]

    def _add_layer(self, below: list[PyTree], hidden: Widths) -> list[PyTree]:
        """The new layer learns to restore the originals' codes from the corrupted shapes'."""
        layer, rng = Stacked(self.network(hidden).widths[-2:]), self._rng(hidden)
        codes = [_lift(params, pairs) for params, pairs in zip(below, self.pairs, strict=True)]
        fresh = [_fresh_layer(layer, pairs.train, rng) for pairs in codes]
        tops = fitting.fit_together(self.problems(layer, fresh, codes), self._schedule)
        return [
            lower | {f"{way}_{len(hidden) - 1}": top[f"{way}_0"] for way in ("up", "down")}
            for lower, top in zip(below, tops, strict=True)
        ]

    def _rng(self, widths: Widths) -> np.random.Generator:
        return np.random.default_rng([self._seed, *widths])


def _lift(params: PyTree, pairs: Pairs) -> Pairs:
    """The pairs as the top of the stack sees them."""
    for depth in range(len(params) // 2):
        pairs = Pairs(*(np.asarray(_through(params[f"up_{depth}"], rows)) for rows in pairs))
    return pairs


@jax.jit
def _through(layer: PyTree, rows: np.ndarray) -> Any:
    return Sigmoids(len(layer["bias"])).apply({"params": layer}, rows)


def _fresh_layer(layer: Stacked, pairs: np.ndarray, rng: np.random.Generator) -> PyTree:
    """Glorot's weights, on standardised inputs, with outputs that start at the targets' mean."""
    (visible, hidden), (inputs, targets) = layer.widths, pairs
    limit = np.sqrt(6 / (visible + hidden))
    up, down = rng.uniform(-limit, limit, (2, visible, hidden))
    centre, mean = inputs.mean(axis=0), targets.mean(axis=0).clip(0.01, 0.99)
    gain = _INPUT_SPREAD / np.std(inputs - centre)
    params = {
        "up_0": {"kernel": up, "bias": np.zeros(hidden), "centre": centre, "gain": gain},
        "down_0": {
            "kernel": down.T,
            "bias": logit(mean),
            "centre": np.full(hidden, 0.5),
            "gain": 1,
        },
    }
    return jax.tree.map(np.float32, params)
