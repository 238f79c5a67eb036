"""What a layer's activation does at its extremes, found by trying it, so that a user's own works."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_initkit import _activation, _keras_private
from keras_initkit.signal.python_state import PythonState


class Behaviour(NamedTuple):
    name: str | None  # in keras.activations
    rectifies: bool  # It is zero at and far below zero, so a unit can die.
    live_range: tuple[float, float] | None  # Outputs outside it are saturated.


def behaviour_of(operation: Any) -> Behaviour | None:
    """The behaviour of the nonlinearity that `operation` ends in, if it ends in one."""
    if isinstance(operation, keras.layers.ReLU):
        return _relu(operation.negative_slope, operation.max_value, operation.threshold)
    if isinstance(operation, keras.layers.Layer):
        if _keras_private.sublayers(operation) and not isinstance(operation, keras.layers.RNN):
            return None  # A block's `activation` is usually applied somewhere in its middle.
        function = getattr(operation, "activation", None)
    else:  # keras.ops.hard_tanh(x) leaves an operation of class HardTanh
        name = re.sub("(?<=[a-z])(?=[A-Z][a-z])", "_", type(operation).__name__).lower()
        function = getattr(keras.activations, name, None)
    return _probe(function) if callable(function) and function is not keras.activations.linear else None


@functools.cache
def _relu(*arguments: float | None) -> Behaviour | None:
    behaviour = _probe(lambda z: keras.activations.relu(z, *arguments))
    return behaviour and behaviour._replace(name="relu")


@functools.lru_cache(maxsize=256)
def _probe(function: Callable[..., Any]) -> Behaviour | None:
    is_ours = (getattr(function, "__module__", None) or "").startswith(("keras.", "keras_initkit."))
    python = None if is_ours else PythonState()  # The user's may draw random numbers.
    try:
        if not _activation.is_elementwise(function):
            return None
        values = _activation.evaluate(function, np.array([-1e4, -2e3, 0, 2e3, 1e4]))[:, 0]
    except Exception:  # It needs the layer's own shapes, so it is not a function of one number.
        return None
    finally:
        if python:
            python.restore()
    low, near_low, at_zero, near_high, high = values.tolist()
    flat_below, flat_above = abs(low - near_low) < 1e-3, abs(high - near_high) < 1e-3
    rectifies = flat_below and abs(low) < 1e-6 and abs(at_zero) < 1e-6 and high > 0
    live_range = None
    if flat_below and flat_above and high > low:
        margin = (high - low) / 100
        live_range = (-math.inf if rectifies else low + margin, high - margin)
    name = getattr(function, "__name__", "")
    return Behaviour(name if hasattr(keras.activations, name) else None, rectifies, live_range)
