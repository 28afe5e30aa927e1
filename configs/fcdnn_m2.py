"""The first paper's FC-DNN on USC-TIMIT's speaker m2.

python run.py --config=configs/fcdnn_m2.py --config.data.path=USC-TIMIT.zip
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    return presets.paper("fcdnn", speaker="m2")
