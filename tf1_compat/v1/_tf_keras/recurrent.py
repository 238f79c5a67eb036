"""1.15's recurrent layers."""

from typing import Any

import tensorflow as tf
from tf_keras.src.layers.rnn.base_rnn import RNN
from tf_keras.src.layers.rnn.bidirectional import Bidirectional
from tf_keras.src.layers.rnn.gru import GRUCell
from tf_keras.src.layers.rnn.lstm import LSTMCell

from tf1_compat.v1._rules import Function
from tf1_compat.v1._tf_keras.patching import replaces


@replaces(RNN, "build")
def _name_weights_after_the_layer(build: Function, layer: Any, input_shape: Any) -> None:
    """`lstm/kernel`, and not `lstm/lstm_cell/kernel`. A name that ends in a slash opens no new scope."""
    scope = tf.get_current_name_scope()
    names = [
        (cell, cell._name)
        for cell in [layer.cell, *getattr(layer.cell, "cells", [])]
        if hasattr(cell, "_name")
    ]
    try:
        for cell, _ in names:
            cell._name = scope and f"{scope}/"
        build(layer, input_shape)
    finally:
        for cell, name in names:
            cell._name = name


@replaces(RNN, "_process_inputs")
def _prefer_the_given_state(
    process: Function, layer: Any, inputs: Any, initial_state: Any, constants: Any
) -> Any:
    """Today a stateful layer starts from a given state only while its own is all zeros."""
    has_state = isinstance(inputs, list) and len(inputs) > 1 + (layer._num_constants or 0)
    if not layer.stateful or (initial_state is None and not has_state):
        return process(layer, inputs, initial_state, constants)
    try:
        layer.stateful = False
        return process(layer, inputs, initial_state, constants)
    finally:
        layer.stateful = True


@replaces(GRUCell, "__init__")
@replaces(LSTMCell, "__init__")
def _keep_the_implementation(init: Function, cell: Any, *args: Any, **kwargs: Any) -> None:
    """Today `recurrent_dropout` forces `implementation=1`, which draws a mask for each gate."""
    init(cell, *args, **kwargs)
    cell.implementation = kwargs.get("implementation", cell.implementation)


@replaces(GRUCell, "call")
@replaces(LSTMCell, "call")
def _drop_recurrent_units(call: Function, cell: Any, inputs: Any, states: Any, training: Any = None) -> Any:
    """`implementation=2` had one mask for the whole state."""
    if cell.implementation == 2 and 0 < cell.recurrent_dropout < 1:
        output, *carry = tf.nest.flatten(states)
        gates = 4 if isinstance(cell, LSTMCell) else 3
        mask = cell.get_recurrent_dropout_mask_for_cell(output, training, count=gates)[0]
        states = tf.nest.pack_sequence_as(states, [output * mask, *carry])
    return call(cell, inputs, states, training)


_MERGES: dict[str | None, Function] = {
    "concat": lambda forward, backward: [tf.concat([forward, backward], -1)],
    "sum": lambda forward, backward: [forward + backward],
    "ave": lambda forward, backward: [(forward + backward) / 2],
    "mul": lambda forward, backward: [forward * backward],
    None: lambda forward, backward: [forward, backward],
}


@replaces(Bidirectional, "call")
def _reverse_the_second_axis(call: Function, layer: Any, *args: Any, **kwargs: Any) -> Any:
    """1.15 turned the backward outputs round along axis 1, even where that is the batch."""
    if not (layer.return_sequences and getattr(layer.forward_layer, "time_major", False)):
        return call(layer, *args, **kwargs)
    merge_mode, layer.merge_mode = layer.merge_mode, None
    try:
        forward, backward, *states = call(layer, *args, **kwargs)
    finally:
        layer.merge_mode = merge_mode
    outputs = [*_MERGES[merge_mode](forward, tf.reverse(backward, [0, 1])), *states]
    return outputs if len(outputs) > 1 else outputs[0]
