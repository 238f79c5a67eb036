"""Any Keras activation (a name, a callable or a layer) as a function of NumPy arrays."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_initkit import _arguments

Activation = str | Callable[..., Any] | None

_CHUNK = 1 << 24  # elements evaluated at once


def evaluate(activation: Activation, z: NDArray[np.floating]) -> NDArray[np.float64]:
    """Apply `activation` to the vector `z`, in float32.

    Returns one row per point and one column per unit. There are several columns only for a
    layer with a parameter for each unit, such as a built `PReLU`.
    """
    return _thread(os.getpid()).submit(_evaluate, _resolve(activation), z.astype(np.float32)).result()


@functools.cache
def _thread(process: int) -> ThreadPoolExecutor:
    """Tracing, graphs, devices and Keras' scopes are all per thread, so this one computes real numbers
    even while the caller builds a model symbolically or compiles a step. It does not survive a fork.
    """
    return ThreadPoolExecutor()


def is_elementwise(activation: Activation) -> bool:
    """Whether each output depends on its own input alone, which is not so for softmax or GLU."""
    z = np.linspace(-3, 3, 12)
    whole, part = evaluate(activation, z), evaluate(activation, z[:4])
    return len(whole) == len(z) and np.allclose(whole[:4], part, atol=1e-5, equal_nan=True)


def _resolve(activation: Activation) -> Callable[..., Any]:
    if isinstance(activation, str):
        registered = keras.saving.get_registered_object(activation)
        if registered is not None:
            return registered
        names = set(dir(keras.activations)) - {"get", "serialize", "deserialize"}
        _arguments.one_of("activation", activation, {name for name in names if name[0] != "_"})
    elif isinstance(activation, type) or not (activation is None or callable(activation)):
        remedy = 'Pass a name such as "relu", a function, or a layer such as keras.layers.LeakyReLU().'
        raise _arguments.invalid("activation", activation, remedy)
    return keras.activations.get(activation)


def _evaluate(function: Any, z: NDArray[np.float32]) -> NDArray[np.float64]:
    units: tuple[int, ...] = ()
    if isinstance(function, keras.layers.Layer):
        if not function.built:  # Build a copy: the user's layer must still fit the user's shapes.
            function = type(function).from_config(function.get_config())
            function.build((None, 1))
        units = np.broadcast_shapes(*(tuple(weight.shape) for weight in function.weights))
        function = function.call  # skips the cast of a mixed-precision policy

    def apply(points: NDArray[np.float32]) -> NDArray[np.float64]:
        grid = np.add.outer(points, np.zeros(units, np.float32)) if units else points[None]
        values = keras.ops.convert_to_numpy(function(keras.ops.convert_to_tensor(grid)))
        return values.reshape(len(points) if units else values.size, -1).astype(np.float64)

    chunks = 1 + len(z) * int(np.prod(units)) // _CHUNK
    return np.concatenate([apply(points) for points in np.array_split(z, chunks)])
