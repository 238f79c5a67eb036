"""The decoders of `legacy_seq2seq`, which take a list with an input for each step."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.wrappers import linear

__all__ = ["attention_decoder", "embedding_attention_decoder", "embedding_rnn_decoder", "rnn_decoder"]

LoopFunction = Callable[[Any, int], Any]


def _unroll(
    step: Callable[[Any, Any], tuple[Any, Any]], inputs: Sequence[Any], state: Any, loop: LoopFunction | None
) -> tuple[list[Any], Any]:
    outputs: list[Any] = []
    for index, step_input in enumerate(inputs):
        if index:
            if loop is not None:
                with tf.variable_scope("loop_function", reuse=True):
                    step_input = loop(outputs[-1], index)
            tf.get_variable_scope().reuse_variables()
        output, state = step(step_input, state)
        outputs.append(output)
    return outputs, state


def rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    loop_function: LoopFunction | None = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Run `cell`. With `loop_function(output, index)`, each later input comes from the output before."""
    with tf.variable_scope(scope or "rnn_decoder"):
        return _unroll(cell, decoder_inputs, initial_state, loop_function)


def attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: LoopFunction | None = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[list[Any], Any]:
    """`rnn_decoder` with additive attention from the cell's state (Vinyals et al. 2015)."""
    size = attention_states.shape.as_list()[2]
    if not decoder_inputs or num_heads < 1 or size is None:
        raise ValueError(
            "An attention decoder needs an input, a head, and `attention_states` of known depth."
        )
    with tf.variable_scope(scope or "attention_decoder", dtype=dtype) as scope:
        heads = []
        for head in range(num_heads):
            keys = tf.tensordot(
                attention_states, tf.get_variable(f"AttnW_{head}", [1, 1, size, size])[0, 0], 1
            )
            heads.append((keys, tf.get_variable(f"AttnV_{head}", [size])))

        def attend(state: Any) -> list[Any]:
            contexts = []
            for head, (keys, v) in enumerate(heads):
                with tf.variable_scope(
                    f"Attention_{head}", reuse=tf.AUTO_REUSE if initial_state_attention else None
                ):
                    weights = tf.nn.softmax(
                        tf.reduce_sum(v * tf.tanh(keys + linear(state, size, True)[:, None]), 2)
                    )
                contexts.append(tf.reduce_sum(weights[:, :, None] * attention_states, 1))
            return contexts

        def step(inputs: Any, carried: Any) -> tuple[Any, Any]:
            state, contexts = carried
            output, state = cell(linear([inputs, *contexts], inputs.shape[1], True), state)
            contexts = attend(state)
            with tf.variable_scope("AttnOutputProjection"):
                return linear([output, *contexts], output_size or cell.output_size, True), (state, contexts)

        zeros = [tf.zeros([tf.shape(decoder_inputs[0])[0], size], scope.dtype)] * num_heads
        start = initial_state, attend(initial_state) if initial_state_attention else zeros
        outputs, (state, _) = _unroll(step, decoder_inputs, start, loop_function)
        return outputs, state


def greedy_loop(embedding: Any, output_projection: Any = None, update_embedding: bool = True) -> LoopFunction:
    """Feeds back the embedding of the likeliest symbol."""

    def loop(output: Any, _: int) -> Any:
        logits = output if output_projection is None else tf.nn.xw_plus_b(output, *output_projection)
        embedded = tf.nn.embedding_lookup(embedding, tf.argmax(logits, 1))
        return embedded if update_embedding else tf.stop_gradient(embedded)

    return loop


def embedded_steps(
    symbols: Sequence[Any], table: Any, projection: Any, feed_previous: bool, update: bool = True
) -> tuple[list[Any], LoopFunction | None]:
    loop = greedy_loop(table, projection, update) if feed_previous else None
    return [tf.nn.embedding_lookup(table, step) for step in symbols], loop


def embedding_rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """`rnn_decoder` on symbols. With `feed_previous`, only the first of them is used."""
    with tf.variable_scope(scope or "embedding_rnn_decoder"):
        table = tf.get_variable("embedding", [num_symbols, embedding_size])
        inputs, loop = embedded_steps(
            decoder_inputs, table, output_projection, feed_previous, update_embedding_for_previous
        )
        return rnn_decoder(inputs, initial_state, cell, loop)


def embedding_attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[list[Any], Any]:
    """`attention_decoder` on symbols."""
    with tf.variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        table = tf.get_variable("embedding", [num_symbols, embedding_size])
        inputs, loop = embedded_steps(
            decoder_inputs, table, output_projection, feed_previous, update_embedding_for_previous
        )
        arguments = inputs, initial_state, attention_states, cell, output_size, num_heads, loop
        return attention_decoder(*arguments, initial_state_attention=initial_state_attention)
