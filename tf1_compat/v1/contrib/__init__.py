"""TF1's `tf.contrib`, which TensorFlow 2 dropped."""

from tf1_compat.v1.contrib import framework, layers

__all__ = ["framework", "layers"]
