"""The three networks of Csapó (2020), with the initialisation of his Keras scripts."""

import functools
import math
from typing import ClassVar

from flax import linen as nn
from jaxtyping import Array, Float

from aai_jax.inversion.networks import layers
from aai_jax.metrics.inputs import AnyArray

Features = Float[AnyArray, "batch window features"]
Images = Float[Array, "batch time *output"]

Dense = functools.partial(layers.Dense, kernel_init=nn.initializers.normal(0.05))
ReluLSTM = functools.partial(layers.ReluLSTM, kernel_init=nn.initializers.normal(0.05))


class FCDNN(nn.Module):
    """Five dense layers, and a linear one with a unit for each pixel."""

    output_shape: tuple[int, ...]
    width: int = 1000
    depth: int = 5
    matmul_dtype: str = "auto"
    frames_at_once: ClassVar[int] = 512  # Each call reads every weight from memory.

    @nn.compact
    def __call__(self, x: Features) -> Images:
        for _ in range(self.depth):
            x = nn.relu(Dense(self.width, self.matmul_dtype)(x))
        x = Dense(math.prod(self.output_shape), self.matmul_dtype)(x)
        return x.reshape(*x.shape[:2], *self.output_shape)


class CNN(nn.Module):
    """Two dense layers make a quarter-size image, which is twice upsampled and convolved."""

    output_shape: tuple[int, int]
    width: int = 500
    channels: int = 8
    matmul_dtype: str = "auto"
    frames_at_once: ClassVar[int] = 64  # So that its many planes stay in cache.

    @nn.compact
    def __call__(self, x: Features) -> Images:
        frames, (height, width) = x.shape[:2], self.output_shape
        small = (self.channels, math.ceil(height / 4), math.ceil(width / 4))
        x = nn.relu(Dense(self.width, self.matmul_dtype)(x))
        x = nn.relu(Dense(math.prod(small), self.matmul_dtype)(x))
        x = x.reshape(-1, *small).transpose(1, 2, 3, 0)
        x = nn.relu(layers.UpsampleConv(self.channels)(x))
        x = layers.UpsampleConv(1)(x)
        return x[0, :height, :width].transpose(2, 0, 1).reshape(*frames, height, width)


class LSTM(nn.Module):
    """`depth` dense layers and two ReLU LSTMs take `window` frames, and predict the last one."""

    output_shape: tuple[int, ...]
    width: int = 575
    depth: int = 3
    window: int = 10
    matmul_dtype: str = "auto"
    frames_at_once: ClassVar[int] = 256

    @property
    def context(self) -> tuple[int, int]:
        return self.window - 1, 0

    @nn.compact
    def __call__(self, x: Features) -> Images:
        x = x.swapaxes(0, 1)  # Time first.
        for _ in range(self.depth):
            x = nn.relu(Dense(self.width, self.matmul_dtype)(x))
        x = ReluLSTM(self.width, self.matmul_dtype, window=self.window)(x)
        x = ReluLSTM(self.width, self.matmul_dtype)(x)[-1].swapaxes(0, 1)
        x = Dense(math.prod(self.output_shape), self.matmul_dtype)(x)
        return x.reshape(*x.shape[:2], *self.output_shape)
