"""Normalizers that take their statistics from each example alone."""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.arg_scope import add_arg_scope
from tf1_compat.v1._init_ops import Ones, Zeros

__all__ = ["group_norm", "instance_norm", "layer_norm", "unit_norm"]


def shift_and_scale(
    center: bool, scale: bool, initializers: Any, collections: Any, regularizers: Any = None, **options: Any
) -> list[Any]:
    """The variables `beta` and `gamma`, or None for the one that is switched off."""
    return [
        utils.layer_variable(
            name,
            collections,
            initializer=(initializers or {}).get(name, default),
            regularizer=(regularizers or {}).get(name),
            **options,
        )
        if wanted
        else None
        for name, wanted, default in [("beta", center, Zeros()), ("gamma", scale, Ones())]
    ]


def reshaped(tensors: Sequence[Any], shape: Sequence[int]) -> list[Any]:
    return [None if tensor is None else tf.reshape(tensor, shape) for tensor in tensors]


def known_rank(inputs: Any) -> int:
    if inputs.shape.ndims is None:
        raise ValueError(f"The input {inputs.name} must have a known number of axes.")
    return inputs.shape.ndims


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Any:
    """Normalize over all axes from `begin_norm_axis`: by default all but the batch (Ba et al. 2016)."""
    with tf.variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as scope:
        inputs = tf.convert_to_tensor(inputs)
        rank, dtype, shape = known_rank(inputs), inputs.dtype.base_dtype, inputs.shape[begin_params_axis:]
        if max(begin_norm_axis, begin_params_axis) >= rank or not shape.is_fully_defined():
            raise ValueError(
                f"Invalid `begin_norm_axis` or `begin_params_axis`: {begin_norm_axis}, {begin_params_axis}. "
                f"Both must be axes of {inputs.shape}, with known sizes from the second on."
            )
        beta, gamma = shift_and_scale(
            center, scale, None, variables_collections, shape=shape, dtype=dtype, trainable=trainable
        )
        mean, variance = tf.nn.moments(inputs, list(range(rank))[begin_norm_axis:], keep_dims=True)
        epsilon = 1e-3 if dtype == tf.float16 else 1e-12
        outputs = tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, epsilon)
        outputs.set_shape(inputs.shape)
        return utils.finish(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def instance_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    """Normalize each channel of each example (Ulyanov et al. 2016)."""
    inputs = tf.convert_to_tensor(inputs)
    rank, channels = known_rank(inputs), utils.channel_dimension(inputs.shape, data_format)
    axis = utils.channel_axis(data_format) % rank
    with tf.variable_scope(scope, "InstanceNorm", [inputs], reuse=reuse) as scope:
        options = {"shape": [channels], "dtype": inputs.dtype.base_dtype, "trainable": trainable}
        beta, gamma = shift_and_scale(center, scale, param_initializers, variables_collections, **options)
        if axis != rank - 1:
            beta, gamma = reshaped([beta, gamma], [channels] + [1] * (rank - 2))
        mean, variance = tf.nn.moments(inputs, [i for i in range(1, rank) if i != axis], keep_dims=True)
        outputs = tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, epsilon, "instancenorm")
        return utils.finish(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def group_norm(
    inputs: Any,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    mean_close_to_zero: bool = False,
) -> Any:
    """Normalize each group of channels, together with `reduction_axes` (Wu and He 2018)."""
    inputs = tf.convert_to_tensor(inputs)
    rank = known_rank(inputs)
    axis, reduced = channels_axis % rank, [i % rank for i in reduction_axes]
    channels = inputs.shape.as_list()[axis]
    if channels_axis >= rank or axis in reduced or channels is None or channels % groups:
        raise ValueError(
            f"Invalid `channels_axis` or `groups`: {channels_axis}, {groups}. That axis of {inputs.shape} "
            "must be outside `reduction_axes`, with a known size that `groups` divides."
        )
    with tf.variable_scope(scope, "GroupNorm", [inputs], reuse=reuse) as scope:
        options = {"shape": [channels], "dtype": inputs.dtype.base_dtype, "trainable": trainable}
        parameters = shift_and_scale(center, scale, param_initializers, variables_collections, **options)
        shape, split = utils.sizes(inputs), [groups, channels // groups]
        beta, gamma = reshaped(parameters, split + [1] * (rank - 1 - axis))
        grouped = tf.reshape(inputs, [*shape[:axis], *split, *shape[axis + 1 :]])
        axes = [axis + 1, *(i + (i > axis) for i in reduced)]
        if mean_close_to_zero:  # One pass is accurate enough then.
            count, total, squares, _ = tf.nn.sufficient_statistics(grouped, axes, keep_dims=True)
            mean, variance = tf.nn.normalize_moments(count, total, squares, None)
        else:
            mean, variance = tf.nn.moments(grouped, axes, keep_dims=True)
        outputs = tf.reshape(tf.nn.batch_normalization(grouped, mean, variance, beta, gamma, epsilon), shape)
        return utils.finish(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def unit_norm(inputs: Any, dim: int, epsilon: float = 1e-7, scope: Any = None) -> Any:
    """Scale to unit length along the axis `dim`."""
    with tf.variable_scope(scope, "UnitNorm", [inputs]):
        inputs = tf.convert_to_tensor(inputs)
        if not 0 <= dim < known_rank(inputs):
            raise ValueError(f"Invalid `dim`: {dim}. Pass an axis of {inputs.shape}, counted from 0.")
        return inputs / tf.sqrt(epsilon + tf.reduce_sum(tf.square(inputs), dim, keepdims=True))
