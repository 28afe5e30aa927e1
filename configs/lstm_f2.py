"""The first paper's LSTM on USC-TIMIT's speaker f2.

python run.py --config=configs/lstm_f2.py --config.data.path=USC-TIMIT.zip
"""

from ml_collections import ConfigDict

from aai_jax import presets


def get_config() -> ConfigDict:
    return presets.paper("lstm", speaker="f2")
