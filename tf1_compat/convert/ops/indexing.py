"""Slices, gathers and scatters."""

from typing import Any

import numpy as np
from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.shapes import sizes_of
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Offsets, Raw, Sizes, Static, Tensor, is_host, library


@lowers("Slice", host=Host.SIZES)
def slice_of(x: Tensor, starts: Offsets, lengths: Sizes) -> Any:
    to_end = [isinstance(length, int) and length == -1 for length in lengths]
    if all(isinstance(start, int) for start in starts):
        spans = zip(starts, lengths, to_end, strict=True)
        return x[tuple(slice(start, None if rest else start + length) for start, length, rest in spans)]
    wholes = zip(starts, lengths, to_end, ops.shape(x), strict=True)
    return ops.slice(x, starts, [whole - start if rest else length for start, length, rest, whole in wholes])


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
            x = ops.take(x, start, axis)
        else:
            span = slice(None if begin_mask & bit else start, None if end_mask & bit else end, stride)
            if stride < 0 and not shrink_axis_mask & bit and isinstance(x.shape[axis], int):
                x, span = _forwards(x, axis, span)
            index.append(start if shrink_axis_mask & bit else span)
            axis += 1
    return x[(*index, ...)]


def _forwards(x: Any, axis: int, span: slice) -> tuple[Any, slice]:
    """The same elements by a positive stride, as torch has no other."""
    last = x.shape[axis] - 1
    start, end, stride = span.indices(last + 1)
    return library(x).flip(x, axis), slice(last - start, last - end, -stride)


@lowers("Gather", "GatherV2", host=Host.SIZES)
def gather(x: Tensor, indices: Tensor, axis: Static = 0, *, batch_dims: int = 0) -> Any:
    axis %= len(x.shape)
    if is_host(x) and not batch_dims and indices.dtype != object:
        return np.asarray(np.take(x, indices, axis), x.dtype)
    x, indices = values.as_tensor(x), values.as_tensor(indices)
    if not batch_dims:
        return ops.take(x, indices, axis)
    batch_dims += len(indices.shape) * (batch_dims < 0)
    sizes, picks = ops.shape(x), ops.shape(indices)[batch_dims:]
    spread = (*sizes[:batch_dims], *[1] * (axis - batch_dims), -1, *[1] * (len(sizes) - axis - 1))
    taken = ops.take_along_axis(x, ops.reshape(indices, spread), axis)
    return ops.reshape(taken, (*sizes[:axis], *picks, *sizes[axis + 1 :]))


@lowers("GatherNd")
def gather_nd(x: Tensor, indices: Tensor) -> Any:
    sizes, depth = ops.shape(x), indices.shape[-1]
    indices = ops.cast(indices, "int32")
    flat = indices[..., 0]
    for axis in range(1, depth):
        flat = flat * sizes[axis] + indices[..., axis]
    return ops.take(ops.reshape(x, (-1, *sizes[depth:])), flat, 0)


def _scatter(x: Any, indices: Any, updates: Any, reduction: str | None) -> Any:
    depth = indices.shape[-1]
    rows = ops.reshape(updates, (-1, *ops.shape(x)[depth:]))
    return ops.scatter_update(x, ops.reshape(indices, (-1, depth)), rows, reduction)


@lowers("ScatterNd")
def scatter_nd(indices: Tensor, updates: Tensor, sizes: Sizes) -> Any:
    return _scatter(ops.zeros(tuple(sizes), values.dtype_of(updates)), indices, updates, "add")


@lowers("TensorScatterUpdate")
def tensor_scatter_update(x: Tensor, indices: Tensor, updates: Tensor) -> Any:
    return _scatter(x, indices, updates, None)


@lowers("TensorScatterAdd")
def tensor_scatter_add(x: Tensor, indices: Tensor, updates: Tensor) -> Any:
    return _scatter(x, indices, updates, "add")


@lowers("TensorScatterSub")
def tensor_scatter_sub(x: Tensor, indices: Tensor, updates: Tensor) -> Any:
    return _scatter(x, indices, -updates, "add")


@lowers("SparseToDense")
def sparse_to_dense(indices: Tensor, sizes: Sizes, updates: Tensor, default: Tensor) -> Any:
    indices = ops.reshape(indices, (-1, len(sizes)))
    updates = ops.broadcast_to(updates, ops.shape(indices)[:1])
    return _scatter(ops.broadcast_to(default, tuple(sizes)), indices, updates, None)


@lowers("OneHot")
def one_hot(indices: Tensor, depth: Sizes, on: Tensor, off: Tensor, *, axis: int) -> Any:
    hot = ops.equal(ops.cast(indices, "int32")[..., None], ops.arange(depth, dtype="int32"))
    return ops.moveaxis(ops.where(hot, on, off), -1, axis)


@lowers("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Any:
    x = ops.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    lengths, steps = ops.cast(lengths, "int32")[:, None], ops.arange(ops.shape(x)[1], dtype="int32")
    order = ops.where(steps < lengths, lengths - 1 - steps, steps)
    return ops.moveaxis(gather(x, order, 1, batch_dims=1), (0, 1), (batch_dim, seq_dim))


# A TensorArray or a TensorList is a tensor, with its elements along axis 0. Until its first write it
# is a scalar: its length.


@lowers("ListLength", host=Host.ALWAYS)
def list_length(items: Raw) -> Any:
    return values.settle(sizes_of(items)[0, ...]) if len(items.shape) else items


@lowers("ListGather")
def list_gather(items: Raw, indices: Raw) -> Any:
    if _is_all(indices, items):
        return values.as_tensor(items)
    return ops.take(values.as_tensor(items), values.as_tensor(indices), 0)


@lowers("ListScatter")
def list_scatter(items: Raw, indices: Raw, updates: Tensor) -> Any:
    if _is_all(indices, items):
        return updates
    if not len(items.shape):
        sizes = (values.as_sizes(items), *ops.shape(updates)[len(indices.shape) :])
        items = ops.zeros(sizes, values.dtype_of(updates))
    return _scatter(values.as_tensor(items), values.as_tensor(indices)[..., None], updates, None)


def _is_all(indices: Any, items: Any) -> bool:
    length = list_length(items)
    known = all(is_host(value) and value.dtype != object for value in (indices, length))
    return known and np.array_equal(indices, np.arange(length))
