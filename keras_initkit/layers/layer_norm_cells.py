"""Recurrent cells with layer normalization, as in Ba, Kiros and Hinton (2016).

Each extends Keras' cell of the same kind, and keeps its arguments, kernels and order of gates.
"""

import numbers
from typing import Any, ClassVar

import keras
from keras import ops

from keras_initkit import _arguments
from keras_initkit.layers import _options

_register = keras.saving.register_keras_serializable("keras_initkit")


class _LayerNormCell(keras.layers.Layer):
    """What the cells share. It comes before Keras' cell among their bases."""

    _gammas: ClassVar[dict[str, int]]  # each gain's name, and its size in multiples of `units`

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        *,
        epsilon: float = 1e-3,
        gamma_initializer: Any = "ones",
        # With zeros, blank steps would hold the state at exactly 0. There a normalization has a
        # slope of 1 / sqrt(epsilon), and a few dozen such steps overflow the gradient.
        bias_initializer: Any = "random_normal",
        **kwargs: Any,
    ) -> None:
        units = _arguments.integer(
            "units", units, minimum=2, remedy="Pass an integer of 2 or more: one unit normalizes to 0."
        )
        for name in ("dropout", "recurrent_dropout"):
            rate = kwargs.get(name, 0.0)
            if not isinstance(rate, numbers.Real) or not 0 <= float(rate) < 1:
                raise _arguments.invalid(name, rate, "Pass a rate of at least 0 and below 1.")
            kwargs[name] = float(rate)
        kwargs["seed"] = _arguments.seed(kwargs.get("seed"))
        options = _options.resolve(activation=activation, bias_initializer=bias_initializer, **kwargs)
        super().__init__(units, **options)
        self.epsilon = _arguments.positive_number("epsilon", epsilon)
        (self.gamma_initializer,) = _options.resolve(gamma_initializer=gamma_initializer).values()
        self.dropout_mask_count = None  # one mask for all gates, which share one product

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        for name, multiple in self._gammas.items():
            setattr(self, name, self._add_unrounded(name, multiple * self.units, self.gamma_initializer))

    def _add_unrounded(self, name: str, size: int, initializer: Any) -> Any:
        return self.add_weight(name=name, shape=(size,), initializer=initializer, autocast=False)

    def _products(self, inputs: Any, state: Any, training: bool) -> tuple[Any, Any]:
        """`inputs @ kernel` and `state @ recurrent_kernel`, with the same dropout at every step."""
        if training and self.dropout:
            inputs = inputs * self.get_dropout_mask(inputs)
        if training and self.recurrent_dropout:
            state = state * self.get_recurrent_dropout_mask(state)
        return ops.matmul(inputs, self.kernel), ops.matmul(state, self.recurrent_kernel)

    def _normalize(self, x: Any, gamma: Any, beta: Any = None) -> Any:
        return ops.layer_normalization(x, gamma, beta, axis=-1, epsilon=self.epsilon)

    def _biased(self, x: Any) -> Any:
        return x + self.bias if self.use_bias else x

    def get_config(self) -> dict[str, Any]:
        gamma = _options.serialize(gamma_initializer=self.gamma_initializer)
        return {**super().get_config(), "epsilon": self.epsilon, **gamma}


@_register
class LayerNormSimpleRNNCell(_LayerNormCell, keras.layers.SimpleRNNCell):
    """`h = activation(LN(x @ kernel + h @ recurrent_kernel) + bias)`.

    >>> tuple(keras.layers.RNN(LayerNormSimpleRNNCell(8))(keras.ops.ones((2, 5, 3))).shape)
    (2, 8)

    It takes the arguments of `keras.layers.SimpleRNNCell`, and `epsilon` and `gamma_initializer`
    as `keras.layers.LayerNormalization` does.
    """

    _gammas: ClassVar = {"gamma": 1}

    def call(self, inputs: Any, states: Any, training: bool = False) -> tuple[Any, Any]:
        nested = keras.tree.is_nested(states)
        from_input, from_state = self._products(inputs, states[0] if nested else states, training)
        h = self.activation(self._biased(self._normalize(from_input + from_state, self.gamma)))
        return h, [h] if nested else h


@_register
class LayerNormLSTMCell(_LayerNormCell, keras.layers.LSTMCell):
    """An LSTM cell that normalizes each of its two products, and the carry on its way out.

    ```text
    i, f, g, o = LN(x @ kernel) + LN(h @ recurrent_kernel) + bias
    c = sigmoid(f) * c + sigmoid(i) * tanh(g)
    h = sigmoid(o) * tanh(LN(c) + carry_beta)
    ```

    >>> layer = keras.layers.Bidirectional(keras.layers.RNN(LayerNormLSTMCell(8, dropout=0.1)))
    >>> tuple(layer(keras.ops.ones((2, 5, 3))).shape)
    (2, 16)

    It takes the arguments of `keras.layers.LSTMCell`, and `epsilon` and `gamma_initializer` as
    `keras.layers.LayerNormalization` does.
    """

    _gammas: ClassVar = {"input_gamma": 4, "recurrent_gamma": 4, "carry_gamma": 1}

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        super().build(input_shape)
        self.carry_beta = self._add_unrounded("carry_beta", self.units, "zeros") if self.use_bias else None

    def call(self, inputs: Any, states: Any, training: bool = False) -> tuple[Any, Any]:
        h, c = states
        from_input, from_state = self._products(inputs, h, training)
        z = self._normalize(from_input, self.input_gamma) + self._normalize(from_state, self.recurrent_gamma)
        i, f, g, o = ops.split(self._biased(z), 4, axis=-1)
        gate = self.recurrent_activation
        c = gate(f) * c + gate(i) * self.activation(g)
        h = gate(o) * self.activation(self._normalize(c, self.carry_gamma, self.carry_beta))
        return h, [h, c]


@_register
class LayerNormGRUCell(_LayerNormCell, keras.layers.GRUCell):
    """A GRU cell that normalizes each of its two products, the gates' columns apart from the rest.

    ```text
    z, r = sigmoid(LN(x @ kernel[gates]) + LN(h @ recurrent_kernel[gates]) + bias[gates])
    g = tanh(LN(x @ kernel[rest]) + r * LN(h @ recurrent_kernel[rest]) + bias[rest])
    h = z * h + (1 - z) * g
    ```

    >>> tuple(keras.layers.RNN(LayerNormGRUCell(8), return_sequences=True)(keras.ops.ones((2, 5, 3))).shape)
    (2, 5, 8)

    It takes the arguments of `keras.layers.GRUCell` except `reset_after`, and `epsilon` and
    `gamma_initializer` as `keras.layers.LayerNormalization` does.
    """

    _gammas: ClassVar = {
        "input_gate_gamma": 2,
        "input_gamma": 1,
        "recurrent_gate_gamma": 2,
        "recurrent_gamma": 1,
    }

    def __init__(self, units: int, activation: Any = "tanh", **kwargs: Any) -> None:
        if "reset_after" in kwargs:
            remedy = "Leave it out: the reset gate always acts on the normalized product."
            raise _arguments.invalid("reset_after", kwargs["reset_after"], remedy)
        super().__init__(units, activation, reset_after=False, **kwargs)  # For Keras, that means one bias.

    def call(self, inputs: Any, states: Any, training: bool = False) -> tuple[Any, Any]:
        nested = keras.tree.is_nested(states)
        h = states[0] if nested else states
        (x_gates, x_rest), (h_gates, h_rest) = map(self._split, self._products(inputs, h, training))
        gates = self._normalize(x_gates, self.input_gate_gamma)
        gates = gates + self._normalize(h_gates, self.recurrent_gate_gamma)
        candidate = self._normalize(x_rest, self.input_gamma)
        if self.use_bias:
            gates_bias, rest_bias = self._split(self.bias.value)
            gates, candidate = gates + gates_bias, candidate + rest_bias
        z, r = ops.split(self.recurrent_activation(gates), 2, axis=-1)
        candidate = self.activation(candidate + r * self._normalize(h_rest, self.recurrent_gamma))
        h = candidate + z * (h - candidate)
        return h, [h] if nested else h

    def _split(self, x: Any) -> Any:
        return x[..., : 2 * self.units], x[..., 2 * self.units :]

    def get_config(self) -> dict[str, Any]:
        return {key: value for key, value in super().get_config().items() if key != "reset_after"}
