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


class LayerNormBasicLSTMCell(PairCell):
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
        super().__init__(_reuse=reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._norm_gain, self._norm_shift = layer_norm, norm_gain, norm_shift
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def _norm(self, inp: Any, scope: str) -> Any:
        if not self._layer_norm:
            return inp
        with tf.variable_scope(scope):  # `layer_norm` can't take initial values, so it gets these to reuse.
            for name, value in [("gamma", self._norm_gain), ("beta", self._norm_shift)]:
                tf.get_variable(name, inp.shape[-1:], inp.dtype, v1.constant_initializer(value))
        return layer_norm(inp, reuse=True, scope=scope)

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


class CoupledInputForgetGateLSTMCell(PairCell):
    """An LSTM whose input gate is one minus its forget gate (Greff et al. 2017)."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        *,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Any = tf.tanh,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        if not state_is_tuple:
            raise NotImplementedError("This cell keeps its state as a tuple. Pass `state_is_tuple=True`.")
        self._num_units, self._use_peepholes = num_units, use_peepholes  # 1.15 ignored `initializer` too.
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._forget_bias, self._activation = forget_bias, activation

    @property
    def output_size(self) -> int:
        return self._num_proj or self._num_units

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        def peephole(name: str, c: Any) -> Any:
            return tf.get_variable(name, [units], c.dtype) * c if self._use_peepholes else 0

        (c, h), units = state, self._num_units
        both = tf.concat([inputs, h], 1)
        weights = tf.get_variable("W_0", [both.shape[1], 3 * units], c.dtype)
        biases = tf.get_variable("B", [3 * units], c.dtype, v1.zeros_initializer())
        j, f, o = tf.split(tf.nn.xw_plus_b(both, weights, biases), 3, 1)
        keep = tf.sigmoid(f + self._forget_bias + peephole("W_F_diag", c))
        c = keep * c + (1 - keep) * self._activation(j)
        h = tf.sigmoid(o + peephole("W_O_diag", c)) * self._activation(c)
        if self._num_proj:
            h = tf.matmul(h, tf.get_variable("W_P_0", [units, self._num_proj], c.dtype))
            if self._proj_clip is not None:
                h = tf.clip_by_value(h, -self._proj_clip, self._proj_clip)
        return h, LSTMStateTuple(c, h)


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

    def build(self, input_shape: Any) -> None:
        width = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_weight("kernel", [input_shape[-1], width])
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

    def build(self, input_shape: Any) -> None:
        self._kernel = self.add_weight("kernel", [input_shape[-1], 4 * self._num_units])
        self._bias = self.add_weight("bias", [2 * self._num_units], initializer=v1.zeros_initializer())

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        candidate, forget, reset, highway = tf.split(tf.matmul(inputs, self._kernel), 4, 1)
        forget, reset = tf.split(tf.sigmoid(tf.concat([forget, reset], 1) + self._bias), 2, 1)
        c = forget * state + (1 - forget) * candidate
        return reset * self._activation(c) + (1 - reset) * highway, c


class IndRNNCell(_SimpleCell):
    """A cell in which each unit sees only its own past (Li et al. 2018)."""

    def build(self, input_shape: Any) -> None:
        units, uniform = self._num_units, v1.random_uniform_initializer(-1, 1)
        self._kernel_w = self.add_weight("kernel_w", [input_shape[-1], units])
        self._kernel_u = self.add_weight("kernel_u", [1, units], initializer=uniform)
        self._bias = self.add_weight("bias", [units], initializer=v1.zeros_initializer())

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        state = self._activation(tf.matmul(inputs, self._kernel_w) + state * self._kernel_u + self._bias)
        return state, state
