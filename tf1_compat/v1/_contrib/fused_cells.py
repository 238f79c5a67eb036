"""The cells that 1.15 ran as one fused kernel. Here they are ordinary ops, with the same variables."""

from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._contrib.cells import Cell, PairCell
from tf1_compat.v1._tf_keras import GRUCell, LayerRNNCell, LSTMStateTuple

__all__ = [
    "FusedRNNCell",
    "FusedRNNCellAdaptor",
    "GRUBlockCell",
    "GRUBlockCellV2",
    "LSTMBlockCell",
    "LSTMBlockFusedCell",
    "TimeReversedFusedRNN",
]


class LSTMBlockCell(PairCell, LayerRNNCell):
    """`LSTMCell` without a projection. A `cell_clip` that is not positive clips nothing."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype)
        self._num_units, self._forget_bias = num_units, forget_bias
        self._clip, self._use_peephole = cell_clip or 0, use_peephole

    def build(self, inputs_shape: Any) -> None:
        units = self._num_units
        self._kernel = self.add_weight("kernel", [inputs_shape[-1] + units, 4 * units])
        self._bias = self.add_weight("bias", [4 * units], initializer=v1.zeros_initializer())
        self._peepholes = {
            gate: self.add_weight(f"w_{gate}_diag", [units]) for gate in "ifo" if self._use_peephole
        }

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        def gate(name: str, value: Any, c: Any) -> Any:
            return tf.sigmoid(value + self._peepholes[name] * c if self._use_peephole else value)

        c, h = state
        i, j, f, o = tf.split(tf.nn.xw_plus_b(tf.concat([inputs, h], 1), self._kernel, self._bias), 4, 1)
        c = gate("f", f + self._forget_bias, c) * c + gate("i", i, c) * tf.tanh(j)
        if self._clip > 0:  # The fused kernel's gradient passed straight through the clipping.
            c += tf.stop_gradient(tf.clip_by_value(c, -self._clip, self._clip) - c)
        h = gate("o", o, c) * tf.tanh(c)
        return h, LSTMStateTuple(c, h)


class GRUBlockCellV2(GRUCell):
    """`GRUCell`. `cell_size` is an older name for `num_units`."""

    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        super().__init__(num_units or cell_size, reuse=reuse, name=name)


class GRUBlockCell(Cell, LayerRNNCell):
    """A GRU with the variables `w_ru`, `b_ru`, `w_c` and `b_c`."""

    def __init__(
        self,
        num_units: int | None = None,
        cell_size: int | None = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        super().__init__(_reuse=reuse, name=name)
        self._num_units = num_units or cell_size

    def build(self, input_shape: Any) -> None:
        rows, units = input_shape[-1] + self._num_units, self._num_units
        self._w_ru = self.add_weight("w_ru", [rows, 2 * units])
        self._b_ru = self.add_weight("b_ru", [2 * units], initializer=v1.ones_initializer())
        self._w_c = self.add_weight("w_c", [rows, units])
        self._b_c = self.add_weight("b_c", [units], initializer=v1.zeros_initializer())

    def call(self, inputs: Any, h_prev: Any) -> tuple[Any, Any]:
        gates = tf.sigmoid(tf.nn.xw_plus_b(tf.concat([inputs, h_prev], 1), self._w_ru, self._b_ru))
        reset, update = tf.split(gates, 2, 1)
        candidate = tf.tanh(tf.nn.xw_plus_b(tf.concat([inputs, reset * h_prev], 1), self._w_c, self._b_c))
        state = update * h_prev + (1 - update) * candidate
        return state, state


class FusedRNNCell:
    """A callable that runs over a whole time-major sequence, and gives the outputs and the last state."""


class FusedRNNCellAdaptor(FusedRNNCell):
    """Any cell as a `FusedRNNCell`."""

    def __init__(self, cell: Any, use_dynamic_rnn: bool = False) -> None:
        self._cell, self._use_dynamic_rnn = cell, use_dynamic_rnn

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        options = {"initial_state": initial_state, "dtype": dtype, "sequence_length": sequence_length}
        as_list = isinstance(inputs, list)
        if self._use_dynamic_rnn:
            inputs = tf.stack(inputs) if as_list else inputs
            outputs, state = tf.nn.dynamic_rnn(self._cell, inputs, time_major=True, scope=scope, **options)
            return tf.unstack(outputs) if as_list else outputs, state
        outputs, state = tf.nn.static_rnn(
            self._cell, inputs if as_list else tf.unstack(inputs), scope=scope, **options
        )
        return outputs if as_list else tf.stack(outputs), state


class LSTMBlockFusedCell(FusedRNNCell):
    """An `LSTMBlockCell` over a whole time-major sequence."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        reuse: Any = None,
        dtype: Any = None,
        name: str = "lstm_fused_cell",
    ) -> None:
        self.num_units = num_units
        self._cell = LSTMBlockCell(num_units, forget_bias, cell_clip, use_peephole, dtype, reuse, name)

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        self._cell._set_scope(scope)  # so that the variables don't land under the loop's own scope
        state = initial_state and LSTMStateTuple(*initial_state)
        run = FusedRNNCellAdaptor(self._cell, use_dynamic_rnn=True)
        return run(inputs, state, dtype or self._cell.dtype, sequence_length, tf.get_variable_scope())


class TimeReversedFusedRNN(FusedRNNCell):
    """A `FusedRNNCell` that runs from the end of each sequence to its start."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell

    def __call__(
        self,
        inputs: Any,
        initial_state: Any = None,
        dtype: Any = None,
        sequence_length: Any = None,
        scope: Any = None,
    ) -> tuple[Any, Any]:
        def reverse(steps: Any) -> Any:
            if isinstance(steps, list):
                return steps[::-1]
            if sequence_length is None:
                return tf.reverse(steps, [0])
            return tf.reverse_sequence(steps, sequence_length, 0, 1)

        outputs, state = self._cell(reverse(inputs), initial_state, dtype, sequence_length, scope)
        return reverse(outputs), state
