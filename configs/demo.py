"""From nothing to a video and a report: the inverter on three minutes of the simulated speaker.

python run.py --config=configs/demo.py
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    config = presets.inverter()
    config.data.path = "phantom"
    config.train.max_epochs = 40
    return config
