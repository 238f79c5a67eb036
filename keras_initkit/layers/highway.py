"""A dense layer with a learned bypass."""

import math
import numbers
from typing import Any

import keras
from keras import ops

from keras_initkit import _arguments
from keras_initkit.layers import _options

DEFAULT_GATE_BIAS = -3.0


@keras.saving.register_keras_serializable("keras_initkit")
class Highway(keras.layers.Layer):
    """`t * activation(x @ kernel + bias) + (1 - t) * x`, with `t = sigmoid(x @ gate_kernel + gate_bias)`.

    The gates start nearly shut, so a deep stack starts near the identity (Srivastava et al. 2015).
    It acts on the last axis, keeps the input's shape, and passes masks on.

    >>> tuple(Highway("tanh")(keras.ops.ones((2, 5, 8))).shape)
    (2, 5, 8)

    Args:
        activation: That of the transform.
        gate_bias: The gates' first bias. -3 opens them by 5%. Deeper stacks want it lower.
        kernel_initializer: For the transform's kernel.
        gate_initializer: For the gates' kernel.
        bias_initializer: For the transform's bias.
        kernel_regularizer: For both kernels.
        bias_regularizer: For the transform's bias. On the gates' it would push them open.
        kernel_constraint: For both kernels.
        bias_constraint: For the transform's bias.
    """

    def __init__(
        self,
        activation: Any = "relu",
        *,
        gate_bias: float = DEFAULT_GATE_BIAS,
        kernel_initializer: Any = "glorot_uniform",
        gate_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(activation, numbers.Integral):
            remedy = "Highway takes no number of units: it keeps its input's width. Pass an activation."
            raise _arguments.invalid("activation", activation, remedy)
        if not isinstance(gate_bias, numbers.Real | float) or not math.isfinite(gate_bias):
            raise _arguments.invalid("gate_bias", gate_bias, "Pass a finite number, such as -3.0.")
        self.initial_gate_bias = float(gate_bias)
        # Not `activation`, which by Keras' convention is what a layer's output has been through.
        self.transform_activation = _options.resolve(activation=activation)["activation"]
        self.weight_options = _options.resolve(
            kernel_initializer=kernel_initializer,
            gate_initializer=gate_initializer,
            bias_initializer=bias_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_regularizer=bias_regularizer,
            kernel_constraint=kernel_constraint,
            bias_constraint=bias_constraint,
        )
        self.input_spec = keras.InputSpec(min_ndim=2)
        self.supports_masking = True

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        units, options = input_shape[-1], self.weight_options
        if units is None:
            raise _arguments.invalid("input_shape", input_shape, "Highway needs a known last axis.")
        kernel, bias = (
            {option: options[f"{weight}_{option}"] for option in ("initializer", "regularizer", "constraint")}
            for weight in ("kernel", "bias")
        )
        gate = kernel | {"initializer": options["gate_initializer"]}
        self.kernel = self.add_weight(name="kernel", shape=(units, units), **kernel)
        self.bias = self.add_weight(name="bias", shape=(units,), **bias)
        self.gate_kernel = self.add_weight(name="gate_kernel", shape=(units, units), **gate)
        self.gate_bias = self.add_weight(
            name="gate_bias", shape=(units,), initializer=keras.initializers.Constant(self.initial_gate_bias)
        )
        if isinstance(self.transform_activation, keras.layers.Layer) and not self.transform_activation.built:
            self.transform_activation.build(input_shape)
        self.input_spec = keras.InputSpec(min_ndim=2, axes={-1: units})

    def call(self, inputs: Any) -> Any:
        inputs = ops.cast(inputs, self.compute_dtype)  # Keras leaves integers as they are.
        transformed = self.transform_activation(ops.matmul(inputs, self.kernel) + self.bias)
        gate = ops.sigmoid(ops.matmul(inputs, self.gate_kernel) + self.gate_bias)
        return inputs + gate * (transformed - inputs)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        options = _options.serialize(activation=self.transform_activation, **self.weight_options)
        return {**super().get_config(), "gate_bias": self.initial_gate_bias, **options}
