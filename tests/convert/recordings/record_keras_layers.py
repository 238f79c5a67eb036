"""Train the corpus' keras_mixed with TensorFlow 1.15, with its Keras layers' updates. Runs under Python 3.7.

Usage: record_keras_layers.py

The corpus' own recording trains with the graph's collections alone. These two stand in for its training:

    keras_mixed_function.npz   with the layers' regularizers too, as a function or a session has them
    keras_mixed_file.npz       without them, as a file has it whose program never asked for them
"""

import os
import runpy

import numpy as np
import tensorflow as tf

HERE = os.path.dirname(os.path.abspath(__file__))
MODEL = os.path.join(HERE, "..", "..", "tf1", "corpus", "models", "keras_mixed")


def built(images):
    """The model's output in training, and the Keras layers that it called."""
    layers, call = [], tf.keras.layers.Layer.__call__

    def noting(layer, *args, **kwargs):
        if not isinstance(layer, tf.layers.Layer):
            layers.append(layer)
        return call(layer, *args, **kwargs)

    tf.keras.layers.Layer.__call__ = noting
    try:
        return runpy.run_path(f"{MODEL}.py")["model"](images, is_training=True), layers
    finally:
        tf.keras.layers.Layer.__call__ = call


def record(source):
    corpus = np.load(os.path.join(MODEL, "expected.npz"))
    (images,) = (corpus[key] for key in corpus if key.startswith("input/"))
    with tf.Graph().as_default(), tf.Session() as session:
        output, layers = built(tf.constant(images))
        regularization = tf.losses.get_regularization_loss()
        if source == "function":
            regularization += tf.add_n([loss for layer in layers for loss in layer.losses])
        loss = tf.reduce_mean(output**2) + regularization
        with tf.control_dependencies([loss, *(update for layer in layers for update in layer.updates)]):
            step = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
        tf.train.Saver().restore(session, os.path.join(MODEL, "model.ckpt"))
        arrays = {"regularization": session.run(regularization)}
        arrays["losses"] = [session.run([loss, step])[0] for _ in range(3)]
        arrays.update(session.run({f"trained/{x.op.name}": x for x in tf.global_variables()}))
    np.savez_compressed(os.path.join(HERE, f"keras_mixed_{source}.npz"), **arrays)


if __name__ == "__main__":
    for source in ("function", "file"):
        record(source)
