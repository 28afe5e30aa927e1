"""The autoencoders. Each has `encode`, `decode`, and `project`: the code that it delivers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Shapes = Float[Array, "batch lines"]
Codes = Float[Array, "batch code"]

_DAMPING = 0.04  # Per line. Keeps a step short where the surface is poorly known.
_REFINEMENTS = 3  # The encoder's guess is already near, so few steps are needed.


class Sigmoids(nn.Module):
    """sigmoid(W x + b), written as sigmoid(W' (x - centre) gain + b') with a fixed centre and gain.

    The functions are the same, but on inputs that vary little around a large mean, the plain form
    takes many times as long to converge, and often loses a code unit to saturation.
    """

    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch width"]:
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), (x.shape[-1], self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        centre = self.param("centre", nn.initializers.zeros, x.shape[-1:])
        gain = self.param("gain", nn.initializers.ones, ())
        centre, gain = jax.lax.stop_gradient((centre, gain))
        return nn.sigmoid((x - centre) * gain @ kernel + bias)


class Stacked(nn.Module):
    """The paper's stacked autoencoder: sigmoid units on 0..1 inputs, mirrored and untied."""

    widths: tuple[int, ...]  # From the input up, such as (13, 150, 15, 2).

    def setup(self) -> None:
        self.up = [Sigmoids(width) for width in self.widths[1:]]
        self.down = [Sigmoids(width) for width in self.widths[:-1]]

    def encode(self, x: Shapes) -> Codes:
        for layer in self.up:
            x = layer(x)
        return x

    def decode(self, z: Codes) -> Shapes:
        for layer in reversed(self.down):
            z = layer(z)
        return z

    def project(self, x: Shapes) -> Codes:
        return self.encode(x)

    def __call__(self, x: Shapes) -> Shapes:
        return self.decode(self.encode(x))


class Bent(nn.Module):
    """A linear map plus a tanh layer that starts silent, so it bends only as far as it must."""

    hidden: int
    outputs: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch inputs"]) -> Float[Array, "batch outputs"]:
        units = nn.Dense(
            self.hidden,
            kernel_init=nn.initializers.variance_scaling(0.5, "fan_in", "normal"),
            bias_init=nn.initializers.normal(0.5),
            name="hidden",
        )(x)
        bend = nn.Dense(self.outputs, kernel_init=nn.initializers.zeros, name="bend")
        return nn.Dense(self.outputs, use_bias=False, name="plane")(x) + bend(jnp.tanh(units))


class Surface(nn.Module):
    """The delivered model: PCA's plane, bent to pass through the shapes."""

    lines: int
    hidden: int

    def setup(self) -> None:
        self.encoder = Bent(self.hidden, 2)
        self.decoder = Bent(self.hidden, self.lines)

    def encode(self, x: Shapes) -> Codes:
        return self.encoder(x)

    def decode(self, z: Codes) -> Shapes:
        return self.decoder(z)

    def project(self, x: Shapes) -> Codes:
        """Moves the encoder's guess towards the nearest point of the surface, by Gauss-Newton.

        PCA's code is the nearest point of its plane by construction. An encoder only comes close.
        """
        z = self.encode(x)
        damping = _DAMPING * self.lines * jnp.eye(2)
        for _ in range(_REFINEMENTS):
            decoded, push = jax.linearize(self.decode, z)
            slopes = jnp.stack([push(jnp.broadcast_to(axis, z.shape)) for axis in jnp.eye(2)], 1)
            normal = slopes @ slopes.mT + damping
            z += jnp.linalg.solve(normal, slopes @ (x - decoded)[..., None])[..., 0]
        return z

    def __call__(self, x: Shapes) -> Shapes:
        return self.decode(self.encode(x))
