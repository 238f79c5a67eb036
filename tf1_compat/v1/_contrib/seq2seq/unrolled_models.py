"""The whole models of `legacy_seq2seq`: an encoder, whose last state starts a decoder."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.seq2seq import unrolled
from tf1_compat.v1._contrib.wrappers import EmbeddingWrapper, OutputProjectionWrapper

__all__ = [
    "basic_rnn_seq2seq",
    "embedding_attention_seq2seq",
    "embedding_rnn_seq2seq",
    "embedding_tied_rnn_seq2seq",
    "one2many_rnn_seq2seq",
    "tied_rnn_seq2seq",
]

Steps = Sequence[Any]
Decoded = tuple[list[Any], Any]


def _decode(decode: Callable[[bool, bool], Decoded], feed_previous: Any) -> Decoded:
    """`decode(feed_previous, update_embedding_for_previous)`, for a bool or for a tensor."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous, True)

    def branch(feed: bool) -> Decoded:
        with tf.variable_scope(tf.get_variable_scope(), reuse=None if feed else True):
            return decode(feed, False)

    return tf.cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)


def _encode(cell: Any, symbols: Steps, num_symbols: int, embedding_size: int) -> Decoded:
    embedded = EmbeddingWrapper(cell, num_symbols, embedding_size)
    return tf.nn.static_rnn(embedded, symbols, dtype=tf.get_variable_scope().dtype)


def basic_rnn_seq2seq(
    encoder_inputs: Steps, decoder_inputs: Steps, cell: Any, dtype: Any = tf.float32, scope: Any = None
) -> Decoded:
    with tf.variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = tf.nn.static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return unrolled.rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    loop_function: Any = None,
    dtype: Any = tf.float32,
    scope: Any = None,
) -> Decoded:
    """The encoder and the decoder share their variables."""
    with tf.variable_scope("combined_tied_rnn_seq2seq"):
        scope = scope or "tied_rnn_seq2seq"
        _, state = tf.nn.static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        tf.get_variable_scope().reuse_variables()
        return unrolled.rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def embedding_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    """From symbols to logits, or to what `output_projection` will turn into logits."""
    with tf.variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        arguments = decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection
        return _decode(lambda *feeding: unrolled.embedding_rnn_decoder(*arguments, *feeding), feed_previous)


def embedding_tied_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    """The encoder and the decoder share their embedding and their cell."""
    with tf.variable_scope(scope or "embedding_tied_rnn_seq2seq", dtype=dtype) as scope:
        table = tf.get_variable("embedding", [num_symbols, embedding_size])
        sources = [tf.nn.embedding_lookup(table, step) for step in encoder_inputs]
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols or num_symbols)

        def decode(feed: bool, update: bool) -> Decoded:
            inputs, loop = unrolled.embedded_steps(decoder_inputs, table, output_projection, feed, update)
            return tied_rnn_seq2seq(sources, inputs, cell, loop, scope.dtype)

        return _decode(decode, feed_previous)


def embedding_attention_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs: Steps,
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`embedding_rnn_seq2seq` whose decoder attends to the encoder's outputs."""
    with tf.variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        outputs, state = _encode(copy.deepcopy(cell), encoder_inputs, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        arguments = decoder_inputs, state, tf.stack(outputs, 1), cell, num_decoder_symbols, embedding_size

        def decode(feed: bool, update: bool) -> Decoded:
            options = num_heads, None, output_projection, feed, update
            return unrolled.embedding_attention_decoder(
                *arguments, *options, initial_state_attention=initial_state_attention
            )

        return _decode(decode, feed_previous)


def one2many_rnn_seq2seq(
    encoder_inputs: Steps,
    decoder_inputs_dict: Mapping[str, Steps],
    enc_cell: Any,
    dec_cells_dict: Mapping[str, Any],
    num_encoder_symbols: int,
    num_decoder_symbols_dict: Mapping[str, int],
    embedding_size: int,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """One encoder and a decoder for each name: their outputs by name, and their states by name."""

    def decode(name: str) -> Decoded:
        symbols = num_decoder_symbols_dict[name]
        cell = OutputProjectionWrapper(dec_cells_dict[name], symbols)
        arguments = decoder_inputs_dict[name], state, cell, symbols, embedding_size, None
        with tf.variable_scope(f"one2many_decoder_{name}"):
            return _decode(lambda feed, _: unrolled.embedding_rnn_decoder(*arguments, feed), feed_previous)

    with tf.variable_scope(scope or "one2many_rnn_seq2seq", dtype=dtype):
        _, state = _encode(enc_cell, encoder_inputs, num_encoder_symbols, embedding_size)
        decoded = {name: decode(name) for name in decoder_inputs_dict}
    return {name: pair[0] for name, pair in decoded.items()}, {
        name: pair[1] for name, pair in decoded.items()
    }
