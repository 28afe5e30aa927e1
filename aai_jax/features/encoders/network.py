"""wav2vec 2.0 and its relatives HuBERT and WavLM, for inference on one piece of sound.

Parameters have the names and shapes that they have in a Hugging Face checkpoint.
"""

import dataclasses
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from aai_jax.features.encoders.layers import (
    Convolution,
    Dense,
    Norm,
    WideConvolution,
    gelu,
    parameter,
    product,
    windows,
)

_TILE = 50  # Frames that the convolutions make at a time, so that their 512 channels stay in cache.


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The entries of a checkpoint's `config.json` that shape the network, with their defaults."""

    model_type: str
    conv_dim: tuple[int, ...] = (512,) * 7
    conv_kernel: tuple[int, ...] = (10, 3, 3, 3, 3, 2, 2)
    conv_stride: tuple[int, ...] = (5, 2, 2, 2, 2, 2, 2)
    conv_bias: bool = False
    feat_extract_norm: str = "group"
    feat_proj_layer_norm: bool = True
    num_conv_pos_embeddings: int = 128
    num_conv_pos_embedding_groups: int = 16
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_attention_heads: int = 12
    num_hidden_layers: int = 12
    do_stable_layer_norm: bool = False
    layer_norm_eps: float = 1e-5
    num_buckets: int = 320
    max_bucket_distance: int = 800

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return math.prod(self.conv_stride)

    def samples(self, frames: int) -> int:
        """The length of sound that gives this many frames."""
        for kernel, stride in zip(self.conv_kernel[::-1], self.conv_stride[::-1], strict=True):
            frames = (frames - 1) * stride + kernel
        return frames


class Network(nn.Module):
    """Gives `hidden_states[layer]` of `transformers` for each of `layers`, side by side."""

    shape: Architecture
    layers: tuple[int, ...]
    dtype: Any

    @nn.compact
    def __call__(self, sound: Float[Array, " samples"]) -> Float[Array, "time features"]:
        shape, width = self.shape, self.shape.hidden_size
        x = FeatureExtractor(shape, self.dtype, name="feature_extractor")(sound)
        if shape.feat_proj_layer_norm:
            x = Norm(shape.layer_norm_eps, name="feature_projection.layer_norm")(x)
        x = Dense(width, self.dtype, name="feature_projection.projection")(x)
        position = WideConvolution(
            shape.num_conv_pos_embeddings,
            shape.num_conv_pos_embedding_groups,
            self.dtype,
            name="encoder.pos_conv_embed.conv",
        )
        x += gelu(position(x))
        norm = Norm(shape.layer_norm_eps, name="encoder.layer_norm")
        states = [x if shape.do_stable_layer_norm else norm(x)]
        bias = None
        if shape.model_type == "wavlm":
            name = "encoder.layers.0.attention.rel_attn_embed.weight"
            table = parameter(self, name, (shape.num_buckets, shape.num_attention_heads))
            bias = table.T[:, _distance_buckets(len(x), shape)]
        for index in range(max(self.layers)):
            layer = TransformerLayer(shape, self.dtype, name=f"encoder.layers.{index}")
            states.append(layer(states[-1], bias))
        return jnp.concatenate([states[layer] for layer in self.layers], axis=1)


class FeatureExtractor(nn.Module):
    """The strided convolutions that turn the waveform into frames, run tile by tile."""

    shape: Architecture
    dtype: Any

    @nn.compact
    def __call__(self, sound: Float[Array, " samples"]) -> Float[Array, "time channels"]:
        shape = self.shape
        count = (len(sound) - shape.samples(1)) // shape.hop + 1

        def tile(_: nn.Module, moments: tuple[Array, Array], start: Array) -> tuple[Any, Array]:
            x = jax.lax.dynamic_slice(padded, (start,), (shape.samples(_TILE),))[:, None]
            sizes = zip(shape.conv_dim, shape.conv_kernel, shape.conv_stride, strict=True)
            for index, size in enumerate(sizes):
                name = f"conv_layers.{index}"
                # bfloat16 would leave the waveform 8 bits.
                dtype = self.dtype if index else jnp.float32
                convolution = Convolution(*size, shape.conv_bias, dtype, name=f"{name}.conv")
                norm = Norm(name=f"{name}.layer_norm")
                if shape.feat_extract_norm == "layer":
                    x = norm(convolution(x))
                else:
                    x = convolution(x) if index else norm(*convolution.centred(x, *moments))
                x = gelu(x)
            return moments, x

        # The group norm spans the whole piece. Its statistics follow from the waveform's own.
        taps = windows(sound[:, None], shape.conv_kernel[0], shape.conv_stride[0])
        mean = taps.mean(axis=0)
        covariance = product("ti,tj->ij", taps - mean, taps - mean, jnp.float32) / len(taps)
        padded = jnp.pad(sound, (0, -count % _TILE * shape.hop))
        tiles = nn.scan(tile, variable_broadcast="params", split_rngs={"params": False})
        _, x = tiles(self, (mean, covariance), jnp.arange(0, count, _TILE) * shape.hop)
        return x.reshape(-1, x.shape[-1])[:count]


class TransformerLayer(nn.Module):
    shape: Architecture
    dtype: Any

    @nn.compact
    def __call__(
        self, x: Float[Array, "time width"], bias: Float[Array, "heads time time"] | None
    ) -> Float[Array, "time width"]:
        shape = self.shape
        attention = Attention(shape.num_attention_heads, self.dtype, name="attention")
        widen = Dense(shape.intermediate_size, self.dtype, name="feed_forward.intermediate_dense")
        narrow = Dense(shape.hidden_size, self.dtype, name="feed_forward.output_dense")
        first_norm = Norm(shape.layer_norm_eps, name="layer_norm")
        second_norm = Norm(shape.layer_norm_eps, name="final_layer_norm")
        if shape.do_stable_layer_norm:
            x += attention(first_norm(x), bias)
            return x + narrow(gelu(widen(second_norm(x))))
        x = first_norm(x + attention(x, bias))
        return second_norm(x + narrow(gelu(widen(x))))


class Attention(nn.Module):
    """Self-attention. WavLM adds a `bias` for relative position, which each frame gates."""

    heads: int
    dtype: Any

    @nn.compact
    def __call__(
        self, x: Float[Array, "time width"], bias: Float[Array, "heads time time"] | None
    ) -> Float[Array, "time width"]:
        time, width = x.shape

        def by_head(values: Array) -> Array:
            return values.reshape(time, self.heads, -1).swapaxes(0, 1)

        query, key, value = (by_head(Dense(width, self.dtype, name=f"{n}_proj")(x)) for n in "qkv")
        scores = product("hqd,hkd->hqk", query * query.shape[-1] ** -0.5, key, self.dtype)
        if bias is not None:
            gates = Dense(8, self.dtype, name="gru_rel_pos_linear")(by_head(x))
            outer, inner = (nn.sigmoid(half.sum(-1)) for half in jnp.split(gates, 2, axis=-1))
            constant = parameter(self, "gru_rel_pos_const", (1, self.heads, 1, 1))
            scores += (outer * (inner * constant.reshape(-1, 1) - 1) + 2)[..., None] * bias
        mixed = product("hqk,hkd->hqd", nn.softmax(scores), value, self.dtype)
        return Dense(width, self.dtype, name="out_proj")(mixed.swapaxes(0, 1).reshape(time, width))


def _distance_buckets(time: int, shape: Architecture) -> Int[np.ndarray, "time time"]:
    """Half of the buckets look back and half ahead: one per frame nearby, then logarithmic."""
    offset = np.arange(time) - np.arange(time)[:, None]
    half, exact = shape.num_buckets // 2, shape.num_buckets // 4
    reach = np.log(np.maximum(abs(offset), exact) / exact) / np.log(
        shape.max_bucket_distance / exact
    )
    bucket = np.minimum(abs(offset), exact) + (reach * (half - exact)).astype(int)
    return np.minimum(bucket, half - 1) + half * (offset > 0)
