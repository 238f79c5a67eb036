"""`Backend` on TensorFlow."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from keras_initkit._keras_private import LOGITS
from keras_initkit.signal.backends import Tensor

_LARGEST_COPIED = (
    1 << 20
)  # elements. A larger tensor is centred only where its mean would drown its variance.


def trace() -> object:
    return None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()


_current_trace = trace


resume = eagerly = contextlib.nullcontext
_untracing = threading.RLock()


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """`tf.config.run_functions_eagerly` would also reach those of Keras, which need their XLA."""
    kind, thread = type(tf.function(trace)), threading.get_ident()

    def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        inner = function.python_function
        if threading.get_ident() != thread or inner.__module__.startswith(("keras.", "tensorflow.")):
            return traced(function, *args, **kwargs)
        return (
            inner(*args, **kwargs) if tf.executing_eagerly() else traced(tf.function(inner), *args, **kwargs)
        )

    with _untracing:
        traced, kind.__call__ = kind.__call__, call
        try:
            yield
        finally:
            kind.__call__ = traced


def detach(x: Any, trace: object) -> Tensor | None:
    if _current_trace() is not trace or not isinstance(x, tf.Tensor | tf.IndexedSlices | tf.Variable):
        return None
    if "/loop_body" in f"/{tf.get_current_name_scope()}":  # vectorized_map's sketch of one example
        return None
    x = tf.stop_gradient(x)
    return None if x.shape.rank is None else x


def whole(x: Tensor) -> Tensor:
    return x


def shaped_like(gradient: Tensor, variable: Any) -> Tensor:
    return tf.ensure_shape(gradient, variable.shape)


def snapshot(variable: Any) -> Tensor:
    return tf.convert_to_tensor(variable)  # Assignments copy on write.


def snapshot_on_host(variable: Any) -> Tensor:
    value = snapshot(variable)
    with tf.device("CPU:0"):
        return tf.identity(value)


def restore(variable: Any, snapshot: Tensor) -> None:
    variable.assign(snapshot)


def generators() -> list[Any]:
    return []


def tap(x: Tensor, on_gradient: Callable[[Tensor], None]) -> Tensor:
    def backward(gradient: Any) -> Any:
        on_gradient(gradient)
        return gradient

    return tf.custom_gradient(lambda x: (tf.identity(x), backward))(x)


is_in_graph = tf.is_symbolic_tensor


def feeds(tensors: Sequence[Any]) -> Callable[[Tensor], bool]:
    unvisited = [x.op for x in tf.nest.flatten(tensors, expand_composites=True) if is_in_graph(x)]
    upstream = set()
    while unvisited:
        if (op := unvisited.pop()) not in upstream:
            upstream.add(op)
            unvisited += [x.op for x in op.inputs]
    return lambda x: x.op in upstream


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


def count(x: Tensor) -> Tensor | float:
    if x.shape.is_fully_defined():
        return float(x.shape.num_elements())
    return tf.reduce_prod(tf.cast(tf.shape(x, tf.int64), tf.float32))  # Under XLA, tf.size wraps at 2**31.


stack, reshape, total = tf.stack, tf.reshape, tf.reduce_sum


def sum_of_squares(x: Tensor) -> Tensor:
    return 2 * tf.nn.l2_loss(x)  # one pass, with no temporary


def total_and_scatter(x: Tensor) -> tuple[Tensor, Tensor]:
    x = as_matrix(x)
    summed = total(x)
    mean = summed / tf.cast(count(x), x.dtype)
    if (x.shape.num_elements() or 0) <= _LARGEST_COPIED:
        return summed, sum_of_squares(x - mean)
    squares = sum_of_squares(x)
    scatter = squares - summed * mean
    return summed, tf.cond(scatter >= squares / 4, lambda: scatter, lambda: sum_of_squares(x - mean))


def squared_distance(snapshot: Tensor, x: Tensor) -> Tensor:
    return sum_of_squares(as_matrix(x) - as_matrix(snapshot))


def peaks(x: Tensor) -> Tensor:
    return tf.reduce_max(x, axis=0)


def fraction_not_positive(peaks: Tensor) -> Tensor:
    return tf.reduce_mean(tf.cast(sum_over_replicas(tf.nn.relu(peaks)) <= 0, tf.float32))


def pick(x: Tensor, places: Callable[[Any, Any], Any]) -> Tensor:
    if x.shape.rank > 2:  # a stack of small weights
        return tf.gather(tf.reshape(x, [*x.shape[:-2], -1]), places(*x.shape[-2:]), axis=-1)
    height, width = x.shape if x.shape.is_fully_defined() else tf.unstack(tf.shape(x, tf.int64))
    flat = places(height, width)
    indices = tf.stack([flat // width, flat % width], axis=1)  # Under XLA, an axis ends at 2**31.
    if x.shape.num_elements():
        return tf.gather_nd(x, indices)
    nothing = tf.fill(flat.shape, tf.constant(float("nan"), x.dtype))
    # A replica's share of the last batch can be empty.
    return tf.cond(tf.greater(height, 0), lambda: tf.gather_nd(x, indices), lambda: nothing)


def pack(numbers: Sequence[float], scalars: Sequence[Tensor], arrays: Sequence[Tensor]) -> Tensor:
    stacked = tf.stack([tf.cast(x, tf.float32) for x in scalars])
    flat = [tf.cast(x if x.shape.rank == 1 else tf.reshape(x, [-1]), tf.float32) for x in arrays]
    return tf.concat([tf.constant(numbers, tf.float32), stacked, *flat], axis=0)


def sum_over_replicas(x: Tensor) -> Tensor:
    replica = tf.distribute.get_replica_context()
    return x if replica is None or replica.num_replicas_in_sync == 1 else replica.all_reduce("SUM", x)


def bit_sums(tensors: Sequence[Tensor]) -> list[int]:
    def bit_sum(x: Tensor) -> Tensor:
        integers = tf.bitcast(x, f"int{8 * min(x.dtype.size, 4)}")
        return tf.reduce_sum(integers)

    return [int(total) for total in [bit_sum(tf.convert_to_tensor(x)) for x in tensors]]


def is_out_of_memory(error: BaseException) -> bool:
    said = isinstance(error, tf.errors.OpError) and "out of memory" in error.message.lower()  # under XLA
    return said or isinstance(error, MemoryError | tf.errors.ResourceExhaustedError)


def differentiate(run: Callable[..., Any], variables: list[Any], data: Any) -> Tensor:
    def grad(loss: Callable[..., Tensor], values: list[Tensor]) -> list[Tensor | None]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            value = loss(values)
        return tape.gradient(value, values)

    return run([snapshot(variable) for variable in variables], data, grad)
