"""The baseline: ridge regression on log-mel spectra.

python run.py --config=configs/ridge.py --config.data.path=RECORDINGS

docs/inverter.md has its scores and run times.
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    return presets.ridge()
