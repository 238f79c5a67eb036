"""Activations that Keras lacks."""

from typing import Any

import keras


@keras.saving.register_keras_serializable("keras_initkit")
def scaled_sigmoid(x: Any) -> Any:
    """`4 * sigmoid(x) - 2`: a sigmoid with value 0 and slope 1 at 0, as Xavier's rule assumes.

    >>> round(float(scaled_sigmoid(keras.ops.array(1.0))), 4)
    0.9242
    """
    # The same function, without the cancellation near 0 that erases a small signal.
    return keras.ops.tanh(keras.ops.multiply(x, 0.5)) * 2
