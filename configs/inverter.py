"""The model that we recommend. It needs no download.

python run.py --config=configs/inverter.py --config.data.path=RECORDINGS

docs/inverter.md has its scores and run times.
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    return presets.inverter()
