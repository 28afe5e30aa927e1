"""Tongue shapes as two numbers, beside PCA and every network of the second paper.

python run.py --config=configs/tongue.py [--config.data.path=shapes.csv]

Under a minute on two cores. On the phantom's vowels, the test RMSE is about 0.6 of PCA's.
"""

from ml_collections import ConfigDict

from aai_jax.presets.tongue import tongue


def get_config() -> ConfigDict:
    return tongue()
