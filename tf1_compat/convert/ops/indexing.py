"""Slices, gathers and scatters."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat.convert.ops import bounds, values
from tf1_compat.convert.ops.shapes import along, sizes_of
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Offsets, Raw, Sizes, Static, Tensor, is_host, library


@lowers("Slice", host=Host.SIZES)
def slice_of(x: Tensor, starts: Offsets, lengths: Sizes) -> Any:
    is_static = all(isinstance(start, int) for start in starts)
    if is_static and keras.backend.backend() == "tensorflow" and not is_host(x):
        return ops.slice(x, starts, lengths)  # Its kernel checks the bounds, under XLA too.
    wholes = x.shape if is_host(x) else ops.shape(x)
    for axis, (start, length, whole) in enumerate(zip(starts, lengths, wholes, strict=True)):
        count = whole - start if isinstance(length, int) and length == -1 else length
        if not all(isinstance(number, int) for number in (start, count, whole)):
            x = bounds.take(x, start + ops.arange(count, dtype="int32"), axis)
        elif 0 <= start <= start + count <= whole:
            x = along(axis, slice(start, start + count), x)
        else:
            raise IndexError(f"the slice from {start} to {start + count} is not within [0, {whole}]")
    return x


@lowers("StridedSlice", host=Host.SIZES)
def strided_slice(
    x: Tensor,
    starts: Offsets,
    ends: Offsets,
    strides: Static,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Any:
    skipped = len(x.shape) - len(starts) + (ellipsis_mask | new_axis_mask).bit_count()
    index: list[Any] = []
    axis = 0
    for position, (start, end, stride) in enumerate(zip(starts, ends, strides, strict=True)):
        bit = 1 << position
        if ellipsis_mask & bit:
            index += [slice(None)] * skipped
            axis += skipped
        elif new_axis_mask & bit:
            index.append(None)
        elif shrink_axis_mask & bit and not isinstance(start, int):
            x = bounds.take(x, _from_front(start, ops.shape(x)[axis]), axis)
        else:
            if (
                shrink_axis_mask & bit
                and isinstance(size := x.shape[axis], int)
                and not -size <= start < size
            ):
                raise IndexError(f"the index {start} is not in [-{size}, {size})")
            span = slice(None if begin_mask & bit else start, None if end_mask & bit else end, stride)
            if stride < 0 and not shrink_axis_mask & bit and isinstance(x.shape[axis], int):
                x, span = _forwards(x, axis, span)
            index.append(start if shrink_axis_mask & bit else span)
            axis += 1
    return x[(*index, ...)]


def _from_front(index: Any, size: Any) -> Any:
    """Unlike a gather, `x[index]` counts a negative index from the end."""
    return ops.where(index < 0, index + size, index)


def _forwards(x: Any, axis: int, span: slice) -> tuple[Any, slice]:
    """The same elements by a positive stride, as torch has no other."""
    last = x.shape[axis] - 1
    start, end, stride = span.indices(last + 1)
    return library(x).flip(x, axis), slice(last - start, last - end, -stride)


@lowers("Gather", "GatherV2", host=Host.SIZES)
def gather(x: Tensor, indices: Tensor, axis: Static = 0, *, batch_dims: int = 0) -> Any:
    if is_host(x) and not batch_dims and indices.dtype != object:
        bounds.require_within(indices, x.shape[axis])
        return np.asarray(np.take(x, indices, axis), x.dtype)
    batch_dims += len(indices.shape) * (batch_dims < 0)
    return bounds.take(values.as_tensor(x), values.as_tensor(indices), axis, batch_dims=batch_dims)


@lowers("GatherNd")
def gather_nd(x: Tensor, indices: Tensor) -> Any:
    return bounds.take_nd(x, indices)


@lowers("ScatterNd")
def scatter_nd(indices: Tensor, updates: Tensor, sizes: Sizes) -> Any:
    return bounds.scatter(ops.zeros(tuple(sizes), values.dtype_of(updates)), indices, updates, "add")


@lowers("TensorScatterUpdate")
def tensor_scatter_update(x: Tensor, indices: Tensor, updates: Tensor) -> Any:
    return bounds.scatter(x, indices, updates, None)


@lowers("TensorScatterAdd")
def tensor_scatter_add(x: Tensor, indices: Tensor, updates: Tensor) -> Any:
    return bounds.scatter(x, indices, updates, "add")


@lowers("TensorScatterSub")
def tensor_scatter_sub(x: Tensor, indices: Tensor, updates: Tensor) -> Any:
    return bounds.scatter(x, indices, -updates, "add")


@lowers("SparseToDense")
def sparse_to_dense(indices: Tensor, sizes: Sizes, updates: Tensor, default: Tensor) -> Any:
    indices = ops.reshape(indices, (-1, len(sizes)))
    updates = ops.broadcast_to(updates, ops.shape(indices)[:1])
    return bounds.scatter(ops.broadcast_to(default, tuple(sizes)), indices, updates, None)


@lowers("OneHot")
def one_hot(indices: Tensor, depth: Sizes, on: Tensor, off: Tensor, *, axis: int) -> Any:
    indices = bounds.as_indices(indices)
    hot = ops.equal(indices[..., None], ops.arange(depth, dtype=values.dtype_of(indices)))
    return ops.moveaxis(ops.where(hot, ops.stop_gradient(on), ops.stop_gradient(off)), -1, axis)


@lowers("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Any:
    x = ops.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    lengths, longest = bounds.as_indices(lengths), ops.shape(x)[1]
    steps = ops.arange(longest, dtype=values.dtype_of(lengths))
    order = ops.where(steps < lengths[:, None], lengths[:, None] - 1 - steps, steps)
    order = bounds.masked(order, bounds.inside(lengths, longest + 1), 1, fill=-1)
    return ops.moveaxis(bounds.take(x, order, 1, batch_dims=1), (0, 1), (batch_dim, seq_dim))


# A TensorArray or a TensorList is a tensor, with its elements along axis 0. Until its first write it
# is a scalar: its length.


@lowers("ListLength", host=Host.ALWAYS)
def list_length(items: Raw) -> Any:
    return values.settle(sizes_of(items)[0, ...]) if len(items.shape) else items


@lowers("ListGather")
def list_gather(items: Raw, indices: Raw) -> Any:
    if _is_all(indices, items):
        return values.as_tensor(items)
    return bounds.take(values.as_tensor(items), values.as_tensor(indices), 0)


@lowers("ListScatter")
def list_scatter(items: Raw, indices: Raw, updates: Tensor) -> Any:
    if _is_all(indices, items):
        return updates
    if not len(items.shape):
        sizes = (values.as_sizes(items), *ops.shape(updates)[len(indices.shape) :])
        items = ops.zeros(sizes, values.dtype_of(updates))
    return bounds.scatter(values.as_tensor(items), values.as_tensor(indices)[..., None], updates, None)


def _is_all(indices: Any, items: Any) -> bool:
    length = list_length(items)
    known = all(is_host(value) and value.dtype != object for value in (indices, length))
    return known and np.array_equal(indices, np.arange(length))
