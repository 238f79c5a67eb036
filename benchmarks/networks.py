"""The classifiers of 28 x 28 images that `initialize` is tried on. Each ends in ten logits."""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers

Body = Callable[[Any], Any]


def classifier(body: Body) -> Any:
    images = keras.Input((28, 28, 1))
    return keras.Model(images, layers.Dense(10)(body(images)))


def mlp(depth: int, width: int, activation: Any) -> Body:
    def body(h: Any) -> Any:
        h = layers.Flatten()(h)
        for _ in range(depth):
            h = layers.Dense(width, activation)(h)
        return h

    return body


def plain_cnn(depth: int, filters: int) -> Body:
    def body(h: Any) -> Any:
        h = layers.Conv2D(filters, 4, 4, activation="relu")(h)
        for _ in range(depth - 1):
            h = layers.Conv2D(filters, 3, padding="same", activation="relu")(h)
        return layers.Flatten()(h)

    return body


def small_cnn(h: Any) -> Any:
    for filters in (8, 16):
        h = layers.MaxPooling2D()(layers.Conv2D(filters, 3, activation="relu")(h))
    return layers.Dropout(0.3)(layers.Dense(64, "relu")(layers.Flatten()(h)))


def resnet(blocks: int, filters: int, *, normalized: bool) -> Body:
    def convolve(h: Any, size: int = 3, strides: int = 1) -> Any:
        h = layers.Conv2D(filters, size, strides, "same", use_bias=not normalized)(h)
        return layers.BatchNormalization(momentum=0.9)(h) if normalized else h

    def body(h: Any) -> Any:
        h = layers.ReLU()(convolve(h, 4, 4))
        for _ in range(blocks):
            h = layers.ReLU()(h + convolve(layers.ReLU()(convolve(h))))
        return layers.Flatten()(h)

    return body


def transformer(blocks: int, width: int, *, pre_norm: bool) -> Body:
    def residual(h: Any, branch: Body) -> Any:
        norm = layers.LayerNormalization()
        return h + branch(norm(h)) if pre_norm else norm(h + branch(h))

    def body(h: Any) -> Any:
        # Four rows make a token. The bias is one for each position, and so tells them apart.
        h = layers.EinsumDense("btp,pd->btd", (7, width), bias_axes="td")(layers.Reshape((7, 112))(h))
        for _ in range(blocks):
            h = residual(h, lambda h: layers.MultiHeadAttention(2, width // 2)(h, h))
            h = residual(h, lambda h: layers.Dense(width)(layers.Dense(2 * width, "relu")(h)))
        return layers.GlobalAveragePooling1D()(layers.LayerNormalization()(h) if pre_norm else h)

    return body


def lstm(h: Any) -> Any:
    return layers.LSTM(48)(layers.Reshape((14, 56))(h))
