"""Cells and decoders."""

from .common import SERIES, refused, vary

LENGTHS = "sequence_length=late([5, 2, 0])"


def unrolled(cell):
    return f"nn.static_rnn({cell}, tf.unstack(x(3, 2, 4), axis=1), dtype=tf.float32)"


def looped(cell):
    return f"nn.dynamic_rnn({cell}, {SERIES}, dtype=tf.float32, {LENGTHS})"


DECODER = """
table, cell = tf.get_variable('table', [7, 4]), rnn.GRUCell(4)
out = tf.layers.Dense(7, kernel_initializer=half)
state, memory, lengths = x(3, 4), x(3, 5, 6), late([5, 2, 3])
teacher = s2s.TrainingHelper(x(3, 5, 4), lengths)
"""


def decoded(helper="teacher", layer="out", options=""):
    return f"{DECODER}s2s.dynamic_decode(s2s.BasicDecoder(cell, {helper}, state, {layer}){options})"


def attended(mechanism, options=""):
    return (
        f"{DECODER}cell = s2s.AttentionWrapper(cell, {mechanism}{options})\n"
        "state = cell.zero_state(3, tf.float32).clone(cell_state=state)\n"
        "s2s.dynamic_decode(s2s.BasicDecoder(cell, teacher, state, out))"
    )


def searched(options="", attention=None):
    wrap = (
        f"cell = s2s.AttentionWrapper(cell, s2s.LuongAttention(4, s2s.tile_batch({attention}, 2), "
        "s2s.tile_batch(lengths, 2)), alignment_history=True)\n"
        "state = cell.zero_state(6, tf.float32).clone(cell_state=state)\n"
    )
    return (
        f"{DECODER}state = s2s.tile_batch(3 * state, 2)\n{wrap if attention else ''}"
        f"beams = s2s.BeamSearchDecoder(cell, 3 * table, [1, 2, 3], 4, state, 2, out{options})\n"
        "s2s.dynamic_decode(beams, maximum_iterations=6)  # no gradient"
    )


STEPS, SYMBOLS = "[x(2, 4) for _ in range(3)]", "[ids(7, 2) for _ in range(3)]"
FEEDS = [
    "feed_previous=True",
    "feed_previous=late(True)",
    "output_projection=(x(4, 7), x(7)), feed_previous=True",
]
UNROLLED_LOSS = f"[x(2, 7) for _ in range(3)], {SYMBOLS}, [tf.abs(x(2)) for _ in range(3)]"

CASES = {
    "cells": [
        *(
            run(f"rnn.{cell}")
            for run in (unrolled, looped)
            for cell in [
                *(
                    f"{name}(3)"
                    for name in ("BasicRNNCell", "BasicLSTMCell", "GRUCell", "LSTMCell", "NASCell")
                ),
                *(
                    f"{name}(3)"
                    for name in ("LayerNormBasicLSTMCell", "LSTMBlockCell", "UGRNNCell", "SRUCell")
                ),
                *(f"{name}(3)" for name in ("GRUBlockCell", "GRUBlockCellV2", "IndRNNCell")),
                "MultiRNNCell([rnn.GRUCell(3), rnn.LayerNormBasicLSTMCell(2)])",
                "OutputProjectionWrapper(rnn.GRUCell(3), 2)",
                "InputProjectionWrapper(rnn.GRUCell(3), 2)",
                "ResidualWrapper(rnn.GRUCell(4))",
                "HighwayWrapper(rnn.GRUCell(4))",
                "AttentionCellWrapper(rnn.BasicLSTMCell(3), 2)",
            ]
        ),
        *(
            looped(f"rnn.{cell}")
            for cell in [
                "BasicLSTMCell(3, 0.5, False, tf.sigmoid, name='n')",
                "GRUCell(3, tf.sigmoid, kernel_initializer=half, bias_initializer=half)",
                "LSTMCell(3, True, 0.3, half, 2, 0.2, forget_bias=0.0, activation=nn.relu)",
                "LSTMBlockCell(3, 0.5, use_peephole=True, name='n')",
                "LayerNormBasicLSTMCell(3, 0.5, activation=nn.relu, norm_gain=2.0, norm_shift=0.5)",
                "LayerNormBasicLSTMCell(3, layer_norm=False)",
                "LayerNormBasicLSTMCell(3, dropout_keep_prob=late(1.0))",
                "NASCell(3, 2, True)",
                "CoupledInputForgetGateLSTMCell(3)",
                "CoupledInputForgetGateLSTMCell(3, True, None, 2, None, 1, 1, 0.5, False)",
                "CoupledInputForgetGateLSTMCell(3, True, layer_norm=True, norm_gain=0.5, norm_shift=0.1)",
                "CoupledInputForgetGateLSTMCell(3, num_proj=2, num_unit_shards=4, num_proj_shards=2)",
                "IndRNNCell(3, None, None, 'n', tf.float32)",
                "CoupledInputForgetGateLSTMCell(3, True, half, 2, 0.1, forget_bias=0.5, activation=nn.relu)",
                "UGRNNCell(3, half, 0.5, nn.relu)",
                "OutputProjectionWrapper(rnn.BasicLSTMCell(3), 2, tf.tanh)",
                "InputProjectionWrapper(rnn.GRUCell(3), 2, tf.tanh)",
                "HighwayWrapper(rnn.GRUCell(4), False, 0.5)",
                "AttentionCellWrapper(rnn.GRUCell(3), 2, 4, 5, 6, False)",
                "DeviceWrapper(rnn.GRUCell(3), '/cpu:0')",
                "DropoutWrapper(rnn.GRUCell(3), 0.8, 0.7, 0.9, True, 4, tf.float32, seed=1)",
            ]
        ),
        unrolled("rnn.LayerNormBasicLSTMCell(3, dropout_keep_prob=0.6, dropout_prob_seed=1)"),
        unrolled("rnn.DropoutWrapper(rnn.BasicLSTMCell(3), 0.8, 0.7, 0.9, seed=1)"),
        unrolled("rnn.LSTMBlockCell(3, cell_clip=0.1)"),
        *vary(
            f"nn.static_rnn(rnn.EmbeddingWrapper(rnn.GRUCell(3), 7, 2@), {SYMBOLS}, dtype=tf.float32)", "half"
        ),
        *vary(
            "nn.dynamic_rnn(rnn.Conv2DLSTMCell(input_shape=[3, 3, 2], output_channels=3, "
            "kernel_shape=[2, 2]@), "
            "x(2, 2, 3, 3, 2), dtype=tf.float32)",
            "use_bias=False, forget_bias=0.0, name='n'",
        ),
        "nn.dynamic_rnn(rnn.ConvLSTMCell(1, [3, 2], 3, [2]), x(2, 2, 3, 2), dtype=tf.float32)",
        *vary(
            "rnn.LSTMBlockFusedCell(3)(x(5, 3, 4, known=True), dtype=tf.float32@)",
            "sequence_length=late([5, 2, 1])",
            "scope='s'",
        ),
        "rnn.TimeReversedFusedRNN(rnn.FusedRNNCellAdaptor(rnn.GRUCell(3), True))(x(5, 3, 4), None, "
        "tf.float32, [5, 2, 1])",
        f"rnn.FusedRNNCellAdaptor(rnn.GRUCell(3))({STEPS}, dtype=tf.float32)",
        f"rnn.static_bidirectional_rnn(rnn.GRUCell(2), rnn.BasicLSTMCell(3), {STEPS}, dtype=tf.float32)",
        *(
            f"rnn.stack_bidirectional_{kind}(*[[rnn.GRUCell(2), rnn.GRUCell(3)] for _ in 'fb'], {rest})"
            for kind, rest in [
                ("rnn", f"{STEPS}, [x(2, 2), x(2, 3)], dtype=tf.float32"),
                ("dynamic_rnn", f"{SERIES}, dtype=tf.float32, {LENGTHS}, scope='s'"),
            ]
        ),
        "class Own(rnn.RNNCell):\n    state_size = output_size = 3\n"
        "    def call(self, inputs, state):\n        y = layers.fully_connected(tf.concat([inputs, "
        "state], 1), 3)\n"
        f"        return y, y\n{looped('Own()')}",
        "class Old(rnn.RNNCell):\n    state_size = output_size = 3\n    def __init__(self): self.size = 3\n"
        "    def __call__(self, inputs, state, scope=None):\n"
        "        return (tf.layers.dense(inputs, self.size) + state,) * 2\n"
        f"{looped('rnn.MultiRNNCell([rnn.DropoutWrapper(Old()), Old()])')}",
        looped("tf.keras.layers.LSTMCell(3, recurrent_initializer='ones')"),
    ],
    "seq2seq": [
        *(decoded(options=options) for options in ("", ", True, True, scope='s'", ", maximum_iterations=2")),
        decoded("s2s.TrainingHelper(x(5, 3, 4), lengths, time_major=True)", "None"),
        *(
            decoded(f"s2s.{helper}", layer, ", maximum_iterations=4, parallel_iterations=1")
            for helper, layer in [
                ("GreedyEmbeddingHelper(table, [1, 2, 3], 4)", "out"),
                ("SampleEmbeddingHelper(lambda i: tf.gather(table, i), [1, 2, 3], 4, 0.5, seed=1)", "out"),
                ("ScheduledEmbeddingTrainingHelper(x(3, 5, 4), lengths, table, 0.5, False, 1, 2)", "out"),
                ("ScheduledOutputTrainingHelper(x(3, 5, 4), lengths, 0.5, seed=1)", "None"),
                (
                    "ScheduledOutputTrainingHelper(x(3, 5, 4), lengths, 0.5, False, 1, tf.sin, x(3, 5, 2))",
                    "None",
                ),
                (
                    "InferenceHelper(tf.sin, [4], tf.float32, x(3, 4), lambda y: y[:, 0] > 0.2, tf.cos)",
                    "None",
                ),
                ("CustomHelper(teacher.initialize, teacher.sample, teacher.next_inputs)", "out"),
            ]
        ),
        *(
            attended(f"s2s.{mechanism}")
            for mechanism in [
                *vary(
                    "LuongAttention(4, memory@)",
                    "lengths, True",
                    "lengths, False, tf.sigmoid, -1.0, name='n'",
                ),
                *vary(
                    "BahdanauAttention(3, memory@)",
                    "lengths, True",
                    "custom_key_value_fn=lambda k, v: (k, k)",
                ),
                *vary(
                    "BahdanauMonotonicAttention(3, memory@)",
                    "lengths, True, score_bias_init=0.5, mode='recursive'",
                ),
                *vary("LuongMonotonicAttention(4, memory@)", "lengths, True, mode='hard'"),
            ]
        ),
        *(
            attended("s2s.BahdanauAttention(3, memory)", f", {options}")
            for options in [
                "2, True",
                "output_attention=False, cell_input_fn=lambda inputs, attention: inputs, name='n'",
                "attention_layer=tf.layers.Dense(3), initial_cell_state=state",
            ]
        ),
        attended("[s2s.LuongAttention(4, memory), s2s.BahdanauAttention(2, memory)]", ", [2, 3], True"),
        searched(),
        searched(", 0.8"),
        searched(attention="tf.placeholder_with_default(memory, [None, None, 6])"),
        searched(", 0.5, 0.3, False", attention="memory"),
        searched(attention="memory"),
        searched(attention="x(3, 5, 6, known=True)"),
        "s2s.gather_tree(ids(5, 4, 2, 3), ids(3, 4, 2, 3), [4, 2], 0), s2s.hardmax(x(2, 3))",
        *vary(
            "s2s.sequence_loss(x(3, 4, 5), ids(5, 3, 4), nn.relu(x(3, 4))@)",
            "False",
            "True, False",
            "False, False",
            "False, False, True",
            "False, False, False, True",
            "False, False, True, True",
            "softmax_loss_function=lambda labels, logits: logits[:, 0]",
        ),
        *refused("s2s.sequence_loss(x(3, 4), ids(5, 3, 4), x(3, 4))"),
    ],
    "legacy seq2seq": [
        *vary(f"legacy.rnn_decoder({STEPS}, x(2, 4), rnn.GRUCell(4)@)", "lambda last, i: last * i, 's'"),
        *vary(
            f"legacy.attention_decoder({STEPS}, x(2, 4), x(2, 5, 3), rnn.GRUCell(4)@)",
            "4, 2, lambda last, i: last, initial_state_attention=True",
        ),
        *vary(
            f"legacy.embedding_rnn_decoder({SYMBOLS}, x(2, 4), rnn.GRUCell(4), 7, 3@)",
            "feed_previous=True, update_embedding_for_previous=False",
        ),
        *vary(
            f"legacy.embedding_attention_decoder({SYMBOLS}, x(2, 4), x(2, 5, 3), rnn.GRUCell(4), 7, 3@)",
            "2, 7, None, True",
        ),
        f"legacy.basic_rnn_seq2seq({STEPS}, {STEPS}, rnn.BasicLSTMCell(4))",
        f"legacy.tied_rnn_seq2seq({STEPS}, {STEPS}, rnn.GRUCell(4))",
        *vary(f"legacy.embedding_rnn_seq2seq({SYMBOLS}, {SYMBOLS}, rnn.GRUCell(4), 7, 7, 3@)", *FEEDS),
        *vary(f"legacy.embedding_tied_rnn_seq2seq({SYMBOLS}, {SYMBOLS}, rnn.GRUCell(4), 7, 3@)", *FEEDS),
        *vary(
            f"legacy.embedding_attention_seq2seq({SYMBOLS}, {SYMBOLS}, "
            "rnn.MultiRNNCell([rnn.BasicLSTMCell(4)]), 7, 7, 3@)",
            *FEEDS,
            "num_heads=2, initial_state_attention=True",
        ),
        f"legacy.one2many_rnn_seq2seq({SYMBOLS}, {{'a': {SYMBOLS}}}, rnn.GRUCell(4), "
        f"{{'a': rnn.GRUCell(4)}}, 7, {{'a': 7}}, 3, True)",
        *vary(
            f"legacy.sequence_loss_by_example({UNROLLED_LOSS}@)", "False, lambda labels, logits: logits[:, 0]"
        ),
        *vary(f"legacy.sequence_loss({UNROLLED_LOSS}@)", "False, False"),
        *vary(
            f"legacy.model_with_buckets({SYMBOLS}, {SYMBOLS}, {SYMBOLS}, [tf.ones([2])] * 3, "
            "[(1, 2), (3, 3)], lambda a, b: legacy.embedding_rnn_seq2seq(a, b, rnn.GRUCell(4), 7, 7, 3)@)",
            "per_example_loss=True",
        ),
    ],
}
