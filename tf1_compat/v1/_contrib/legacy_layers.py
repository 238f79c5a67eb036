"""The dense layer from before slim, whose variables are `weights` and `bias`."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.affine import XAVIER, ZEROS
from tf1_compat.v1._contrib.utils import last_dimension

__all__ = ["legacy_fully_connected", "legacy_linear", "legacy_relu"]


def legacy_fully_connected(
    x: Any,
    num_output_units: int,
    activation_fn: Any = None,
    weight_init: Any = XAVIER,
    bias_init: Any = ZEROS,
    name: Any = None,
    weight_collections: Sequence[str] = (tf.GraphKeys.WEIGHTS,),
    bias_collections: Sequence[str] = (tf.GraphKeys.BIASES,),
    output_collections: Sequence[str] = (tf.GraphKeys.ACTIVATIONS,),
    trainable: bool = True,
    weight_regularizer: Any = None,
    bias_regularizer: Any = None,
) -> Any:
    def variable(role: str, shape: list[int], initializer: Any, regularizer: Any, keys: Sequence[str]) -> Any:
        keys = [*(keys or []), tf.GraphKeys.GLOBAL_VARIABLES]
        return tf.get_variable(role, shape, x.dtype.base_dtype, initializer, regularizer, trainable, keys)

    with tf.variable_scope(name, "fully_connected", [x]):
        x = tf.convert_to_tensor(x)
        shape = [last_dimension(x.shape, min_rank=2), num_output_units]
        y = tf.tensordot(
            x, variable("weights", shape, weight_init, weight_regularizer, weight_collections), 1
        )
        if bias_init is not None:
            y = tf.nn.bias_add(y, variable("bias", shape[1:], bias_init, bias_regularizer, bias_collections))
        y = y if activation_fn is None else activation_fn(y)
        tf.add_to_collections([*(output_collections or []), tf.GraphKeys.ACTIVATIONS], y)
        return y


legacy_linear = functools.partial(legacy_fully_connected, activation_fn=None)
legacy_relu = functools.partial(legacy_fully_connected, activation_fn=tf.nn.relu)
