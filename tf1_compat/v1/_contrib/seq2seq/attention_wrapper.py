"""`AttentionWrapper`: a cell that reads a memory at each step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._tf_keras import RNNCell

__all__ = ["AttentionWrapper", "AttentionWrapperState"]


class AttentionWrapperState(NamedTuple):
    """With a list of mechanisms, the last three hold an item for each."""

    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **kwargs: Any) -> "AttentionWrapperState":
        """A copy with some fields replaced, as in `zero_state(...).clone(cell_state=encoder_state)`."""

        def shaped_like(old: Any, new: Any) -> Any:
            return tf.ensure_shape(new, old.shape) if tf.is_tensor(old) and tf.is_tensor(new) else new

        return self._replace(
            **{k: tf.nest.map_structure(shaped_like, getattr(self, k), v) for k, v in kwargs.items()}
        )


def attend(attention_mechanism: Any, cell_output: Any, attention_state: Any, attention_layer: Any) -> Any:
    """The attention, the alignments and the mechanism's next state."""
    alignments, attention_state = attention_mechanism(cell_output, state=attention_state)
    attention = tf.matmul(alignments[:, None], attention_mechanism.values)[:, 0]
    if attention_layer is not None:
        attention = attention_layer(tf.concat([cell_output, attention], 1))
    return attention, alignments, attention_state


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


class AttentionWrapper(RNNCell):
    """Feeds the last attention to `cell` beside its input, and queries the memory with its output."""

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[[Any, Any], Any] | None = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Callable[..., Any] | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        if attention_layer_size is not None and attention_layer is not None:
            raise ValueError("Pass `attention_layer_size` or `attention_layer`, but not both.")
        mechanisms = _as_list(attention_mechanism)
        layers = [None] * len(mechanisms) if attention_layer is None else _as_list(attention_layer)
        if attention_layer_size is not None:
            options = {"name": "attention_layer", "use_bias": False, "dtype": mechanisms[0].dtype}
            layers = [v1.layers.Dense(size, **options) for size in _as_list(attention_layer_size)]
        if len(layers) != len(mechanisms):
            raise ValueError(f"There are {len(mechanisms)} attention mechanisms, but {len(layers)} layers.")

        def width(mechanism: Any, layer: Any) -> int:
            depth = int(mechanism.values.shape[-1])
            return int(layer.compute_output_shape([None, cell.output_size + depth])[-1]) if layer else depth

        self._cell, self._attention_mechanisms, self._attention_layers = cell, mechanisms, layers
        self._is_multi = isinstance(attention_mechanism, list | tuple)
        self._attention_layer_size = sum(map(width, mechanisms, layers))
        self._cell_input_fn = cell_input_fn or (lambda inputs, attention: tf.concat([inputs, attention], -1))
        self._attention_fn, self._initial_cell_state = attention_fn or attend, initial_cell_state
        self._alignment_history, self._output_attention = alignment_history, output_attention

    def _item_or_tuple(self, items: Any) -> Any:
        items = tuple(items)
        return items if self._is_multi else items[0]

    @property
    def output_size(self) -> Any:
        return self._attention_layer_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [mechanism.alignments_size for mechanism in self._attention_mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_layer_size,
            tf.TensorShape([]),
            self._item_or_tuple(sizes),
            self._item_or_tuple(size if self._alignment_history else () for size in sizes),
            self._item_or_tuple(mechanism.state_size for mechanism in self._attention_mechanisms),
        )

    def zero_state(self, batch_size: Any, dtype: Any) -> AttentionWrapperState:
        def history(first: Any) -> Any:
            if not self._alignment_history:
                return ()
            return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=first.shape)

        with tf.name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            state = self._initial_cell_state
            state = self._cell.zero_state(batch_size, dtype) if state is None else state
            advice = (
                "The memory must have the state's batch size. For a beam search, tile it with tile_batch."
            )
            mechanisms = self._attention_mechanisms
            with tf.control_dependencies(
                [tf.assert_equal(batch_size, m.batch_size, message=advice) for m in mechanisms]
            ):
                state = tf.nest.map_structure(tf.identity, state)
            alignments = [mechanism.initial_alignments(batch_size, dtype) for mechanism in mechanisms]
            return AttentionWrapperState(
                state,
                tf.zeros([batch_size, self._attention_layer_size], dtype),
                tf.zeros([], tf.int32),
                self._item_or_tuple(alignments),
                self._item_or_tuple(map(history, alignments)),
                self._item_or_tuple(mechanism.initial_state(batch_size, dtype) for mechanism in mechanisms),
            )

    def call(self, inputs: Any, state: AttentionWrapperState) -> tuple[Any, AttentionWrapperState]:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(f"Invalid `state`: {state!r}. Start from zero_state(...).clone(cell_state=...).")
        output, cell_state = self._cell(self._cell_input_fn(inputs, state.attention), state.cell_state)
        states, histories = (
            s if self._is_multi else [s] for s in (state.attention_state, state.alignment_history)
        )
        parts = zip(self._attention_mechanisms, states, self._attention_layers, strict=True)
        results = [self._attention_fn(mechanism, output, last, layer) for mechanism, last, layer in parts]
        attentions, alignments, states = zip(*results, strict=True)
        if self._alignment_history:
            histories = [h.write(state.time, step) for h, step in zip(histories, alignments, strict=True)]
        attention = tf.concat(attentions, 1)
        each = map(self._item_or_tuple, (alignments, histories, states))
        state = AttentionWrapperState(cell_state, attention, state.time + 1, *each)
        return attention if self._output_attention else output, state
