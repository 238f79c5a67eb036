"""Our initializers against Keras' own of the same name. Above 1, ours is faster.

Usage: KERAS_BACKEND=jax python benchmarks/initializer_speed.py
"""

from typing import Any

import keras
from monitor_cost import median_seconds

import keras_initkit as initkit


def seconds(initializer: Any, size: int) -> float:
    def draw() -> Any:  # Reading one element waits for a backend that works in the background.
        return keras.ops.convert_to_numpy(initializer((size, size))[0, 0])

    return median_seconds(draw, repeats=5 if size > 1000 else 50)


if __name__ == "__main__":
    for name, large in [("HeNormal", 4096), ("GlorotUniform", 4096), ("Orthogonal", 2048)]:
        for size in (64, large):
            theirs, ours = (
                seconds(getattr(m, name)(), size) for m in (keras.initializers, initkit.initializers)
            )
            print(f"{name} {size} x {size}: {ours * 1e3:.2f} ms, {theirs / ours:.1f} times Keras' speed")
