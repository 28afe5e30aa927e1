"""How much speech a new speaker needs: the inverter alone, and adapted from all the others.

python run.py sweep --config=configs/sweeps/new_speaker.py --config.data.path=phantom

It leaves out each of the data's speakers in turn, or each of --config.data.speaker=a,b,c.
"""

from aai_jax import presets
from aai_jax.sweeps import LeaveEachOut, Sweep


def get_config() -> Sweep:
    return Sweep(presets.inverter(), LeaveEachOut(minutes=[0.25, 0.5, 1, 2, 4, 8]))
