"""A small TF1 model with a regularizer, moving statistics and dropout, and a batch for it."""

import keras
import numpy as np
from convert.graphs import normal
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

X, Y = normal(16, 6, 6, 2), np.arange(16) % 3
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def convnet(images, is_training):
    with tf.variable_scope("trunk"):
        net = tf.layers.conv2d(images, 8, 3, name="conv", kernel_regularizer=tf.nn.l2_loss)
        net = tf.nn.relu(tf.layers.batch_normalization(net, training=is_training, name="norm"))
    net = tf.layers.dense(tf.layers.flatten(net), 32, tf.tanh, name="hidden")
    return tf.layers.dense(tf.layers.dropout(net, 0.5, training=is_training), 3, name="logits")


def values_of(model):
    return {name: to_numpy(x).copy() for name, x in tf1_compat.variables(model).items()}


def changed(before, model):
    return {name for name, x in values_of(model).items() if not np.array_equal(x, before[name])}
