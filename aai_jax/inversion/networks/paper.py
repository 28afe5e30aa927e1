"""The three networks of Csapó (2020), with the initialisation of his Keras scripts."""

import functools
import math

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

Features = Float[Array, "batch heard features"]
Images = Float[Array, "batch time *output"]

Dense = functools.partial(nn.Dense, kernel_init=nn.initializers.normal(0.05))
Conv = functools.partial(nn.Conv, kernel_size=(3, 3), kernel_init=nn.initializers.glorot_uniform())


class FCDNN(nn.Module):
    """Five dense layers, and a linear one with a unit for each pixel."""

    output_shape: tuple[int, ...]
    width: int = 1000
    depth: int = 5

    @nn.compact
    def __call__(self, x: Features) -> Images:
        for _ in range(self.depth):
            x = nn.relu(Dense(self.width)(x))
        return Dense(math.prod(self.output_shape))(x).reshape(*x.shape[:2], *self.output_shape)


class CNN(nn.Module):
    """Two dense layers draw a quarter-size image, which is twice upsampled and convolved."""

    output_shape: tuple[int, int]
    width: int = 500
    channels: int = 8

    @nn.compact
    def __call__(self, x: Features) -> Images:
        height, width = self.output_shape
        small = (math.ceil(height / 4), math.ceil(width / 4), self.channels)
        x = nn.relu(Dense(self.width)(x))
        x = nn.relu(Dense(math.prod(small))(x)).reshape(*x.shape[:2], *small)
        x = nn.relu(Conv(self.channels)(x.repeat(2, -2).repeat(2, -3)))
        return Conv(1)(x.repeat(2, -2).repeat(2, -3))[..., :height, :width, 0]


class LSTM(nn.Module):
    """Three dense layers and two ReLU LSTMs hear `window` frames, and draw the last of them."""

    output_shape: tuple[int, ...]
    width: int = 575
    window: int = 10

    @property
    def context(self) -> tuple[int, int]:
        return self.window - 1, 0

    @nn.compact
    def __call__(self, x: Features) -> Images:
        for _ in range(3):
            x = nn.relu(Dense(self.width)(x))
        time = x.shape[1] - self.window + 1
        steps = [x[:, step : step + time] for step in range(self.window)]
        for _ in range(2):
            inputs = Dense(4 * self.width)
            recurrent = nn.Dense(4 * self.width, False, kernel_init=nn.initializers.orthogonal())
            h = c = jnp.zeros_like(steps[0])
            for index, step in enumerate(steps):
                i, f, g, o = jnp.split(inputs(step) + recurrent(h), 4, -1)
                c = nn.sigmoid(f + 1) * c + nn.sigmoid(i) * nn.relu(g)
                steps[index] = h = nn.sigmoid(o) * nn.relu(c)
        return Dense(math.prod(self.output_shape))(h).reshape(*h.shape[:2], *self.output_shape)
