"""The first paper's Tables 1 and 2 and Figures 2 and 3: three networks on four speakers.

python run.py sweep --config=configs/sweeps/paper_tables.py --config.data.path=USC-TIMIT.zip

It runs on whichever of the speakers the data holds, or on any other one speaker.
"""

from aai_jax import presets
from aai_jax.sweeps import Sweep, grid


def get_config() -> Sweep:
    trials = grid(
        {"data.speaker": ["f1", "f2", "m1", "m2"], "model.name": ["fcdnn", "cnn", "lstm"]}
    )
    return Sweep(presets.paper("fcdnn"), trials, paper_tables=True)
