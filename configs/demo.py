"""From nothing to a video and a report: the inverter on three minutes of the simulated speaker.

python run.py --config=configs/demo.py

A minute or two on a CPU, to a test r2 of about 0.77. For three simulated speakers in one
model, add --config.data.speaker=all.
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    config = presets.inverter()
    config.data.path = "phantom"
    config.model.update(width=128, members=1)
    config.train.update(max_epochs=40, folds=0)  # One simulated recording is enough to stop on.
    return config
