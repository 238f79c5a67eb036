"""Whole TF1 graphs, with what users keep beside the model. Each returns its arrays, inputs and outputs."""

import numpy as np
import tensorflow as tf


def classifier(session, rng):
    """Trained with Adam, under placeholders for the training flag and for dropout, with shadows."""
    images = tf.placeholder(tf.float32, [None, 8, 8, 1], "images")
    labels = tf.placeholder(tf.int64, [None], "labels")
    phase = tf.placeholder(tf.bool, [], "phase")
    keep_prob = tf.placeholder(tf.float32, name="keep_prob")
    net = tf.layers.conv2d(images, 4, 3, name="conv", kernel_regularizer=lambda w: 0.01 * tf.nn.l2_loss(w))
    net = tf.nn.relu(tf.layers.batch_normalization(net, momentum=0.5, training=phase, name="norm"))
    net = tf.layers.dense(tf.layers.flatten(net), 16, tf.nn.relu, name="hidden")
    logits = tf.identity(tf.layers.dense(tf.nn.dropout(net, keep_prob), 3, name="head"), "logits")
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits) + tf.losses.get_regularization_loss()
    tf.summary.scalar("accuracy", tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32)))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.AdamOptimizer(0.01).minimize(loss, tf.train.get_or_create_global_step())
    with tf.control_dependencies([step]):
        step = tf.train.ExponentialMovingAverage(0.9).apply(tf.trainable_variables())
    x, y = rng.standard_normal((12, 8, 8, 1)).astype("float32"), rng.randint(3, size=12)
    session.run(tf.global_variables_initializer())
    for _ in range(20):
        session.run(step, {images: x, labels: y, phase: True, keep_prob: 0.5})
    expected = {
        "x": x,
        "y": session.run(logits, {images: x, phase: False, keep_prob: 1}),
        "in_training": session.run(logits, {images: x, phase: True, keep_prob: 1}),
    }
    expected.update(session.run({variable.op.name: variable for variable in tf.global_variables()}))
    return expected, {"pixels": images, "phase": phase, "keep": keep_prob}, {"scores": logits}


def assortment(session, rng):
    """Resource and partitioned variables, a Defun, a fused cell, Keras' loop and an assertion."""
    x = tf.placeholder(tf.float32, [None, None, 6], "x")
    with tf.control_dependencies([tf.assert_less(x, 100.0)]):
        net = tf.keras.layers.LSTM(5, return_sequences=True)(tf.identity(x))
    net, _ = tf.nn.dynamic_rnn(tf.contrib.rnn.LSTMBlockCell(4, use_peephole=True), net, dtype=tf.float32)
    net = tf.keras.layers.BatchNormalization()(tf.nn.swish(net))
    with tf.variable_scope("head", partitioner=tf.fixed_size_partitioner(2)):
        y = tf.layers.dense(tf.map_fn(lambda steps: tf.reduce_max(steps, 0), net), 4, tf.tanh)
    session.run(tf.global_variables_initializer())
    value = rng.standard_normal((3, 7, 6)).astype("float32")
    return {"x": value, "y": np.asarray(session.run(y, {x: value}))}, {"x": x}, {"y": y}


PROGRAMS = [classifier, assortment]
