"""The models that the monitor is timed on, each with one batch of data."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers

Workload = tuple[Any, Any, Any]  # a compiled model, x and y

_rng = np.random.default_rng(0)


def _classifier(inputs: Any, features: Any, x: Any) -> Workload:
    model = keras.Model(inputs, layers.Dense(10)(features))
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model, x, _rng.integers(10, size=len(x), dtype="int32")


def mlp(depth: int, width: int, batch: int) -> Workload:
    x = _rng.standard_normal((batch, min(width, 512)), "float32")
    h = inputs = keras.Input(x.shape[1:])
    for _ in range(depth):
        h = layers.Dense(width, "relu", kernel_initializer="he_normal")(h)
    return _classifier(inputs, h, x)


def resnet(blocks: int, filters: int, size: int, batch: int) -> Workload:
    def convolve(h: Any, filters: int, strides: int = 1) -> Any:
        return layers.BatchNormalization()(layers.Conv2D(filters, 3, strides, "same", use_bias=False)(h))

    h = inputs = keras.Input((size, size, 3))
    for stage in range(3):
        h = layers.ReLU()(convolve(h, filters << stage, 2 if stage else 1))
        for _ in range(blocks):
            branch = convolve(layers.ReLU()(convolve(h, filters << stage)), filters << stage)
            h = layers.ReLU()(h + branch)
    x = _rng.standard_normal((batch, size, size, 3), "float32")
    return _classifier(inputs, layers.GlobalAveragePooling2D()(h), x)


def transformer(blocks: int, width: int, length: int, batch: int) -> Workload:
    inputs = keras.Input((length,), dtype="int32")
    h = layers.Embedding(2000, width)(inputs)
    for _ in range(blocks):
        normed = layers.LayerNormalization()(h)
        h = h + layers.MultiHeadAttention(4, width // 4)(normed, normed)
        h = h + layers.Dense(width)(layers.Dense(4 * width, "gelu")(layers.LayerNormalization()(h)))
    x = _rng.integers(2000, size=(batch, length), dtype="int32")
    return _classifier(inputs, layers.GlobalAveragePooling1D()(h), x)


def lstm(depth: int, width: int, length: int, batch: int) -> Workload:
    inputs = keras.Input((length,), dtype="int32")
    h = layers.Embedding(2000, width)(inputs)
    for level in range(depth):
        h = layers.LSTM(width, return_sequences=level < depth - 1)(h)
    return _classifier(inputs, h, _rng.integers(2000, size=(batch, length), dtype="int32"))


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "mlp-small": lambda: mlp(6, 128, batch=128),
    "mlp-large": lambda: mlp(20, 512, batch=256),
    "resnet-small": lambda: resnet(1, 16, 16, batch=32),
    "resnet-large": lambda: resnet(3, 32, 32, batch=64),
    "transformer-small": lambda: transformer(2, 64, 32, batch=32),
    "transformer-large": lambda: transformer(6, 256, 64, batch=32),
    "lstm-small": lambda: lstm(1, 64, 20, batch=32),
    "lstm-large": lambda: lstm(2, 256, 64, batch=64),
}
ON_GPU = not keras.distribution.list_devices()[0].startswith("cpu")
if ON_GPU:  # The large ones leave it waiting for the host.
    WORKLOADS |= {
        "mlp-huge": lambda: mlp(20, 4096, batch=2048),
        "resnet-huge": lambda: resnet(3, 128, 64, batch=128),
        "transformer-huge": lambda: transformer(6, 1024, 512, batch=32),
        "lstm-huge": lambda: lstm(2, 2048, 128, batch=256),
    }
