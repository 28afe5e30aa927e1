"""Training the delivered model: a denoising autoencoder that starts as PCA.

With few shapes the penalties hold it close to that plane; with more they let it bend.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int, PyTree

from aai_jax.data.tongue.shapes import Shapes
from aai_jax.tongue import fitting
from aai_jax.tongue.deformation import snake_response
from aai_jax.tongue.fitting import Problem
from aai_jax.tongue.model import Statistics
from aai_jax.tongue.networks import Surface
from aai_jax.training import modules
from aai_jax.training.loop import Extras, Key, Losses, Recipe
from aai_jax.training.losses import ExampleLoss, with_extras

_AVERAGING = 0.99  # Weights are averaged over about 100 steps, two epochs, to even out the noise.
_FEWEST_SHAPES, _MOST_SHAPES = 25, 200  # The strengths stay level outside this range.


class Strengths(NamedTuple):
    """The regularisation for 100 training shapes. Sizes are shares of the data's spread."""

    noise: float  # Independent on each line, and on the input alone: the network removes it.
    deformation: float  # Smooth, and on the target too: it makes new shapes to learn from.
    weight_decay: float  # On the layers that bend the plane.
    smoothness: float  # On the decoded movements' curvature along the tongue.

    def for_shapes(self, count: int) -> "Strengths":
        scarcity = 100 / np.clip(count, _FEWEST_SHAPES, _MOST_SHAPES)
        return Strengths(
            self.noise,
            self.deformation * scarcity,
            self.weight_decay * scarcity**4,
            self.smoothness * scarcity**2,
        )


@dataclasses.dataclass(frozen=True)
class _Loss:
    """Restores noisy shapes. A user's own network, or loss, takes the place of ours."""

    network: nn.Module
    loss: ExampleLoss | None = None

    def __call__(
        self,
        params: PyTree,
        arrays: tuple[Float[Array, "rows lines"], Strengths],
        indices: Int[Array, " batch"],
        key: Key | None,
        collections: PyTree = None,
    ) -> Losses:
        (shapes, strengths), lines = arrays, arrays[0].shape[1]
        # Validation keeps the noise, as one fixed draw. Clean shapes would reward overfitting,
        # since they are the training shapes unless the data has a valid split.
        noise_key = jax.random.PRNGKey(0) if key is None else key
        pushes, noise = jax.random.normal(noise_key, (2, len(indices), lines))
        response = snake_response(lines)
        smooth = pushes @ (response / np.linalg.norm(response, axis=0))
        targets = shapes[indices] + strengths.deformation * smooth
        outputs = targets + strengths.noise * noise
        for method in ("encode", "decode"):
            variables = {"params": params, **(collections or {})}
            outputs, collections = modules.apply(self.network, variables, outputs, key, method)

        def of_one_shape(restored: Array, target: Array) -> tuple[Array, Extras]:
            result = self.loss(restored, target) if self.loss else (restored - target) ** 2
            return jax.tree.map(jnp.mean, with_extras(result))

        values, extras = jax.vmap(of_one_shape)(outputs, targets)
        if isinstance(self.network, Surface):
            values += _penalty(params, strengths)
        return Losses(values, extras, collections)


def _penalty(params: PyTree, strengths: Strengths) -> Float[Array, ""]:
    bending = [half[layer]["kernel"] for half in params.values() for layer in ("hidden", "bend")]
    movements = [params["decoder"][layer]["kernel"] for layer in ("plane", "bend")]
    size = sum(jnp.sum(kernel**2) for kernel in bending)
    roughness = sum(jnp.sum(jnp.diff(kernel, 2) ** 2) for kernel in movements)
    return jnp.asarray(strengths.weight_decay * size + strengths.smoothness * roughness)


def surface_problem(
    network: nn.Module,
    strengths: Strengths,
    patience: int,
    statistics: Statistics,
    train: Shapes,
    valid: Shapes,
    seed: int,
    loss: ExampleLoss | None = None,
) -> Problem:
    """`valid` may be empty. Training then stops when the training objective stops falling."""
    rng = np.random.default_rng(seed)
    lines = len(statistics.mean)
    collections = fitting.initial_variables(network, lines, fitting.new_key(rng))
    params = collections.pop("params")
    if isinstance(network, Surface):
        axes = statistics.pca.axes.astype(np.float32)
        params["encoder"]["plane"]["kernel"] = axes.T * np.sqrt(2) / lines
        params["decoder"]["plane"]["kernel"] = axes / np.sqrt(2)
    strengths = strengths.for_shapes(len(train))

    def arrays(shapes: Shapes, rows: int) -> tuple[np.ndarray, Strengths]:
        return fitting.repeat(statistics.centre(shapes) / statistics.spread, rows, rng), strengths

    data = fitting.as_data(
        arrays(train, fitting.TRAIN_ROWS), arrays(valid or train, fitting.VALID_ROWS)
    )
    recipe = Recipe(_Loss(network, loss), patience, averaging=_AVERAGING)
    return Problem(
        recipe, jax.tree.map(np.float32, params), data, fitting.new_key(rng), collections
    )
