"""Point a program's TensorFlow imports at `tf1_compat.v1`, in its files or as it loads.

This package stands apart from `tf1_compat`, whose import loads Keras: it reads source code, and
imports neither Keras nor TensorFlow.
"""
