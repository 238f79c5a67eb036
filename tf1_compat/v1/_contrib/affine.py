"""Dense and convolutional layers. Each ends in a bias or a normalizer, and then an activation."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1 import _core
from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.arg_scope import add_arg_scope
from tf1_compat.v1._contrib.initializers import xavier_initializer
from tf1_compat.v1._init_ops import Zeros

__all__ = [
    "bias_add",
    "conv1d",
    "conv2d",
    "conv2d_in_plane",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "convolution",
    "convolution1d",
    "convolution2d",
    "convolution2d_in_plane",
    "convolution2d_transpose",
    "convolution3d",
    "convolution3d_transpose",
    "elu",
    "fully_connected",
    "linear",
    "relu",
    "relu6",
    "separable_conv2d",
    "separable_convolution2d",
]

XAVIER, ZEROS = xavier_initializer(), Zeros()


class _Layer(SimpleNamespace):
    """A layer function's arguments, and the steps that all of these functions share."""

    def build(self, default_name: str, transform: Callable[[Any], Any]) -> Any:
        with tf.variable_scope(self.scope, default_name, [self.inputs], reuse=self.reuse) as scope:
            inputs = tf.convert_to_tensor(self.inputs)
            self.dtype = inputs.dtype.base_dtype
            outputs = transform(inputs)
            if self.normalizer_fn is not None:
                outputs = self.normalizer_fn(outputs, **(self.normalizer_params or {}))
            elif self.biases_initializer is not None:
                outputs = self.add_bias(outputs)
            return utils.finish(outputs, self.activation_fn, self.outputs_collections, scope)

    @property
    def axis(self) -> int:
        return utils.channel_axis(vars(self).get("data_format"))

    def channels(self, tensor: Any) -> int:
        return utils.channel_dimension(tensor.shape, vars(self).get("data_format"), min_rank=2)

    def in_layout(self, batch: Any, spatial: Any, channels: Any) -> list[Any]:
        return [batch, channels, *spatial] if self.axis == 1 else [batch, *spatial, channels]

    def weights(self, shape: list[Any], name: str = "weights", initializer: Any = None) -> Any:
        initializer = self.weights_initializer if initializer is None else initializer
        return self._variable(name, "weights", shape, initializer, self.weights_regularizer)

    def add_bias(self, outputs: Any) -> Any:
        shape = [self.channels(outputs)]
        biases = self._variable("biases", "biases", shape, self.biases_initializer, self.biases_regularizer)
        return tf.nn.bias_add(outputs, biases, "NCHW" if self.axis == 1 else "NHWC")

    def _variable(self, name: str, role: str, shape: list[Any], initializer: Any, regularizer: Any) -> Any:
        return utils.layer_variable(
            name,
            self.variables_collections,
            role=role,
            shape=shape,
            dtype=self.dtype,
            initializer=v1.keras.initializers.get(initializer)
            if isinstance(initializer, str)
            else initializer,
            regularizer=v1.keras.regularizers.get(regularizer)
            if isinstance(regularizer, str)
            else regularizer,
            trainable=self.trainable,
        )


@add_arg_scope
def fully_connected(
    inputs: Any,
    num_outputs: int,
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """A dense layer on the last axis. Its activation is ReLU unless told otherwise."""
    layer = _Layer(**locals())

    def multiply(x: Any) -> Any:
        weights = layer.weights([layer.channels(x), num_outputs])
        return tf.matmul(x, weights) if x.shape.ndims == 2 else tf.tensordot(x, weights, [[-1], [0]])

    return layer.build("fully_connected", multiply)


def _convolution(dims: int | None) -> Callable[..., Any]:
    def convolution(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str | None = None,
        rate: Any = 1,
        activation_fn: Any = tf.nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
        conv_dims: int | None = dims,
    ) -> Any:
        """A convolution over one to three axes. Its activation is ReLU unless told otherwise."""
        layer = _Layer(**locals())

        def convolve(x: Any) -> Any:
            if x.shape.ndims not in ((3, 4, 5) if conv_dims is None else (conv_dims + 2,)):
                raise ValueError(
                    f"A {conv_dims or 'N'}-D convolution can't take an input of shape {x.shape}."
                )
            n = x.shape.ndims - 2
            window, strides, rates = (utils.n_positive_integers(n, v) for v in (kernel_size, stride, rate))
            weights = layer.weights([*window, layer.channels(x), int(num_outputs)])
            layout = "".join(layer.in_layout("N", "DHW"[-n:], "C"))
            name = "conv1d" if n == 1 else f"Conv{n}D"
            return tf.nn.convolution(x, weights, padding.upper(), strides, rates, name, layout)

        return layer.build("Conv", convolve)

    convolution.__name__ += f"{dims}d" if dims else ""  # `repeat` names its scopes after it.
    return add_arg_scope(convolution)


def _transposed_convolution(n: int, default_format: str) -> Callable[..., Any]:
    def convolution_transpose(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str = default_format,
        activation_fn: Any = tf.nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
    ) -> Any:
        """A transposed convolution. Its activation is ReLU unless told otherwise."""
        layer = _Layer(**locals())

        def convolve(x: Any) -> Any:
            window, strides = (utils.n_positive_integers(n, v) for v in (kernel_size, stride))
            weights = layer.weights([*window, int(num_outputs), layer.channels(x)])
            batch, *rest = utils.sizes(x)
            spatial = [
                size * step + (max(width - step, 0) if padding.upper() == "VALID" else 0)
                for size, width, step in zip(
                    rest[1:] if layer.axis == 1 else rest[:-1], window, strides, strict=True
                )
            ]
            shape = tf.stack(layer.in_layout(batch, spatial, int(num_outputs)))
            transpose = _core.conv2d_transpose if n == 2 else _core.conv3d_transpose
            return transpose(x, weights, shape, layer.in_layout(1, strides, 1), padding.upper(), data_format)

        return layer.build(f"Conv{n}d_transpose", convolve)

    convolution_transpose.__name__ = f"convolution{n}d_transpose"
    return add_arg_scope(convolution_transpose)


@add_arg_scope
def separable_convolution2d(
    inputs: Any,
    num_outputs: int | None,
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """A depthwise convolution and a pointwise one, which `num_outputs=None` leaves out."""
    layer = _Layer(**locals())

    def convolve(x: Any) -> Any:
        window, strides, rates = map(utils.two_element_tuple, (kernel_size, stride, rate))
        channels, multiplier = layer.channels(x), int(depth_multiplier)
        depthwise = layer.weights([*window, channels, multiplier], "depthwise_weights")
        geometry = layer.in_layout(1, strides, 1), padding.upper(), rates
        if num_outputs is None:
            return tf.nn.depthwise_conv2d(x, depthwise, *geometry, data_format=data_format)
        shape = [1, 1, channels * multiplier, int(num_outputs)]
        pointwise = layer.weights(shape, "pointwise_weights", pointwise_initializer)
        return tf.nn.separable_conv2d(x, depthwise, pointwise, *geometry, data_format=data_format)

    return layer.build("SeparableConv2d", convolve)


@add_arg_scope
def convolution2d_in_plane(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """One 2-D kernel, applied to each channel alone."""
    layer = _Layer(**locals())

    def convolve(x: Any) -> Any:
        weights = layer.weights([*utils.two_element_tuple(kernel_size), 1, 1])
        kernel = tf.tile(weights, [1, 1, layer.channels(x), 1])
        return tf.nn.depthwise_conv2d(x, kernel, [1, *utils.two_element_tuple(stride), 1], padding)

    return layer.build("ConvInPlane", convolve)


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Any = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    """A bias for each channel."""
    layer = _Layer(**locals(), biases_initializer=initializer, biases_regularizer=regularizer)
    layer.normalizer_fn, layer.normalizer_params = layer.add_bias, None
    return layer.build("BiasAdd", lambda x: x)


convolution = _convolution(None)
conv1d = convolution1d = _convolution(1)
conv2d = convolution2d = _convolution(2)
conv3d = convolution3d = _convolution(3)
conv2d_transpose = convolution2d_transpose = _transposed_convolution(2, "NHWC")
conv3d_transpose = convolution3d_transpose = _transposed_convolution(3, "NDHWC")
conv2d_in_plane = convolution2d_in_plane
separable_conv2d = separable_convolution2d
elu = functools.partial(fully_connected, activation_fn=tf.nn.elu)
linear = functools.partial(fully_connected, activation_fn=None)
relu = functools.partial(fully_connected, activation_fn=tf.nn.relu)
relu6 = functools.partial(fully_connected, activation_fn=tf.nn.relu6)
