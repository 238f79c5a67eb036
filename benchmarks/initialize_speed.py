"""The time of `initialize` beside layer-by-layer LSUV, and against depth.

Usage: KERAS_BACKEND=jax python benchmarks/initialize_speed.py

Each figure is a median over new models, after one that warms the backend's caches.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops

import keras_initkit as initkit


def stack(kind: str, depth: int) -> tuple[Any, Any]:
    """A plain network whose activations are layers of their own, and a batch for it."""
    shape = (256, 128) if kind == "mlp" else (64, 16, 16, 32)
    h = inputs = keras.Input(shape[1:])
    for _ in range(depth):
        h = layers.ReLU()((layers.Dense(128) if kind == "mlp" else layers.Conv2D(32, 3, padding="same"))(h))
    return keras.Model(inputs, h), np.random.default_rng(0).standard_normal(shape, "float32")


def lsuv(model: Any, x: Any) -> None:
    """Mishkin and Matas (2016), as the `lsuv` package does it: a whole pass for each measurement."""
    weighted = [layer for layer in model.layers if layer.weights]
    probe, x = keras.Model(model.input, [layer.output for layer in weighted]), ops.convert_to_tensor(x)
    for index, layer in enumerate(weighted):
        layer.kernel.assign(keras.initializers.Orthogonal()(layer.kernel.shape))
        while abs((variance := float(ops.convert_to_numpy(probe(x)[index]).var())) - 1) > 0.1:
            layer.kernel.assign(layer.kernel / variance**0.5)


def seconds(method: Callable[[Any, Any], object], kind: str, depth: int, repeats: int = 3) -> float:
    times = []
    for layer_count in [14] + [depth] * repeats:
        model, x = stack(kind, layer_count)
        start = time.perf_counter()
        method(model, x)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


if __name__ == "__main__":
    sys.setrecursionlimit(100_000)  # Keras walks a Functional model's graph by recursion.
    for kind in ("mlp", "cnn"):
        ours, theirs = seconds(initkit.initialize, kind, 50), seconds(lsuv, kind, 50, repeats=1)
        read = seconds(lambda model, x: initkit.initialize(model, x).layers, kind, 50, repeats=1)
        print(f"{kind}, 50 layers: {ours:.3f} s, {theirs / ours:.1f} times LSUV's speed")
        print(f"{kind}, 50 layers, with the report read: {read:.2f} s, {theirs / read:.1f} times")
    shallow, deep = (seconds(initkit.initialize, "mlp", depth, repeats=1) for depth in (100, 1000))
    print(f"mlp, 100 layers: {shallow:.2f} s; 1,000 layers: {deep:.2f} s, {deep / shallow:.1f} times as long")
