"""A training step of a converted model, beside the same model written by hand in Keras, and in TF 1.15.

Usage: KERAS_BACKEND=jax python benchmarks/convert_training.py [MODEL ...] [--tf1 PYTHON]

The two Keras models take turns, so both meet the same noise. A ratio under 1 means that the converted
one is faster.
"""

import argparse
import functools
import os
import statistics
import subprocess
from typing import Any

import convert_tf1
import keras
from convert_tf1 import CLASSES, MODELS, VOCABULARY
from keras import layers
from monitor_cost import time_steps

import tf1_compat
import tf1_compat.v1 as tf


def cnn(x: Any) -> Any:
    for filters in (32, 64, 128):
        for _ in range(2):
            x = layers.Conv2D(filters, 3, padding="same", use_bias=False)(x)
            x = layers.ReLU()(layers.BatchNormalization()(x))
        x = layers.MaxPooling2D()(x)
    return layers.Dropout(0.5)(layers.Dense(256, "relu")(layers.Flatten()(x)))


def transformer(tokens: Any) -> Any:
    x = layers.Embedding(VOCABULARY, 128)(tokens)
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(128)(layers.Dense(512, "gelu")(x)))
    return layers.GlobalAveragePooling1D()(x)


def lstm(tokens: Any) -> Any:
    return layers.LSTM(128)(
        layers.LSTM(128, return_sequences=True)(layers.Embedding(VOCABULARY, 128)(tokens))
    )


BY_HAND = {"cnn": cnn, "transformer": transformer, "lstm": lstm}


def compiled_pair(name: str, x: Any) -> list[Any]:
    inputs = keras.Input(x.shape[1:], dtype=x.dtype.name)
    converted = tf1_compat.from_function(functools.partial(MODELS[name], tf), inputs)
    by_hand = keras.Model(inputs, layers.Dense(CLASSES)(BY_HAND[name](inputs)))
    assert converted.count_params() == by_hand.count_params()
    for model in (converted, by_hand):
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return [converted, by_hand]


def measure(name: str, options: argparse.Namespace) -> str:
    x, y = convert_tf1.batch_for(name, options.batch)
    models = compiled_pair(name, x)
    for model in models:
        time_steps(model, x, y, 4)
    steps: list[list[float]] = [[], []]
    while sum(steps[0]) <= options.seconds:
        for seconds, model in zip(steps, models, strict=True):
            seconds += time_steps(model, x, y, 4)[1:]
    converted, by_hand = map(statistics.median, steps)
    row = f"| {name} | {converted * 1e3:.1f} ms | {by_hand * 1e3:.1f} ms | {converted / by_hand:.2f} |"
    if not options.tf1:
        return f"{row} | |"
    command = [options.tf1, convert_tf1.__file__, name, str(options.batch), str(options.seconds / 2)]
    environment = os.environ | {"TF2_BEHAVIOR": "0"}  # TensorFlow 2 sets it, and 1.15 obeys it.
    original = float(subprocess.run(command, capture_output=True, check=True, env=environment).stdout)
    return f"{row} {original * 1e3:.1f} ms | {converted / original:.2f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--tf1", metavar="PYTHON", help="an interpreter that has TensorFlow 1.15")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=8, help="for each measurement")
    arguments = parser.parse_args()
    print(f"Keras {keras.__version__} on {keras.backend.backend()}, batch {arguments.batch}")
    print("| Model | Converted | By hand | Converted / by hand | TF 1.15 | Converted / TF 1.15 |")
    print("| --- " * 6 + "|")
    for model_name in arguments.models:
        print(measure(model_name, arguments), flush=True)
