"""Reductions, running totals and ranks."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat._tensorflow import tf
from tf1_compat.convert.ops import bounds, values
from tf1_compat.convert.ops.division import truncate_div
from tf1_compat.convert.ops.elementwise import cast, without_nan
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
lowers("All", host=Host.ARRAYS)(_reduction("all"))
lowers("Any", host=Host.ARRAYS)(_reduction("any"))


def _extreme(name: str, start: float) -> Callable[..., Any]:
    """TF1 skips NaN, and gives `start`, or the nearest integer to it, for an empty axis."""
    reduce = _reduction(name)

    def apply(x: Tensor, axes: Static, *, keep_dims: bool) -> Any:
        if not (axes := _axes(x, axes)):
            return x
        x = without_nan(x, start)
        if keras.backend.backend() == "tensorflow" and not values.is_host(x):
            return getattr(tf, f"reduce_{name}")(x, axes, keep_dims)  # Keras refuses an empty tensor.
        if math.prod(x.shape):
            return reduce(x, axes, keep_dims=keep_dims)
        limits = None if values.is_float(x) else np.iinfo(dtype_of(x))
        nearest = start if limits is None else max(limits.min, min(start, limits.max))
        return total(x, axes, keep_dims=keep_dims) + nearest

    return apply


lowers("Max", host=Host.ARRAYS)(_extreme("max", -math.inf))
lowers("Min", host=Host.ARRAYS)(_extreme("min", math.inf))


@lowers("Mean", host=Host.ARRAYS)
def mean(x: Tensor, axes: Static, *, keep_dims: bool) -> Any:
    if values.is_float(x):
        return _average(x, axes, keep_dims=keep_dims)
    count = total(library(x).ones_like(x), axes, keep_dims=keep_dims)
    return truncate_div(total(x, axes, keep_dims=keep_dims), count)


@lowers("EuclideanNorm")
def euclidean_norm(x: Tensor, axes: Static, *, keep_dims: bool) -> Any:
    if not _axes(x, axes):
        return x  # TF1 passes it on, sign and all.
    return ops.cast(ops.sqrt(total(x * x, axes, keep_dims=keep_dims)), dtype_of(x))


@lowers("L2Loss")
def l2_loss(x: Tensor) -> Any:
    return ops.sum(ops.square(x)) / 2


def _with_one_zero(x: Any) -> Any:
    """-0.0, which masking leaves of a negative number, ties with 0.0 in TF1. Keras and XLA rank it lower."""
    return ops.where(ops.equal(x, 0), 0, x) if values.is_float(x) else x


def _position(name: str, worst: float) -> Callable[..., Any]:
    def apply(x: Tensor, axis: Static, *, output_type: str) -> Any:
        x = _with_one_zero(without_nan(x, worst))
        if keras.backend.backend() == "jax" and dtype_of(x).endswith("64"):  # JAX can't always lower those.
            x, length = ops.moveaxis(x, axis, -1), x.shape[axis]
            is_best = ops.equal(x, getattr(ops, name)(x, -1, keepdims=True))
            first = ops.min(ops.where(is_best, ops.arange(length, dtype="int32"), length), -1)
            return cast(first, DstT=output_type)
        return cast(getattr(ops, f"arg{name}")(x, axis), DstT=output_type)

    return apply


lowers("ArgMax")(_position("max", -math.inf))
lowers("ArgMin")(_position("min", math.inf))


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
def top_k(x: Tensor, k: Sizes, *, sorted: bool = True) -> Any:
    """It sorts in any case. passes/unsorted.py refuses a model to which that makes a difference."""
    if keras.backend.backend() == "jax":
        indices = ops.top_k(_with_one_zero(x), k)[1]
        return [ops.take_along_axis(x, indices, -1), indices]
    largest, indices = ops.top_k(x, k)
    return [largest, ops.cast(indices, "int32")]


@lowers("InTopKV2")
def in_top_k(predictions: Tensor, targets: Tensor, k: Static) -> Any:
    """It is false for a target out of range, and for a row with NaN or an infinity."""
    classes = ops.cast(ops.arange(ops.shape(predictions)[1]), dtype_of(targets))
    is_target = ops.equal(targets[:, None], classes)
    score = ops.sum(ops.where(is_target, predictions, 0), 1, keepdims=True)
    better = ops.sum(ops.cast(predictions > score, "int32"), 1)
    return (better < k) & ops.any(is_target, 1) & ops.all(ops.isfinite(predictions), 1)


@lowers("UnsortedSegmentSum")
def unsorted_segment_sum(x: Tensor, ids: Tensor, count: Sizes) -> Any:
    """Rows with a negative id are left out."""
    item = ops.shape(x)[len(ids.shape) :]
    rows = bounds.masked(x, ids >= 0, len(item))
    return bounds.scatter(ops.zeros((count, *item), dtype_of(x)), ops.maximum(ids, 0)[..., None], rows, "add")
