"""Write the model in ../stored, which later releases must open. Run it once for each new format."""

from pathlib import Path

import keras
import numpy as np

import tf1_compat
import tf1_compat.v1 as tf
from tf1_compat.convert.program import FORMAT


def tagger(words, lengths, is_training):
    table = tf.get_variable("embedding/table", [12, 4], regularizer=tf.nn.l2_loss)
    net = tf.layers.conv1d(tf.nn.embedding_lookup(table, words), 4, 2, padding="same", name="conv")
    net = tf.layers.batch_normalization(net, training=is_training, name="norm")
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.LSTMCell(3), 0.8 if is_training else 1.0)
    net, _ = tf.nn.dynamic_rnn(cell, net, lengths, dtype=tf.float32)
    net = tf.cond(
        tf.reduce_max(lengths) > 2, lambda: tf.contrib.layers.layer_norm(net, begin_norm_axis=2), lambda: net
    )
    with tf.variable_scope("head", partitioner=tf.fixed_size_partitioner(2)):
        return tf.layers.dense(net, 2, tf.nn.softmax)


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    words, lengths = np.arange(15, dtype="int32").reshape(3, 5) % 12, np.array([5, 2, 3], "int32")
    model = tf1_compat.from_function(
        tagger, [keras.Input(x.shape[1:], dtype="int32") for x in (words, lengths)]
    )
    with tf.Graph().as_default(), tf.Session() as session:  # The expected values are TensorFlow's own.
        fetches = tagger(tf.constant(words), tf.constant(lengths), False), tf.losses.get_regularization_loss()
        session.run(tf.global_variables_initializer())
        values = session.run({variable.op.name: variable for variable in tf.global_variables()})
        inference, regularization = session.run(fetches)
    for name, variable in tf1_compat.variables(model).items():
        variable.assign(values[name])
    stem = Path(__file__).parents[1] / "stored" / f"format_{FORMAT}"
    model.save(f"{stem}.keras")
    np.savez(stem, words=words, lengths=lengths, inference=inference, regularization=regularization)
