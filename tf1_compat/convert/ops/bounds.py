"""Reads and writes at indices that may be out of range, negative ones included.

TensorFlow 1.15 raises an error on a CPU. On a GPU it reads zeros and drops the write. Keras' ops would count
a negative index from the end, and XLA would take the nearest row. So these functions raise where that is
cheap, which is on a CPU without a compiler, and elsewhere do as the GPU did.
"""

import contextlib
import contextvars
import math
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit._keras_private import in_symbolic_scope
from tf1_compat._tensorflow import tf
from tf1_compat.convert.ops import values

_RAISING = contextvars.ContextVar("raising", default=True)


@contextlib.contextmanager
def without_errors() -> Iterator[None]:
    """For steps whose results are thrown away, and which TF1 would not have run."""
    token = _RAISING.set(False)
    try:
        yield
    finally:
        _RAISING.reset(token)


def may_raise() -> bool:
    return _RAISING.get() and not in_symbolic_scope()


def _kernels_check() -> bool:
    """TensorFlow's own kernels raise on a CPU, so they are given a bad index as it is."""
    return keras.backend.backend() == "tensorflow" and _RAISING.get()


def _can_read(indices: Any) -> bool:
    """Whether the values can be looked at without waiting for a device."""
    if not may_raise():
        return False
    return values.is_concrete(indices) and (keras.backend.backend() != "torch" or indices.is_cpu)


def require_within(indices: Any, size: int) -> None:
    """`indices` is an array, or a tensor whose values are at hand."""
    if not math.prod(indices.shape):
        return
    array = indices if values.is_host(indices) else ops.convert_to_numpy(indices)
    for extreme in (array.min(), array.max()):
        if not 0 <= extreme < size:
            raise IndexError(f"the index {extreme} is not in [0, {size})")


def inside(indices: Any, size: Any) -> Any:
    """Which of `indices` lie in [0, size). It is None if all of them are known to."""
    if keras.backend.backend() != "tensorflow" and _can_read(indices):
        require_within(indices, size)
        return None
    return (indices >= 0) & (indices < (ops.cast(size, indices.dtype) if ops.is_tensor(size) else size))


def _inside_all(indices: Any, sizes: Sequence[Any]) -> Any:
    """The same, for indices with one coordinate for each of `sizes` along their last axis."""
    masks = [inside(indices[..., axis], size) for axis, size in enumerate(sizes)]
    return None if masks[0] is None else ops.all(ops.stack(masks), axis=0)


def as_indices(indices: Any) -> Any:
    """A narrow type can't hold an axis' size."""
    return indices if values.dtype_of(indices) in ("int32", "int64") else ops.cast(indices, "int32")


def masked(x: Any, valid: Any, trailing: int, fill: float = 0) -> Any:
    """`x` with `fill` where `valid` is false. `valid` lacks the last `trailing` axes."""
    if valid is None:
        return x
    filler = ops.convert_to_tensor(np.array(fill), values.dtype_of(x))
    return ops.where(valid[(..., *[None] * trailing)], x, filler)


def take(x: Any, indices: Any, axis: int, *, batch_dims: int = 0, fill: float = 0) -> Any:
    """`tf.gather`, with `fill` for an index out of range."""
    axis, indices, sizes = axis % len(x.shape), as_indices(indices), ops.shape(x)
    valid = inside(indices, sizes[axis])
    if not _kernels_check():
        indices = masked(indices, valid, 0)
    if keras.backend.backend() == "tensorflow":
        taken = tf.gather(x, indices, axis=axis, batch_dims=batch_dims)
    else:
        taken = _take_by_batch(x, indices, axis, batch_dims) if batch_dims else ops.take(x, indices, axis)
    if valid is not None:
        valid = valid[(*[slice(None)] * batch_dims, *[None] * (axis - batch_dims), ...)]
    return masked(taken, valid, len(sizes) - axis - 1, fill)


def _take_by_batch(x: Any, indices: Any, axis: int, batch_dims: int) -> Any:
    before, after, picks = x.shape[:axis], x.shape[axis + 1 :], indices.shape[batch_dims:]
    spread = (*before[:batch_dims], *[1] * (axis - batch_dims), math.prod(picks), *[1] * len(after))
    taken = ops.take_along_axis(x, ops.reshape(indices, spread), axis)
    return ops.reshape(taken, (*before, *picks, *after))


def take_nd(x: Any, indices: Any) -> Any:
    """`tf.gather_nd`, with zeros for an index out of range."""
    indices, depth = as_indices(indices), indices.shape[-1]
    if not depth:
        return ops.broadcast_to(x, (*ops.shape(indices)[:-1], *ops.shape(x)))
    valid = _inside_all(indices, ops.shape(x)[:depth])
    if not _kernels_check():
        indices = masked(indices, valid, 1)
    if keras.backend.backend() == "tensorflow":
        taken = tf.gather_nd(x, indices)
    else:
        taken = x[tuple(indices[..., axis] for axis in range(depth))]
    return masked(taken, valid, len(x.shape) - depth)


def scatter(x: Any, indices: Any, updates: Any, reduction: str | None) -> Any:
    """`tf.tensor_scatter_nd_update` or its kin, less the writes that are out of range."""
    sizes, depth = ops.shape(x), indices.shape[-1]
    indices = ops.reshape(as_indices(indices), (-1, depth))
    valid = _inside_all(indices, sizes[:depth])
    rows = masked(ops.reshape(updates, (ops.shape(indices)[0], *sizes[depth:])), valid, len(sizes) - depth)
    if valid is None or _kernels_check():
        return ops.scatter_update(x, indices, rows, reduction)
    # A bad write goes to the row after the last. JAX drops it, and the others need that row to exist.
    past_end = ops.cast(values.as_tensor(values.sizes_array([sizes[0], *[0] * (depth - 1)])), indices.dtype)
    indices = ops.where(valid[:, None], indices, past_end)
    if keras.backend.backend() == "jax":
        return ops.scatter_update(x, indices, rows, reduction)
    extended = ops.concatenate([x, ops.zeros_like(x[:1])])
    return ops.scatter_update(extended, indices, rows, reduction)[:-1]
