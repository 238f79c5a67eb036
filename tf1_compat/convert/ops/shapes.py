"""Ops that read shapes, make tensors of a shape, or rearrange them."""

import itertools
import math
from typing import Any

import numpy as np
from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Raw, Sizes, Static, Tensor, is_host, library

HOST_LIMIT = 256  # A larger fill is no shape, and a compiler would embed it as a constant.


def _typed(sizes: Any, dtype: str) -> Any:
    if sizes.dtype != object:
        return sizes.astype(dtype)
    return sizes if values.native(dtype) == "int32" else ops.cast(values.as_tensor(sizes), dtype)


def sizes_of(x: Any) -> Any:
    return values.sizes_array(x.shape if is_host(x) else ops.shape(x))


def along(axis: int, index: Any, x: Any) -> Any:
    return x[(*[slice(None)] * (axis % len(x.shape)), index)]


@lowers("Shape", host=Host.ALWAYS)
def shape(x: Raw, *, out_type: str) -> Any:
    return _typed(sizes_of(x), out_type)


@lowers("ShapeN", host=Host.ALWAYS)
def shape_n(*tensors: Raw, out_type: str) -> Any:
    return [shape(x, out_type=out_type) for x in tensors]


@lowers("Size", host=Host.ALWAYS)
def size(x: Raw, *, out_type: str) -> Any:
    return _typed(np.asarray(math.prod(sizes_of(x).tolist())), out_type)


@lowers("Rank", host=Host.ALWAYS)
def rank(x: Raw) -> Any:
    return np.array(len(x.shape), "int32")


@lowers("Fill", host=Host.ARRAYS)
def fill(sizes: Sizes, value: Tensor) -> Any:
    return broadcast_to(value, sizes)


@lowers("BroadcastTo", host=Host.ARRAYS)
def broadcast_to(x: Tensor, sizes: Sizes) -> Any:
    if is_host(x) and math.prod(sizes) <= HOST_LIMIT:
        return np.broadcast_to(x, sizes).copy()
    return ops.broadcast_to(values.as_tensor(x), tuple(sizes))


@lowers("BroadcastArgs", host=Host.ARRAYS)
def broadcast_args(a: Static, b: Static) -> Any:
    return np.array(np.broadcast_shapes(a, b), "int32")


@lowers("ZerosLike", host=Host.ARRAYS)
def zeros_like(x: Tensor) -> Any:
    return library(x).zeros_like(x)


@lowers("OnesLike", host=Host.ARRAYS)
def ones_like(x: Tensor) -> Any:
    return library(x).ones_like(x)


@lowers("Range", host=Host.ARRAYS)
def arange(start: Sizes, limit: Sizes, delta: Static, *, Tidx: str) -> Any:
    if isinstance(start, int | float) and isinstance(limit, int | float):
        # TensorFlow counts the steps in the op's own type, in which 0.3 / 0.1 is not over 3.
        first, last, step = np.array([start, limit, delta], Tidx)
        return first + np.arange(math.ceil((last - first) / step), dtype=Tidx) * step
    return ops.arange(start, limit, delta, values.native(Tidx))


@lowers("LinSpace")
def linspace(start: Tensor, stop: Tensor, count: Sizes) -> Any:
    """It has no gradient in TF1."""
    steps = ops.cast(ops.arange(count), start.dtype)
    return ops.stop_gradient(start + (stop - start) * steps / ops.maximum(steps[-1], 1))


@lowers("Reshape", host=Host.SIZES)
def reshape(x: Tensor, sizes: Sizes, *, known: list[int | None] | None = None) -> Any:
    """`known` has the sizes that TF1 knew, which a trace with an unknown batch size would lose."""
    sizes = sizes if isinstance(sizes, list) else [sizes]
    if known:
        sizes = [given if fixed is None else fixed for given, fixed in zip(sizes, known, strict=True)]
    return library(x).reshape(x, tuple(sizes))


@lowers("ExpandDims", host=Host.SIZES)
def expand_dims(x: Tensor, axis: Static) -> Any:
    return library(x).expand_dims(x, np.ravel(axis).item())


@lowers("Squeeze", host=Host.SIZES)
def squeeze(x: Tensor, *, squeeze_dims: list[int]) -> Any:
    return library(x).squeeze(x, tuple(squeeze_dims) or None)


@lowers("Transpose", "ConjugateTranspose", host=Host.SIZES)
def transpose(x: Tensor, order: Static) -> Any:
    return x if order == list(range(len(order))) else library(x).transpose(x, order)


@lowers("InvertPermutation", host=Host.ARRAYS)
def invert_permutation(order: Tensor) -> Any:
    return np.argsort(order).astype(order.dtype) if is_host(order) else ops.argsort(order)


@lowers("ListDiff", host=Host.ARRAYS)
def list_diff(x: Static, y: Static, *, T: str, out_idx: str) -> Any:
    kept = np.flatnonzero(~np.isin(x, y))
    return [np.array(x, T)[kept], kept.astype(out_idx)]


@lowers("Concat", host=Host.SIZES)
def concat(axis: Static, *parts: Tensor) -> Any:
    return library(parts[0]).concatenate(list(parts), axis)


@lowers("Pack", host=Host.SIZES)
def pack(*parts: Raw, axis: int) -> Any:
    known = [part for part in parts if is_host(part)]
    if len(known) == len(parts):
        return np.stack(parts, axis)
    if known and not known[0].ndim and known[0].dtype in ("int32", object):
        # An index such as [0, step]. Its constants must stay constants.
        return np.array([part.item() if is_host(part) else values.Size(part) for part in parts], object)
    return ops.stack([values.as_tensor(part) for part in parts], axis)


@lowers("Unpack", host=Host.SIZES)
def unpack(x: Tensor, *, num: int, axis: int) -> Any:
    if is_host(x):
        return [np.asarray(part, x.dtype) for part in np.moveaxis(x, axis, 0)]
    return list(ops.unstack(x, num, axis % len(x.shape)))


@lowers("Split", host=Host.SIZES)
def split(axis: Static, x: Tensor, *, num_split: int) -> Any:
    if hasattr(x, "chunk") and x.shape[axis] >= num_split and not x.shape[axis] % num_split:
        return list(x.chunk(num_split, axis))  # torch's own, as a cell splits its gates at every step
    return list(library(x).split(x, num_split, axis))


@lowers("SplitV", host=Host.SIZES)
def split_v(x: Tensor, lengths: Sizes, axis: Static) -> Any:
    whole = values.unwrap(sizes_of(x).tolist()[axis])
    lengths = [whole - sum(lengths) - 1 if isinstance(n, int) and n == -1 else n for n in lengths]
    ends = list(itertools.accumulate(lengths))
    if len(ends) > 1 and all(isinstance(end, int) for end in ends):
        return list(library(x).split(x, ends[:-1], axis))
    return [along(axis, slice(start, end), x) for start, end in itertools.pairwise([0, *ends])]


@lowers("Tile")
def tile(x: Tensor, repeats: Sizes) -> Any:
    return ops.tile(x, repeats)


@lowers("ReverseV2", host=Host.SIZES)
def reverse(x: Tensor, axes: Static) -> Any:
    for axis in axes:
        x = library(x).flip(x, axis)
    return x


@lowers("Roll")
def roll(x: Tensor, shifts: Static, axes: Static) -> Any:
    return ops.roll(x, shifts, axes)


@lowers("Pad", "PadV2", host=Host.ARRAYS)
def pad(x: Tensor, widths: Sizes, value: Static = 0) -> Any:
    return library(x).pad(x, widths, constant_values=value)


@lowers("MirrorPad")
def mirror_pad(x: Tensor, widths: Static, *, mode: str) -> Any:
    edge = int(mode == "REFLECT")
    for axis, (before, after) in enumerate(widths):
        if before or after:
            head = along(axis, slice(edge, edge + before), x)
            tail = along(axis, slice(-edge - after, -edge or None) if after else slice(0), x)
            x = ops.concatenate([ops.flip(head, axis), x, ops.flip(tail, axis)], axis)
    return x
