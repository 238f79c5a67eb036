"""`Backend` on TensorFlow."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keras_initkit._keras_private import LOGITS
from keras_initkit.signal.backends import Tensor


def trace() -> object:
    return None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()


_current_trace = trace


resume = contextlib.nullcontext


def detach(x: Any, trace: object) -> Tensor | None:
    if _current_trace() is not trace or not isinstance(x, tf.Tensor | tf.IndexedSlices | tf.Variable):
        return None
    x = tf.stop_gradient(x)
    return None if x.shape.rank is None else x


def snapshot(variable: Any) -> Tensor:
    return tf.convert_to_tensor(variable)  # Assignments copy on write.


def tap(x: Tensor, on_gradient: Callable[[Tensor], None]) -> Tensor:
    def backward(gradient: Any) -> Any:
        on_gradient(gradient)
        return gradient

    return tf.custom_gradient(lambda x: (tf.identity(x), backward))(x)


def logits(x: Tensor) -> Tensor | None:
    if tf.is_symbolic_tensor(x) and x.op.type in ("Softmax", "Sigmoid"):
        return getattr(x, LOGITS, x.op.inputs[0])
    return getattr(x, LOGITS, None)


@functools.cache
def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    traced = tf.function(function, autograph=False)

    def call(*args: Any, **static: Any) -> Any:
        if tf.executing_eagerly():
            return function(*args, **static)
        # Asking for the concrete function spares users TensorFlow's warning about retracing.
        return traced.get_concrete_function(*args, **static)(*args, **static)

    return call


def as_matrix(x: Tensor) -> Tensor:
    width = 1 if x.shape.rank == 0 else x.shape[-1] or tf.shape(x)[-1]
    return tf.cast(tf.reshape(x, [-1, width]), x.dtype if x.dtype.size >= 4 else tf.float32)


total = tf.reduce_sum


def sum_of_squares(x: Tensor) -> Tensor:
    return 2 * tf.nn.l2_loss(x)  # one pass, with no temporary


def peaks(x: Tensor) -> Tensor:
    return tf.reduce_max(x, axis=0)


def fraction_not_positive(peaks: Tensor) -> Tensor:
    return tf.reduce_mean(tf.cast(sum_over_replicas(tf.nn.relu(peaks)) <= 0, tf.float32))


def pick(x: Tensor, rows: Any, columns: Any) -> Tensor:
    if x.shape.num_elements():
        return tf.gather(tf.reshape(x, [-1]), rows(x.shape[0]) * x.shape[1] + columns(x.shape[1]))
    height, width = tf.unstack(tf.shape(x, tf.int64))
    places = rows(height) * width + columns(width)
    # A replica's share of the last batch can be empty.
    return tf.cond(
        height > 0,
        lambda: tf.gather(tf.reshape(x, [-1]), places),
        lambda: tf.fill(places.shape, tf.constant(float("nan"), x.dtype)),
    )


def pack(numbers: Sequence[float], scalars: Sequence[Tensor], vectors: Sequence[Tensor]) -> Tensor:
    scalars, vectors = ([tf.cast(x, tf.float32) for x in group] for group in (scalars, vectors))
    return tf.concat([tf.constant(numbers, tf.float32), tf.stack(scalars), *vectors], axis=0)


def sum_over_replicas(x: Tensor) -> Tensor:
    replica = tf.distribute.get_replica_context()
    return x if replica is None or replica.num_replicas_in_sync == 1 else replica.all_reduce("SUM", x)


def differentiate(run: Callable[..., Any], variables: list[Any], data: Any) -> Tensor:
    def grad(loss: Callable[..., Tensor], values: list[Tensor]) -> list[Tensor | None]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            value = loss(values)
        return tape.gradient(value, values)

    return run([snapshot(variable) for variable in variables], data, grad)
