"""Our initializers against Keras' own of the same name. Above 1, ours is faster.

Usage: KERAS_BACKEND=jax python benchmarks/initializer_speed.py
"""

import time
from typing import Any

import keras
from monitor_cost import median_seconds

import keras_initkit as initkit

PEERS = (keras.initializers, initkit.initializers)


def draw_seconds(initializer: Any, size: int) -> float:
    def draw() -> None:
        values = initializer((size, size))
        getattr(values, "block_until_ready", int)()  # JAX works in the background.
        if getattr(values, "is_cuda", False):  # So does torch on a GPU.
            values[0, 0].item()

    return median_seconds(draw, repeats=7 if size > 1000 else 200)


def build_seconds(module: Any, first_width: int) -> float:
    """A model of 20 kernels, each of a shape that the process has not seen."""
    dense = [
        keras.layers.Dense(first_width + 2 * index, use_bias=False, kernel_initializer=module.HeNormal())
        for index in range(20)
    ]
    start = time.perf_counter()
    keras.Sequential([keras.Input((first_width - 2,)), *dense])
    return time.perf_counter() - start


if __name__ == "__main__":
    for name, large in [("HeNormal", 4096), ("GlorotUniform", 4096), ("Orthogonal", 2048)]:
        for size in (16, 128, large):
            theirs, ours = (draw_seconds(getattr(module, name)(), size) for module in PEERS)
            print(f"{name} {size} x {size}: {ours * 1e3:.3f} ms, {theirs / ours:.1f} times Keras' speed")
    theirs, ours = (build_seconds(module, 200 + index) for index, module in enumerate(PEERS))
    print(f"20 shapes: {ours * 1e3:.0f} ms, {theirs / ours:.1f} times Keras' speed")
