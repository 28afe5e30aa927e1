"""Hidden layers of pretrained speech encoders: wav2vec 2.0, HuBERT and WavLM."""

from aai_jax.features.encoders.encoder import Encoder, load

__all__ = ["Encoder", "load"]
