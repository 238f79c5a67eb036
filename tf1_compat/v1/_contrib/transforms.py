"""Layers without weights, and `repeat` and `stack`."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.arg_scope import add_arg_scope
from tf1_compat.v1._init_ops import Ones

__all__ = [
    "avg_pool2d",
    "avg_pool3d",
    "dense_to_sparse",
    "dropout",
    "flatten",
    "images_to_sequence",
    "max_pool2d",
    "max_pool3d",
    "maxout",
    "one_hot_encoding",
    "repeat",
    "scale_gradient",
    "sequence_to_images",
    "softmax",
    "spatial_softmax",
    "stack",
]


def _pooling(op: Callable[..., Any], default_name: str, default_format: str) -> Callable[..., Any]:
    def pooling(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str = default_format,
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Any:
        """Pooling, by default with a stride of 2 and no padding."""
        with tf.name_scope(scope, default_name, [inputs]) as name:
            window, strides = (
                utils.n_positive_integers(len(default_format) - 2, v) for v in (kernel_size, stride)
            )
            outputs = op(inputs, list(window), list(strides), padding.upper(), data_format)
            return utils.collect_named_outputs(outputs_collections, name, outputs)

    pooling.__name__ = default_name.replace("Pool", "_pool").lower()
    return add_arg_scope(pooling)


avg_pool2d = _pooling(tf.nn.avg_pool, "AvgPool2D", "NHWC")
avg_pool3d = _pooling(tf.nn.avg_pool3d, "AvgPool3D", "NDHWC")
max_pool2d = _pooling(tf.nn.max_pool, "MaxPool2D", "NHWC")
max_pool3d = _pooling(tf.nn.max_pool3d, "MaxPool3D", "NDHWC")


@add_arg_scope
def pool(
    inputs: Any,
    kernel_size: Any,
    pooling_type: str,
    padding: str = "VALID",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    stride: Any = 1,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    """`"MAX"` or `"AVG"` pooling over any number of axes."""
    with tf.name_scope(scope, f"{pooling_type.lower()}_pool", [inputs]) as name:
        inputs = tf.convert_to_tensor(inputs)
        window, rates, strides = (
            utils.n_positive_integers(inputs.shape.ndims - 2, v) for v in (kernel_size, dilation_rate, stride)
        )
        outputs = tf.nn.pool(inputs, window, pooling_type, padding, rates, strides, name, data_format)
        return utils.collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: int | None = None,
) -> Any:
    """Dropout, by default in training mode."""
    with tf.variable_scope(scope, "Dropout", [inputs]) as scope:
        inputs = tf.convert_to_tensor(inputs)
        outputs = utils.smart_cond(
            is_training,
            lambda: tf.nn.dropout(inputs, noise_shape=noise_shape, seed=seed, rate=1 - keep_prob),
            lambda: tf.identity(inputs),
        )
        return utils.finish(outputs, None, outputs_collections, scope)


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: Any = None) -> Any:
    with tf.name_scope(scope, "Flatten", [inputs]) as name:
        outputs = v1.layers.Flatten()(tf.convert_to_tensor(inputs))
        return utils.collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def one_hot_encoding(
    labels: Any,
    num_classes: int,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    with tf.name_scope(scope, "OneHotEncoding", [labels]) as name:
        outputs = tf.one_hot(labels, num_classes, on_value, off_value)
        return utils.collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def dense_to_sparse(
    tensor: Any, eos_token: Any = 0, outputs_collections: Any = None, scope: Any = None
) -> Any:
    """A `SparseTensor` of the elements other than `eos_token`."""
    with tf.variable_scope(scope, "dense_to_sparse", [tensor]) as scope:
        tensor = tf.convert_to_tensor(tensor)
        indices = tf.where(tf.not_equal(tensor, tf.constant(eos_token, tensor.dtype)))
        outputs = tf.SparseTensor(indices, tf.gather_nd(tensor, indices), tf.shape(tensor, out_type=tf.int64))
        return utils.finish(outputs, None, outputs_collections, scope)


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> Any:
    with tf.variable_scope(scope, "softmax", [logits]):
        # Frozen graphs name their output by these ops: Predictions/Reshape_1.
        rows = tf.reshape(logits, [-1, utils.last_dimension(logits.shape, min_rank=2)])
        outputs = tf.reshape(tf.nn.softmax(rows), tf.shape(logits))
        outputs.set_shape(logits.shape)
        return outputs


@add_arg_scope
def spatial_softmax(
    features: Any,
    temperature: float | None = None,
    name: str | None = None,
    variables_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
) -> Any:
    """The expected position of each channel's activation, as pairs in [-1, 1] (Levine et al. 2016)."""
    with tf.variable_scope(name, "spatial_softmax"):
        if utils.channel_axis(data_format) == -1:
            features = tf.transpose(features, [0, 3, 1, 2])
        _, channels, height, width = utils.sizes(features)
        grid = tf.meshgrid(tf.linspace(-1.0, 1.0, height), tf.linspace(-1.0, 1.0, width), indexing="ij")
        initializer = Ones() if temperature is None else v1.constant_initializer(temperature)
        options: dict[str, Any] = {"shape": (), "initializer": initializer, "trainable": trainable}
        temperature = utils.layer_variable("temperature", variables_collections, **options)
        attention = tf.nn.softmax(tf.reshape(features, [-1, height * width]) / temperature)
        return tf.reshape(tf.matmul(attention, tf.reshape(tf.stack(grid, -1), [-1, 2])), [-1, 2 * channels])


@add_arg_scope
def maxout(inputs: Any, num_units: int, axis: int = -1, scope: Any = None) -> Any:
    """The largest value in each of `num_units` groups of channels (Goodfellow et al. 2013)."""
    with tf.variable_scope(scope, "MaxOut", [inputs]):
        inputs = tf.convert_to_tensor(inputs)
        shape = utils.sizes(inputs)
        if shape[axis] % num_units:
            raise ValueError(f"Invalid `num_units`: {num_units}. It must divide the {shape[axis]} channels.")
        group, shape[axis] = shape[axis] // num_units, num_units
        return tf.reduce_max(tf.reshape(inputs, [*shape, group]), -1)


@add_arg_scope
def images_to_sequence(
    inputs: Any, data_format: str = "NHWC", outputs_collections: Any = None, scope: Any = None
) -> Any:
    """Each row of each image as a sequence: `[width, batch * height, channels]`."""
    with tf.name_scope(scope, "ImagesToSequence", [inputs]) as name:
        columns = tf.transpose(inputs, [3, 0, 2, 1] if utils.channel_axis(data_format) == 1 else [2, 0, 1, 3])
        width, batch, height, channels = utils.sizes(columns)
        outputs = tf.reshape(columns, [width, batch * height, channels])
        return utils.collect_named_outputs(outputs_collections, name, outputs)


@add_arg_scope
def sequence_to_images(
    inputs: Any,
    height: int,
    output_data_format: str = "channels_last",
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    """The inverse of `images_to_sequence`."""
    with tf.name_scope(scope, "SequenceToImages", [inputs]) as name:
        width, _, channels = utils.sizes(tf.convert_to_tensor(inputs))
        order = [1, 3, 2, 0] if output_data_format == "channels_first" else [1, 2, 0, 3]
        outputs = tf.transpose(tf.reshape(inputs, [width, -1, height, channels]), order)
        return utils.collect_named_outputs(outputs_collections, name, outputs)


def scale_gradient(inputs: Any, gradient_multiplier: Any) -> Any:
    """`inputs`, with the gradient multiplied on its way back."""
    fixed = tf.stop_gradient(inputs)
    return fixed + (inputs - fixed) * tf.stop_gradient(tf.cast(gradient_multiplier, fixed.dtype))


def repeat(inputs: Any, repetitions: int, layer: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Apply `layer` again and again, in the scopes `scope/scope_1`, `scope/scope_2` and so on."""
    return _chain("Repeat", inputs, layer, [args] * repetitions, **kwargs)


def stack(inputs: Any, layer: Callable[..., Any], stack_args: Sequence[Any], **kwargs: Any) -> Any:
    """As `repeat`, with other positional arguments each time."""
    if not isinstance(stack_args, list | tuple):
        raise ValueError(f"Invalid `stack_args`: {stack_args!r}. Pass a list or a tuple.")
    calls = [args if isinstance(args, list | tuple) else [args] for args in stack_args]
    return _chain("Stack", inputs, layer, calls, **kwargs)


def _chain(
    default_name: str, inputs: Any, layer: Any, calls: Sequence[Any], /, scope: Any = None, **kwargs: Any
) -> Any:
    with tf.variable_scope(scope, default_name, [inputs]):
        outputs = tf.convert_to_tensor(inputs)
        stem = scope or getattr(getattr(layer, "func", layer), "__name__", default_name.lower())
        for number, args in enumerate(calls, 1):
            outputs = layer(outputs, *args, scope=f"{stem}_{number}", **kwargs)
        return outputs
