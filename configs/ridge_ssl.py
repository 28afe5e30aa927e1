"""The baseline on log-mel and a pretrained speech encoder, which is downloaded once (380 MB).

python run.py --config=configs/ridge_ssl.py --config.data.path=RECORDINGS

docs/inverter.md has its scores and run times.
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    return presets.ridge(presets.inverter_ssl())
