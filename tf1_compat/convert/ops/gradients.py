"""Building blocks for lowerings whose gradient in TF1 is not the one that a backend would derive."""

import math
import sys
from typing import Any

import keras
from keras import ops

from tf1_compat._tensorflow import tf
from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Raw, Tensor

_LOST = (
    "TF1 gave it a gradient of its own, which a graph doesn't record, so the model can infer but can't train "
    "or be differentiated. Write that gradient with tf.stop_gradient, or cut the graph there."
)


@lowers("StopGradient", host=Host.SIZES)
def stop_gradient(x: Raw) -> Any:
    """Arrays and Python numbers have no gradient to stop."""
    return ops.stop_gradient(x) if ops.is_tensor(x) and not values.is_host(x) else x


def gradient_of(x: Any) -> Any:
    """Zeros through which the gradient reaches `x`, wherever `x` is finite."""
    zeros = x - ops.stop_gradient(x)
    return ops.where(ops.isnan(zeros), ops.zeros_like(zeros), zeros)


@lowers("StraightThrough")
def straight_through(value: Tensor, surrogate: Tensor) -> Any:
    """`value`, with the gradient of `surrogate`."""
    return ops.stop_gradient(value) + gradient_of(surrogate)


@lowers("OwnGradient")
def own_gradient(x: Raw, *, run: Any) -> Any:
    if run.training:
        raise ValueError(_LOST)
    if values.is_host(x) or not values.is_float(x):
        return x
    if keras.backend.backend() == "tensorflow":  # A SavedModel would trace a custom gradient.
        return tf.raw_ops.PreventGradient(input=x, message=_LOST)
    return ops.custom_gradient(_without_a_gradient)(x)


def _without_a_gradient(x: Any) -> Any:
    def refuse(*_: Any, **__: Any) -> Any:
        if "tensorflow" in sys.modules and tf.inside_function():  # An export from JAX traces every gradient.
            return x * math.nan
        raise ValueError(f"A gradient reached an op that has none. {_LOST}")

    return x, refuse
