"""The first paper's CNN on USC-TIMIT's speaker f1.

python run.py --config=configs/cnn_f1.py --config.data.path=USC-TIMIT.zip
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    return presets.paper("cnn", speaker="f1")
