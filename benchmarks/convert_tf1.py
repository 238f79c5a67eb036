"""The TF1 models that conversion is timed on. Each takes the module that stands for `tf`.

Run under TensorFlow 1.15 as `convert_tf1.py MODEL BATCH SECONDS`, it prints the seconds for a step of Adam.
"""

import sys
import time
from typing import Any

import numpy as np

CLASSES, VOCABULARY, LENGTH = 10, 2000, 64


def cnn(tf: Any, x: Any, is_training: bool) -> Any:
    for filters in (32, 64, 128):
        for _ in range(2):
            x = tf.layers.conv2d(x, filters, 3, padding="same", use_bias=False)
            x = tf.nn.relu(tf.layers.batch_normalization(x, training=is_training))
        x = tf.layers.max_pooling2d(x, 2, 2)
    x = tf.layers.dense(tf.layers.flatten(x), 256, tf.nn.relu)
    return tf.layers.dense(tf.layers.dropout(x, 0.5, training=is_training), CLASSES)


def encoder(tf: Any, tokens: Any, blocks: int, width: int, heads: int, vocabulary: int) -> Any:
    """BERT's layout. It has BERT-base's 109M weights at 12 blocks, 768 units and 30,522 words."""
    length, depth = int(tokens.shape[1]), width // heads

    def split(x: Any) -> Any:
        return tf.transpose(tf.reshape(x, [-1, length, heads, depth]), [0, 2, 1, 3])

    x = tf.nn.embedding_lookup(tf.get_variable("embedding/table", [vocabulary, width]), tokens)
    for block in range(blocks):
        with tf.variable_scope(f"block_{block}"):
            query, key, value = (split(tf.layers.dense(x, width)) for _ in range(3))
            weights = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / depth**0.5)
            context = tf.reshape(tf.transpose(tf.matmul(weights, value), [0, 2, 1, 3]), [-1, length, width])
            x = tf.contrib.layers.layer_norm(x + tf.layers.dense(context, width), begin_norm_axis=-1)
            hidden = tf.layers.dense(x, 4 * width)
            hidden = hidden * 0.5 * (1 + tf.erf(hidden / 2**0.5))
            x = tf.contrib.layers.layer_norm(x + tf.layers.dense(hidden, width), begin_norm_axis=-1)
    return tf.layers.dense(tf.reduce_mean(x, 1), CLASSES)


def transformer(tf: Any, tokens: Any, is_training: bool) -> Any:
    return encoder(tf, tokens, blocks=4, width=128, heads=4, vocabulary=VOCABULARY)


def lstm(tf: Any, tokens: Any, is_training: bool) -> Any:
    x = tf.nn.embedding_lookup(tf.get_variable("embedding/table", [VOCABULARY, 128]), tokens)
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(128) for _ in range(2)])
    _, state = tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)
    return tf.layers.dense(state[-1].h, CLASSES)


MODELS = {"cnn": cnn, "transformer": transformer, "lstm": lstm}


def batch_for(name: str, size: int) -> Any:
    rng = np.random.RandomState(0)
    is_image = name == "cnn"
    x = rng.standard_normal((size, 32, 32, 3)) if is_image else rng.randint(VOCABULARY, size=(size, LENGTH))
    return x.astype("float32" if is_image else "int32"), rng.randint(CLASSES, size=size).astype("int32")


def seconds_per_step(name: str, size: int, budget: float) -> float:
    import tensorflow as tf

    x, y = batch_for(name, size)
    inputs = tf.placeholder(x.dtype, (None, *x.shape[1:]))
    loss = tf.losses.sparse_softmax_cross_entropy(y, MODELS[name](tf, inputs, True))
    step = [tf.train.AdamOptimizer().minimize(loss), tf.get_collection(tf.GraphKeys.UPDATE_OPS)]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step, {inputs: x})
        times = [time.perf_counter()]
        while times[-1] <= times[0] + budget:
            session.run(step, {inputs: x})
            times.append(time.perf_counter())
    return float(np.median(np.diff(times)))


if __name__ == "__main__":
    print(seconds_per_step(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
