"""The paper's networks in Keras 3 on TensorFlow. Variants: default, xla, bfloat16."""

import keras
import numpy as np
from keras import layers

from benchmarks.peers.protocol import BATCH, SIDE, Predict, Work, serve


def _normal() -> keras.Initializer:
    return keras.initializers.RandomNormal(stddev=0.05)


def _dense(units: int, activation: str | None = "relu") -> layers.Dense:
    return layers.Dense(units, activation, kernel_initializer=_normal())


def fcdnn() -> list[keras.Layer]:
    return [*(_dense(1000) for _ in range(5)), _dense(SIDE * SIDE, None)]


def cnn() -> list[keras.Layer]:
    small = SIDE // 4
    return [
        _dense(500),
        _dense(small * small * 8),
        layers.Reshape((small, small, 8)),
        layers.UpSampling2D(),
        layers.Conv2D(8, 3, padding="same", activation="relu"),
        layers.UpSampling2D(),
        layers.Conv2D(1, 3, padding="same"),
        layers.Flatten(),
    ]


def lstm() -> list[keras.Layer]:
    recurrent = [
        layers.LSTM(575, "relu", kernel_initializer=_normal(), return_sequences=sequences)
        for sequences in (True, False)
    ]
    return [*(_dense(575) for _ in range(3)), *recurrent, _dense(SIDE * SIDE, None)]


def set_up(
    network: str, variant: str, features: np.ndarray, images: np.ndarray
) -> tuple[Work, Predict, int]:
    keras.config.set_dtype_policy("mixed_bfloat16" if variant == "bfloat16" else "float32")
    stack = {"fcdnn": fcdnn, "cnn": cnn, "lstm": lstm}[network]()
    model = keras.Sequential([keras.Input(features.shape[1:]), *stack])
    model.compile("adam", "mse", jit_compile=True if variant == "xla" else "auto")

    def train() -> None:
        model.fit(features, images, BATCH, verbose=0)

    def predict(batch: int) -> None:  # `model.predict` is slower: it builds a dataset each time.
        for first in range(0, len(features), batch):
            model.predict_on_batch(features[first : first + batch])

    return train, predict, model.count_params()


if __name__ == "__main__":
    serve(set_up)
