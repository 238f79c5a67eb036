"""Reductions, running totals and ranks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.elementwise import cast, truncate_div
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Sizes, Static, Tensor, dtype_of, library


def _axes(x: Any, axes: Any) -> tuple[int, ...]:
    return tuple(sorted({int(axis) % len(x.shape) for axis in np.ravel(axes)}))


def _reduction(name: str) -> Callable[..., Any]:
    def apply(x: Tensor, axes: Static, *, keep_dims: bool) -> Any:
        if not (axes := _axes(x, axes)):
            return x
        result = getattr(library(x), name)(x, axis=axes, keepdims=keep_dims)
        if values.is_host(x):
            return np.asarray(result, x.dtype)
        return result if result.dtype == x.dtype else ops.cast(result, dtype_of(x))

    return apply


total = lowers("Sum", host=Host.SIZES)(_reduction("sum"))
_average = _reduction("mean")
lowers("Prod", host=Host.SIZES)(_reduction("prod"))
lowers("Variance")(_reduction("var"))
for op_type in ("All", "Any", "Max", "Min"):
    lowers(op_type, host=Host.ARRAYS)(_reduction(op_type.lower()))


@lowers("Mean", host=Host.ARRAYS)
def mean(x: Tensor, axes: Static, *, keep_dims: bool) -> Any:
    if values.is_float(x):
        return _average(x, axes, keep_dims=keep_dims)
    count = total(library(x).ones_like(x), axes, keep_dims=keep_dims)
    return truncate_div(total(x, axes, keep_dims=keep_dims), count)


@lowers("EuclideanNorm")
def euclidean_norm(x: Tensor, axes: Static, *, keep_dims: bool) -> Any:
    return ops.sqrt(total(ops.square(x), axes, keep_dims=keep_dims))


@lowers("L2Loss")
def l2_loss(x: Tensor) -> Any:
    return ops.sum(ops.square(x)) / 2


@lowers("ArgMax")
def arg_max(x: Tensor, axis: Static, *, output_type: str) -> Any:
    return cast(ops.argmax(x, axis), DstT=output_type)


@lowers("ArgMin")
def arg_min(x: Tensor, axis: Static, *, output_type: str) -> Any:
    return cast(ops.argmin(x, axis), DstT=output_type)


def _running(name: str, start: str) -> Callable[..., Any]:
    def apply(x: Tensor, axis: Static, *, exclusive: bool, reverse: bool) -> Any:
        xp, dtype = library(x), dtype_of(x)
        x = xp.moveaxis(x, axis, 0)
        x = xp.flip(x, 0) if reverse else x
        x = xp.concatenate([getattr(xp, start)(x[:1]), x[:-1]]) if exclusive else x
        x = getattr(xp, name)(x, axis=0, dtype=dtype)
        return xp.moveaxis(xp.flip(x, 0) if reverse else x, 0, axis)

    return apply


lowers("Cumsum", host=Host.ARRAYS)(_running("cumsum", "zeros_like"))
lowers("Cumprod", host=Host.ARRAYS)(_running("cumprod", "ones_like"))


@lowers("TopKV2")
def top_k(x: Tensor, k: Sizes) -> Any:
    largest, indices = ops.top_k(x, k)
    return [largest, ops.cast(indices, "int32")]


@lowers("InTopKV2")
def in_top_k(predictions: Tensor, targets: Tensor, k: Static) -> Any:
    return ops.in_top_k(targets, predictions, k)


@lowers("UnsortedSegmentSum")
def unsorted_segment_sum(x: Tensor, ids: Tensor, count: Sizes) -> Any:
    rows = ops.reshape(x, (-1, *ops.shape(x)[len(ids.shape) :]))
    return ops.segment_sum(rows, ops.reshape(ids, (-1,)), count)
