"""Random draws on the host.

NumPy gives every backend the same values, and spares JAX a compilation for each new shape.
Seeded values are a promise to users: nothing here may change what a seed draws.
"""

import math
import os
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_initkit import _arguments

Array = NDArray[Any]

TRUNCATED_STD = 0.87962566103423978  # of a standard normal cut at -2 and 2
_CHUNK = 1 << 18  # Each chunk has its own stream, so values don't depend on the number of threads.


def _normal(rng: np.random.Generator, out: Array, std: float) -> None:
    rng.standard_normal(out=out, dtype=out.dtype)
    out *= std


def _truncated_normal(rng: np.random.Generator, out: Array, std: float) -> None:
    rng.standard_normal(out=out, dtype=out.dtype)
    outside = np.flatnonzero(np.abs(out) > 2)
    while outside.size:
        out[outside] = redrawn = rng.standard_normal(outside.size, dtype=out.dtype)
        outside = outside[np.abs(redrawn) > 2]
    out *= std / TRUNCATED_STD


def _uniform(rng: np.random.Generator, out: Array, std: float) -> None:
    rng.random(out=out, dtype=out.dtype)
    out -= 0.5
    out *= std * math.sqrt(12)


DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, Array, float], None]] = {
    "truncated_normal": _truncated_normal,
    "untruncated_normal": _normal,
    "uniform": _uniform,
}


def draw(distribution: str, shape: Sequence[int], std: float, dtype: str, seed: int | None) -> Array:
    """Values with mean 0 and standard deviation `std`."""
    # Python's generator is the one that keras.utils.set_random_seed seeds on every backend.
    entropy = random.getrandbits(128) if seed is None else seed % 2**128
    values, precision = np.empty(math.prod(shape), dtype), working_dtype(dtype)

    def fill(chunk: int) -> None:
        stream = np.random.SFC64(np.random.SeedSequence(entropy, spawn_key=(chunk,)))
        out = values[chunk * _CHUNK : (chunk + 1) * _CHUNK]
        drawn = out if dtype == precision else np.empty(len(out), precision)
        DISTRIBUTIONS[distribution](np.random.Generator(stream), drawn, std)
        out[:] = drawn  # NumPy skips a copy onto itself.

    if values.size <= _CHUNK:
        fill(0)
    else:
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(fill, range(math.ceil(values.size / _CHUNK))))
    return values.reshape(shape)


def working_dtype(dtype: str) -> str:
    """Sampling in half precision is biased, so those weights are made in float32 and then rounded."""
    return "float64" if dtype == "float64" else "float32"


def float_dtype(dtype: Any) -> str:
    name = keras.backend.standardize_dtype(dtype)
    if not keras.backend.is_float_dtype(name):
        raise _arguments.invalid("dtype", name, 'Random weights need a floating dtype, such as "float32".')
    return name


def static_shape(shape: Sequence[int]) -> tuple[int, ...]:
    if any(size is None or size < 0 for size in shape):
        raise _arguments.invalid("shape", shape, "Give every axis a known size of 0 or more.")
    return tuple(int(size) for size in shape)


def to_tensor(values: Array, dtype: str) -> Any:
    values = values.astype(dtype, order="C", copy=False)  # A cast on JAX would compile for each shape.
    if dtype == "bfloat16" and keras.backend.backend() == "torch":  # Keras would go through float32.
        return keras.ops.view(values.view("int16"), dtype)
    return keras.ops.convert_to_tensor(values, dtype)
