"""Cells that wrap another cell, and stacks of bidirectional ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._tf_keras import RNNCell

__all__ = [
    "AttentionCellWrapper",
    "EmbeddingWrapper",
    "HighwayWrapper",
    "InputProjectionWrapper",
    "OutputProjectionWrapper",
    "stack_bidirectional_dynamic_rnn",
    "stack_bidirectional_rnn",
]


class Linear:
    """`concat(args) @ kernel + bias`, whose variables are created at once, in the current scope."""

    def __init__(
        self,
        args: Any,
        output_size: int,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        args = tf.nest.flatten(args)
        if not args or any(arg.shape.ndims != 2 or arg.shape.as_list()[1] is None for arg in args):
            raise ValueError(f"Expected matrices with known widths, but got {[arg.shape for arg in args]}.")
        rows, dtype = sum(arg.shape.as_list()[1] for arg in args), args[0].dtype
        self._kernel = tf.get_variable("kernel", [rows, output_size], dtype, kernel_initializer)
        self._bias = None
        if build_bias:
            with tf.variable_scope(tf.get_variable_scope()) as unpartitioned:
                unpartitioned.set_partitioner(None)
                self._bias = tf.get_variable(
                    "bias", [output_size], dtype, bias_initializer or v1.zeros_initializer()
                )

    def __call__(self, args: Any) -> Any:
        product = tf.matmul(tf.concat(tf.nest.flatten(args), 1), self._kernel)
        return product if self._bias is None else tf.nn.bias_add(product, self._bias)


def linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> Any:
    return Linear(args, output_size, bias, bias_initializer, kernel_initializer)(args)


class _Wrapper(RNNCell):
    """By default it has the sizes and the zero state of the cell within."""

    def __init__(self, cell: Any, reuse: Any = None) -> None:
        super().__init__(_reuse=reuse)
        if not all(
            hasattr(type(cell), name) or hasattr(cell, name) for name in ("state_size", "output_size")
        ):
            raise TypeError(f"Invalid `cell`: {cell!r}. Pass an RNNCell.")
        self._cell = cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        with tf.name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return self._cell.zero_state(batch_size, dtype)


class _Projection(_Wrapper):
    def __init__(self, cell: Any, size: int, activation: Any, reuse: Any) -> None:
        super().__init__(cell, reuse)
        if size < 1:
            raise ValueError(f"A projection needs at least one unit, but got {size}.")
        self._size, self._activation = size, activation or (lambda x: x)

    def _project(self, x: Any) -> Any:
        return self._activation(linear(x, self._size, bias=True))


class OutputProjectionWrapper(_Projection):
    """A cell, and then a dense layer on its output."""

    def __init__(self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None) -> None:
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> int:
        return self._size

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        outputs, state = self._cell(inputs, state)
        return self._project(outputs), state


class InputProjectionWrapper(_Projection):
    """A dense layer, and then a cell."""

    def __init__(
        self, cell: Any, num_proj: int, activation: Any = None, input_size: None = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, num_proj, activation, reuse)

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        return self._cell(self._project(inputs), state)


class EmbeddingWrapper(_Wrapper):
    """An embedding, by default of unit variance, and then a cell."""

    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._shape, self._initializer = (embedding_classes, embedding_size), initializer

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        unit_variance = v1.random_uniform_initializer(-math.sqrt(3), math.sqrt(3))
        initializer = self._initializer or tf.get_variable_scope().initializer or unit_variance
        with tf.device("/cpu:0"):
            table = tf.get_variable("embedding", self._shape, tf.nest.flatten(state)[0].dtype, initializer)
            embedded = tf.nn.embedding_lookup(table, tf.reshape(inputs, [-1]))
        return self._cell(embedded, state)


class HighwayWrapper(_Wrapper):
    """A gated mix of a cell's input and output (Srivastava et al. 2015)."""

    def __init__(
        self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        super().__init__(cell)
        self._coupled, self._carry_bias = couple_carry_transform_gates, carry_bias_init

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        outputs, state = self._cell(inputs, state, scope=scope)
        return tf.nest.map_structure(self._mix, inputs, outputs), state

    def _mix(self, inputs: Any, outputs: Any) -> Any:
        def gate(name: str, bias: float) -> Any:
            size = inputs.shape[-1]
            weights = tf.get_variable(f"{name}_w", [size, size])
            biases = tf.get_variable(f"{name}_b", [size], initializer=v1.constant_initializer(bias))
            return tf.sigmoid(tf.nn.xw_plus_b(inputs, weights, biases))

        carry = gate("carry", self._carry_bias)
        return inputs * carry + outputs * (
            1 - carry if self._coupled else gate("transform", -self._carry_bias)
        )


class AttentionCellWrapper(_Wrapper):
    """A cell that attends to its own last `attn_length` outputs."""

    zero_state = RNNCell.zero_state

    def __init__(
        self,
        cell: Any,
        attn_length: int,
        attn_size: int | None = None,
        attn_vec_size: int | None = None,
        input_size: int | None = None,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        if attn_length <= 0:
            raise ValueError(f"Invalid `attn_length`: {attn_length}. Pass a positive integer.")
        if tf.nest.is_nested(cell.state_size) and not state_is_tuple:
            raise ValueError("The cell's state is a tuple, so `state_is_tuple` must be true.")
        self._length, self._size = attn_length, attn_size or cell.output_size
        self._key_size, self._input_size = attn_vec_size or self._size, input_size
        self._state_is_tuple = state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = self._cell.state_size, self._size, self._size * self._length
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> int:
        return self._size

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        if not self._state_is_tuple:
            state = tf.split(state, [self._cell.state_size, self._size, self._size * self._length], 1)
        state, context, history = state
        history = tf.reshape(history, [-1, self._length, self._size])
        outputs, state = self._cell(
            linear([inputs, context], self._input_size or inputs.shape[1], True), state
        )
        with tf.variable_scope("attention"):
            keys = tf.get_variable("attn_w", [1, 1, self._size, self._key_size])
            v = tf.get_variable("attn_v", [self._key_size])
            query = linear(state, self._key_size, True)[:, None]
            weights = tf.nn.softmax(
                tf.reduce_sum(v * tf.tanh(tf.tensordot(history, keys[0, 0], 1) + query), 2)
            )
            context = tf.reduce_sum(weights[:, :, None] * history, 1)
        with tf.variable_scope("attn_output_projection"):
            outputs = linear([outputs, context], self._size, True)
        history = tf.reshape(
            tf.concat([history[:, 1:], outputs[:, None]], 1), [-1, self._length * self._size]
        )
        parts = state, context, history
        return outputs, parts if self._state_is_tuple else tf.concat(parts, 1)


def _stack(
    run: Callable[..., Any], inputs: Any, scope: Any, cells: Sequence[Any], states: Sequence[Any]
) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
    """`cells` and `states` hold a list for each direction."""
    columns = [*cells, *(given or [None] * len(cells[0]) for given in states)]
    if not cells[0] or any(not isinstance(c, list) or len(c) != len(cells[0]) for c in columns):
        raise ValueError("The cells and the initial states of both directions must be lists of one length.")
    finals = []
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for depth, (forward, backward, start_fw, start_bw) in enumerate(zip(*columns, strict=True)):
            with tf.variable_scope(f"cell_{depth}"):
                inputs, *final = run(
                    forward, backward, inputs, initial_state_fw=start_fw, initial_state_bw=start_bw
                )
            finals.append(final)
    return inputs, tuple(fw for fw, _ in finals), tuple(bw for _, bw in finals)


def stack_bidirectional_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> Any:
    """Bidirectional layers over a list of steps. Each reads both directions of the one below."""

    def run(*args: Any, **starts: Any) -> Any:
        options = {"dtype": dtype, "sequence_length": sequence_length, "scope": tf.get_variable_scope()}
        return tf.nn.static_bidirectional_rnn(*args, **starts, **options)

    return _stack(run, inputs, scope, [cells_fw, cells_bw], [initial_states_fw, initial_states_bw])


def stack_bidirectional_dynamic_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> Any:
    """As `stack_bidirectional_rnn`, over one tensor."""

    def run(*args: Any, **starts: Any) -> Any:
        outputs, finals = tf.nn.bidirectional_dynamic_rnn(
            *args,
            **starts,
            sequence_length=sequence_length,
            dtype=dtype,
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            time_major=time_major,
        )
        return tf.concat(outputs, 2), *finals

    return _stack(run, inputs, scope, [cells_fw, cells_bw], [initial_states_fw, initial_states_bw])
