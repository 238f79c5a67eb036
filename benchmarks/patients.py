"""Generated models for 8 x 8 images in ten classes: sick by construction, or expected to be healthy."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import initializers, layers, ops

APPLICATIONS = (
    "ConvNeXtTiny",
    "DenseNet121",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "MobileNet",
    "MobileNetV2",
    "MobileNetV3Large",
    "MobileNetV3Small",
    "NASNetMobile",
    "ResNet50",
    "ResNet50V2",
    "VGG16",
)


class Patient(NamedTuple):
    name: str
    body: Callable[[Any], Any]  # from images to features
    illness: str | None = None  # the kind of finding that it must get
    layer: str | None = None  # where, if the fault was put in one layer

    def build(self) -> Any:
        images = keras.Input((8, 8, 1))
        return keras.Model(images, layers.Dense(10)(self.body(images)))


def stack(
    kind: str, depth: int, width: int, activation: str, init: Any, norm: Any = None, /, **odd: Any
) -> Any:
    """Plain layers, named from `layer_0`. `odd` changes the arguments of the middle one."""

    def body(h: Any) -> Any:
        h = layers.Flatten()(h) if kind == "dense" else h
        for level in range(depth):
            options = {"kernel_initializer": init() if callable(init) else init, "name": f"layer_{level}"}
            options |= {"activation": None if norm else activation} | (odd if level == depth // 2 else {})
            make = (
                layers.Dense
                if kind == "dense"
                else functools.partial(layers.Conv2D, kernel_size=3, padding="same")
            )
            h = make(width, **options)(h)
            h = layers.Activation(activation)(norm()(h)) if norm else h
        return layers.Flatten()(h)

    return body


def residual(blocks: int, width: int, last_init: str, norm: Any = None) -> Any:
    def body(h: Any) -> Any:
        h = layers.Dense(width)(layers.Flatten()(h))
        for _ in range(blocks):
            branch = layers.Dense(width, "relu", kernel_initializer="he_normal")(norm()(h) if norm else h)
            h = h + layers.Dense(width, kernel_initializer=last_init)(branch)
        return h

    return body


def transformer(blocks: int, width: int, pre_norm: bool, seed: int | None = None) -> Any:
    def body(h: Any) -> Any:
        def add(h: Any, branch: Callable[[Any], Any]) -> Any:
            norm = layers.LayerNormalization()
            return h + branch(norm(h)) if pre_norm else norm(h + branch(h))

        def attend(h: Any) -> Any:
            init = initializers.GlorotUniform(seed)
            return layers.MultiHeadAttention(4, width // 4, kernel_initializer=init)(h, h)

        h = layers.Dense(width)(layers.Reshape((8, 8))(h))
        for _ in range(blocks):
            h = add(h, attend)
            h = add(h, lambda h: layers.Dense(width)(layers.Dense(2 * width, "gelu")(h)))
        return layers.Flatten()(h)

    return body


def recurrent(kind: Any, depth: int, width: int) -> Any:
    def body(h: Any) -> Any:
        h = layers.Reshape((8, 8))(h)
        for _ in range(depth - 1):
            h = layers.Bidirectional(kind(width, return_sequences=True))(h)
        return kind(width)(h)

    return body


def application(name: str) -> Any:
    def body(h: Any) -> Any:
        h = ops.repeat(layers.UpSampling2D(4)(h), 3, axis=-1)
        rescales = name.startswith(("ConvNeXt", "Efficient", "MobileNetV3"))  # These take pixels in [0, 255].
        network = getattr(keras.applications, name)(include_top=False, weights=None, input_shape=(32, 32, 3))
        return layers.Flatten()(network(h * 60 + 100 if rescales else h))

    return body


def healthy(rng: random.Random) -> Iterator[Patient]:
    """Candidates. Only those that go on to learn count as healthy."""
    pairs = [(name, "he_normal") for name in ("relu", "gelu", "silu", "leaky_relu")]
    pairs += [("relu", "glorot_uniform"), ("tanh", "glorot_uniform"), ("tanh", "orthogonal")]
    pairs += [("selu", "lecun_normal"), ("elu", "lecun_normal")]
    for (activation, init), kind in itertools.product(pairs, ("dense", "conv")):
        for depth in (rng.randrange(1, 6), rng.randrange(6, 13)):
            width = rng.randrange(32, 200) if kind == "dense" else rng.randrange(12, 33)
            yield Patient(
                f"{kind} {depth}x{width} {activation} {init}", stack(kind, depth, width, activation, init)
            )
    for norm, kind in itertools.product(
        (layers.BatchNormalization, layers.LayerNormalization), ("dense", "conv")
    ):
        for init in ("glorot_uniform", "random_normal"):
            depth = rng.randrange(4, 17)
            yield Patient(
                f"{kind} {depth} {norm.__name__} {init}", stack(kind, depth, 32, "relu", init, norm)
            )
    for depth in (1, 2, 3):
        yield Patient(f"sigmoid {depth}", stack("dense", depth, 64, "sigmoid", "glorot_uniform"))
    for blocks in (rng.randrange(2, 8), rng.randrange(8, 25)):
        yield Patient(f"residual {blocks} zero", residual(blocks, 64, "zeros"))
        yield Patient(
            f"residual {blocks} norm", residual(blocks, 64, "glorot_uniform", layers.BatchNormalization)
        )
    for blocks, pre_norm in itertools.product((rng.randrange(1, 3), rng.randrange(3, 7)), (True, False)):
        yield Patient(f"transformer {blocks} pre_norm={pre_norm}", transformer(blocks, 32, pre_norm))
    for kind, depth in itertools.product((layers.LSTM, layers.GRU, layers.SimpleRNN), (1, 3)):
        yield Patient(f"{kind.__name__} {depth}", recurrent(kind, depth, 32))
    yield from (Patient(name, application(name)) for name in APPLICATIONS)


def sick(rng: random.Random) -> Iterator[Patient]:
    def scaled(scale: float) -> Any:
        return lambda: initializers.VarianceScaling(scale)

    for kind in ("dense", "conv"):
        # illness, activation, initializer, the range of depths
        throughout = [
            ("vanishing_activations", "relu", "glorot_uniform", (28, 60)),
            ("vanishing_activations", "gelu", "glorot_uniform", (16, 40)),
            ("vanishing_activations", "tanh", lambda: initializers.RandomNormal(stddev=0.01), (6, 20)),
            ("vanishing_activations", "relu", lambda: initializers.TruncatedNormal(stddev=0.02), (8, 50)),
            ("vanishing_gradients", "sigmoid", "glorot_uniform", (8, 30)),
            ("vanishing_gradients", "silu", "lecun_normal", (16, 40)),
            ("exploding_activations", "relu", lambda: initializers.RandomNormal(stddev=1.0), (4, 30)),
            ("exploding_activations", "relu", scaled(4.0), (24, 50)),
            ("exploding_activations", "linear", "he_normal", (18, 40)),
            ("exploding_gradients", "relu", scaled(8.0), (16, 30)),
            ("exploding_gradients", "tanh", scaled(16.0), (30, 60)),
            ("saturated_units", "tanh", lambda: initializers.RandomNormal(stddev=1.0), (2, 12)),
            ("saturated_units", "sigmoid", lambda: initializers.RandomNormal(stddev=4.0), (2, 12)),
            ("symmetric_units", "relu", "zeros", (2, 8)),
            ("symmetric_units", "tanh", lambda: initializers.Constant(0.02), (2, 8)),
        ]
        for illness, activation, init, depths in throughout:
            depth, width = (
                rng.randrange(*depths),
                rng.randrange(64, 200) if kind == "dense" else rng.randrange(16, 33),
            )
            yield Patient(
                f"{kind} {depth}x{width} {activation}", stack(kind, depth, width, activation, init), illness
            )
        in_one_layer = [
            ("vanishing_activations", {"kernel_initializer": initializers.RandomNormal(stddev=1e-6)}),
            ("exploding_activations", {"kernel_initializer": initializers.RandomNormal(stddev=100.0)}),
            ("dead_units", {"bias_initializer": initializers.Constant(-12.0)}),
            ("saturated_units", {"activation": "tanh", "bias_initializer": initializers.Constant(5.0)}),
            ("symmetric_units", {"kernel_initializer": initializers.Constant(0.01)}),
            ("non_finite", {"activation": ops.log}),
            ("non_finite", {"bias_initializer": initializers.Constant(np.nan)}),
        ]
        for illness, odd in in_one_layer:
            depth = rng.randrange(3, 12)
            body = stack(kind, depth, 32, "relu", "he_normal", **odd)
            yield Patient(
                f"{kind} {depth}, one layer's {', '.join(odd)}", body, illness, f"layer_{depth // 2}"
            )
        depth = rng.randrange(60, 100)
        body = stack(kind, depth, 32, "relu", "he_normal", layers.BatchNormalization)
        yield Patient(f"{kind} {depth} batch norm, no shortcuts", body, "exploding_gradients")
    for blocks in rng.sample(range(15, 60), 2):
        yield Patient(
            f"residual {blocks}, no norm", residual(blocks, 64, "he_normal"), "exploding_activations"
        )
    for pre_norm in (True, False):
        yield Patient(
            "transformer, seeded attention", transformer(2, 32, pre_norm, seed=1), "symmetric_units"
        )
