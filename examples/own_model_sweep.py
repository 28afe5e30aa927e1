"""The model of own_model.py against ours, with three seeds each.

python run.py sweep --config=examples/own_model_sweep.py [--config.data.path=recordings/]
"""

import own_model  # A config may import the files beside it.

from aai_jax import presets
from aai_jax.sweeps import Sweep, grid


def get_config() -> Sweep:
    ours, yours = presets.inverter(), own_model.get_config()
    ours.data = yours.data
    return Sweep({"inverter": ours, "window_mlp": yours}, grid({"seed": range(3)}))
