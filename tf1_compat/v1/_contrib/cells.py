"""The recurrent cells of `contrib.rnn` that never reached the core."""

from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._contrib.normalization import layer_norm
from tf1_compat.v1._contrib.wrappers import linear
from tf1_compat.v1._tf_keras import LayerRNNCell, LSTMStateTuple, RNNCell

__all__ = [
    "CoupledInputForgetGateLSTMCell",
    "IndRNNCell",
    "LayerNormBasicLSTMCell",
    "NASCell",
    "SRUCell",
    "UGRNNCell",
]


class Cell(RNNCell):
    """A cell whose output, and each part of whose state, has `_num_units` elements."""

    _num_units: Any

    @property
    def output_size(self) -> Any:
        return self._num_units

    @property
    def state_size(self) -> Any:
        return self._num_units


class PairCell(Cell):
    """A cell with an LSTM's pair of states."""

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self.output_size)


class _NormalizedCell(PairCell):
    """A cell that may normalize its gates and its state."""

    def __init__(self, reuse: Any, layer_norm: bool, norm_gain: float, norm_shift: float) -> None:
        super().__init__(_reuse=reuse)
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift

    def _norm(self, inp: Any, scope: str) -> Any:
        if not self._layer_norm:
            return inp
        with tf.variable_scope(scope):  # `layer_norm` can't take initial values, so it gets these to reuse.
            for name, value in [("gamma", self._norm_gain), ("beta", self._norm_shift)]:
                tf.get_variable(name, inp.shape[-1:], inp.dtype, v1.constant_initializer(value))
        return layer_norm(inp, reuse=True, scope=scope)


class LayerNormBasicLSTMCell(_NormalizedCell):
    """An LSTM that normalizes each gate, and the new state, alone. Dropout falls on the candidate."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: None = None,
        activation: Any = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(reuse, layer_norm, norm_gain, norm_shift)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        c, h = state
        gates = linear([inputs, h], 4 * self._num_units, bias=False)
        if not self._layer_norm:
            gates += tf.get_variable("bias", [4 * self._num_units], gates.dtype)
        i, j, f, o = map(self._norm, tf.split(gates, 4, 1), ["input", "transform", "forget", "output"])
        candidate = self._activation(j)
        if not isinstance(self._keep_prob, float) or self._keep_prob < 1:
            candidate = tf.nn.dropout(candidate, seed=self._seed, rate=1 - self._keep_prob)
        c = self._norm(c * tf.sigmoid(f + self._forget_bias) + tf.sigmoid(i) * candidate, "state")
        h = self._activation(c) * tf.sigmoid(o)
        return h, LSTMStateTuple(c, h)


def _sharded_weights(name: str, rows: int, columns: int, dtype: Any, shards: int) -> Any:
    """A matrix whose rows are spread over `shards` variables, the first ones taking what is left over."""
    sizes = [rows // shards + (number < rows % shards) for number in range(shards)]
    parts = [tf.get_variable(f"{name}_{number}", [size, columns], dtype) for number, size in enumerate(sizes)]
    if shards == 1:
        return parts[0]
    key, whole_name = tf.GraphKeys.CONCATENATED_VARIABLES, f"{tf.get_variable_scope().name}/{name}/concat:0"
    for whole in tf.get_collection(key):
        if whole.name == whole_name:
            return whole
    whole = tf.concat(parts, 0, f"{name}/concat")
    tf.add_to_collection(key, whole)
    return whole


class CoupledInputForgetGateLSTMCell(_NormalizedCell):
    """An LSTM whose input gate is one minus its forget gate (Greff et al. 2017)."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int = 1,
        num_proj_shards: int = 1,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = tf.tanh,
        reuse: Any = None,
        layer_norm: bool = False,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
    ) -> None:
        super().__init__(reuse, layer_norm, norm_gain, norm_shift)
        self._num_units, self._use_peepholes = num_units, use_peepholes  # 1.15 ignored `initializer` too.
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._num_unit_shards, self._num_proj_shards = num_unit_shards, num_proj_shards
        self._forget_bias, self._state_is_tuple, self._activation = forget_bias, state_is_tuple, activation

    @property
    def output_size(self) -> int:
        return self._num_proj or self._num_units

    @property
    def state_size(self) -> Any:
        return super().state_size if self._state_is_tuple else self._num_units + self.output_size

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        units = self._num_units
        c, h = state if self._state_is_tuple else tf.split(state, [units, self.output_size], 1)
        both = tf.concat([inputs, h], 1)
        gates = both @ _sharded_weights("W", int(both.shape[1]), 3 * units, c.dtype, self._num_unit_shards)
        biases = tf.get_variable("B", [3 * units], c.dtype, v1.zeros_initializer())
        if not self._layer_norm:
            gates = tf.nn.bias_add(gates, biases)
        j, f, o = map(self._norm, tf.split(gates, 3, 1), ["transform", "forget", "output"])
        forget_peephole, output_peephole = (
            tf.get_variable(name, [units], c.dtype) if self._use_peepholes else None
            for name in ("W_F_diag", "W_O_diag")
        )
        keep = tf.sigmoid(self._forget_bias + (f + forget_peephole * c if self._use_peepholes else f))
        c = self._norm(keep * c + (1 - keep) * self._activation(j), "state")
        h = tf.sigmoid(o + output_peephole * c if self._use_peepholes else o) * self._activation(c)
        if self._num_proj:
            h @= _sharded_weights("W_P", units, self._num_proj, c.dtype, self._num_proj_shards)
            if self._proj_clip is not None:
                h = tf.clip_by_value(h, -self._proj_clip, self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else tf.concat([c, h], 1)


class NASCell(PairCell, LayerRNNCell):
    """The cell that architecture search found (Zoph and Le 2017)."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units, self._num_proj, self._use_bias = num_units, num_proj, use_bias

    @property
    def output_size(self) -> int:
        return self._num_proj or self._num_units

    def build(self, inputs_shape: Any) -> None:
        width = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_weight("kernel", [inputs_shape[-1], width])
        if self._use_bias:
            self.bias = self.add_weight("bias", [width], initializer=v1.zeros_initializer())
        if self._num_proj:
            self.projection_weights = self.add_weight("projection_weights", [self._num_units, self._num_proj])

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        sigmoid, tanh, relu = tf.sigmoid, tf.tanh, tf.nn.relu
        c, m = state
        recurrent = tf.matmul(m, self.recurrent_kernel)
        ms = tf.split(recurrent + self.bias if self._use_bias else recurrent, 8, 1)
        xs = tf.split(tf.matmul(inputs, self.kernel), 8, 1)
        activations = [sigmoid, relu, sigmoid, relu, tanh, sigmoid, tanh, sigmoid]
        a = [f(xs[i] * ms[i] if i == 3 else xs[i] + ms[i]) for i, f in enumerate(activations)]
        c = tanh(tanh(a[0] * a[1]) + c) * tanh(a[2] + a[3])
        m = tanh(c * tanh(tanh(a[4] * a[5]) + sigmoid(a[6] + a[7])))
        if self._num_proj:
            m = tf.matmul(m, self.projection_weights)
        return m, LSTMStateTuple(c, m)


class UGRNNCell(Cell):
    """A plain recurrent cell with an update gate (Collins et al. 2017)."""

    def __init__(
        self,
        num_units: int,
        initializer: Any = None,
        forget_bias: float = 1.0,
        activation: Any = tf.tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._initializer = num_units, initializer
        self._forget_bias, self._activation = forget_bias, activation

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        both = linear([inputs, state], 2 * self._num_units, True, kernel_initializer=self._initializer)
        gate, candidate = tf.split(both, 2, 1)
        keep = tf.sigmoid(gate + self._forget_bias)
        state = keep * state + (1 - keep) * self._activation(candidate)
        return state, state


class _SimpleCell(Cell, LayerRNNCell):
    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, **kwargs)
        self._num_units, self._activation = num_units, activation or tf.tanh


class SRUCell(_SimpleCell):
    """The simple recurrent unit, whose gates see only the input (Lei et al. 2018)."""

    def build(self, inputs_shape: Any) -> None:
        self._kernel = self.add_weight("kernel", [inputs_shape[-1], 4 * self._num_units])
        self._bias = self.add_weight("bias", [2 * self._num_units], initializer=v1.zeros_initializer())

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        candidate, forget, reset, highway = tf.split(tf.matmul(inputs, self._kernel), 4, 1)
        forget, reset = tf.split(tf.sigmoid(tf.concat([forget, reset], 1) + self._bias), 2, 1)
        c = forget * state + (1 - forget) * candidate
        return reset * self._activation(c) + (1 - reset) * highway, c


class IndRNNCell(_SimpleCell):
    """A cell in which each unit sees only its own past (Li et al. 2018)."""

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype=dtype)

    def build(self, inputs_shape: Any) -> None:
        units, uniform = self._num_units, v1.random_uniform_initializer(-1, 1)
        self._kernel_w = self.add_weight("kernel_w", [inputs_shape[-1], units])
        self._kernel_u = self.add_weight("kernel_u", [1, units], initializer=uniform)
        self._bias = self.add_weight("bias", [units], initializer=v1.zeros_initializer())

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        state = self._activation(tf.matmul(inputs, self._kernel_w) + state * self._kernel_u + self._bias)
        return state, state
