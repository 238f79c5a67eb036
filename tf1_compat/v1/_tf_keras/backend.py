"""1.15's activations and `keras.backend` functions."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tf_keras.src import activations, backend

from tf1_compat.v1._rules import Function
from tf1_compat.v1._tf_keras.patching import replaces


@replaces(activations, "softmax")
def _spell_softmax_out(softmax: Function, x: Any, axis: Any = -1) -> Any:
    """Past two axes it was no `Softmax` op, so a cross-entropy clips it. With two it ignored `axis`."""
    if backend.ndim(x) == 2:
        return softmax(x)
    powers = tf.exp(x - tf.reduce_max(x, axis, keepdims=True))
    return powers / tf.reduce_sum(powers, axis, keepdims=True)


@replaces(backend, "softmax")
def _take_vectors(softmax: Function, x: Any, axis: Any = -1) -> Any:
    return tf.nn.softmax(x, axis) if isinstance(axis, int) else softmax(x, axis)


@replaces(backend, "batch_dot")
def _batch_over_all_leading_axes(batch_dot: Function, x: Any, y: Any, axes: Any = None) -> Any:
    """It was `matmul` of operands padded to one rank. Today only the first axis is the batch.

    An axis that is not the last, a negative one too, meant the last but one.
    """
    x_rank, y_rank = backend.ndim(x), backend.ndim(y)
    rank, padding = max(x_rank, y_rank), abs(x_rank - y_rank)
    first, second = np.broadcast_to([x_rank - 1, y_rank - 2] if axes is None else axes, 2)
    if rank == 2 and first == second:
        return tf.reduce_sum(x * y, first)[:, None]
    if rank == 2:
        return tf.reduce_sum(tf.transpose(x) * y, second)[:, None]
    x, y = x[(..., *[None] * (rank - x_rank))], y[(..., *[None] * (rank - y_rank))]
    product = tf.matmul(x, y, adjoint_a=bool(first != rank - 1), adjoint_b=bool(second == rank - 1))
    start = x_rank + y_rank - 3 if x_rank > y_rank else x_rank - 1
    return tf.squeeze(product, list(range(start, start + padding))) if padding else product


@replaces(backend, "bias_add")
def _take_matrices_in_any_format(
    bias_add: Function, x: Any, bias: Any, data_format: str | None = None
) -> Any:
    return bias_add(x, bias, "channels_last" if backend.ndim(x) == 2 else data_format)


@replaces(backend, "ctc_decode")
def _pad_to_the_longest_path(decode: Function, *args: Any, **kwargs: Any) -> tuple[list[Any], Any]:
    """Today each path is padded with -1 to the length of the input."""
    paths, scores = decode(*args, **kwargs)
    return [
        path[:, : tf.count_nonzero(tf.reduce_any(path >= 0, 0), dtype=tf.int32)] for path in paths
    ], scores


@replaces(backend.RandomGenerator, "make_legacy_seed")
def _keep_the_seed(_: Function, generator: Any) -> int | None:
    """Each call of a seeded layer used the same seed. Today it counts up."""
    return generator._seed
