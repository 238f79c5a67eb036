"""Convolutional LSTM cells."""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._contrib.cells import PairCell
from tf1_compat.v1._tf_keras import LSTMStateTuple

__all__ = ["Conv1DLSTMCell", "Conv2DLSTMCell", "Conv3DLSTMCell", "ConvLSTMCell"]


class ConvLSTMCell(PairCell):
    """An LSTM whose gates are convolutions (Shi et al. 2015). 1.15 ignored `initializers` and `scope` too."""

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: None = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        if conv_ndims != len(input_shape) - 1:
            raise ValueError(
                f"Invalid `input_shape`: {input_shape}. Pass {conv_ndims} sizes and the channels."
            )
        self._channels, self._window, self._use_bias = output_channels, list(kernel_shape), use_bias
        self._skip_connection, self._forget_bias = skip_connection, forget_bias
        *spatial, inputs = input_shape
        self._num_units = tf.TensorShape([*spatial, output_channels])
        self._output_size = tf.TensorShape([*spatial, output_channels + inputs * skip_connection])

    @property
    def output_size(self) -> Any:
        return self._output_size

    def call(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        c, h = state
        both = tf.concat([inputs, h], -1)
        kernel = tf.get_variable("kernel", [*self._window, both.shape[-1], 4 * self._channels], both.dtype)
        gates = tf.nn.convolution(both, kernel, "SAME")
        if self._use_bias:
            gates += tf.get_variable("biases", [4 * self._channels], both.dtype, v1.zeros_initializer())
        i, j, f, o = tf.split(gates, 4, -1)
        c = tf.sigmoid(f + self._forget_bias) * c + tf.sigmoid(i) * tf.tanh(j)
        h = tf.tanh(c) * tf.sigmoid(o)
        if self._skip_connection:
            h = tf.concat([h, inputs], -1)
        return h, LSTMStateTuple(c, h)


class Conv1DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
