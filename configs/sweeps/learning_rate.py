"""The inverter at its own learning rate and three others, with three seeds each.

python run.py sweep --config=configs/sweeps/learning_rate.py --config.data.path=phantom
"""

from aai_jax import presets
from aai_jax.sweeps import Sweep, grid


def get_config() -> Sweep:
    base = presets.inverter()
    rates = [base.train.learning_rate * factor for factor in (1, 1 / 4, 1 / 2, 4)]
    return Sweep(base, grid({"train.learning_rate": rates, "seed": range(3)}))
