"""The second paper's two-number network on each of its four structures, with three seeds each.

python run.py sweep --config=configs/sweeps/tongue_structure.py [--config.data.path=shapes.csv]
"""

from aai_jax import presets
from aai_jax.sweeps import Sweep, grid


def get_config() -> Sweep:
    base = presets.tongue()
    base.model.name = "tsdr_ae"
    base.compare.enabled = False
    structures = [(150, 15), (15,), (150, 30, 15), (150, 60, 24, 15)]  # The paper's choice first.
    return Sweep(base, grid({"paper.structure": structures, "seed": range(3)}))
