"""Your own Flax model. Copy this file anywhere; it needs no change to the package.

python run.py --config=examples/own_model.py --workdir=runs/own
python run.py predict --config=examples/own_model.py --workdir=runs/own speech.wav --out=x.mp4
"""

import math

from flax import linen as nn
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from aai_jax import presets
from aai_jax.inversion.networks import register


@register("window_mlp")
class WindowMLP(nn.Module):
    """Takes `reach` frames on each side of the one that it predicts."""

    output_shape: tuple[int, ...]  # Filled in from the data.
    width: int
    reach: int

    @property
    def context(self) -> tuple[int, int]:
        return self.reach, self.reach

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch window features"]
    ) -> Float[Array, "batch time *output"]:
        x = nn.gelu(nn.Conv(self.width, (2 * self.reach + 1,), padding="VALID")(x))
        x = nn.Dropout(0.2, deterministic=not self.has_rng("dropout"))(x)
        x = nn.Dense(math.prod(self.output_shape), kernel_init=nn.initializers.zeros)(x)
        return x.reshape(*x.shape[:2], *self.output_shape)


def get_config() -> ConfigDict:
    config = presets.inverter()  # For its features, image basis and optimiser.
    config.data.path = "phantom"
    config.model = ConfigDict({"name": "window_mlp", "width": 128, "reach": 4})
    return config
