"""Brings a call's inputs to the graph's types and shapes, and refuses those that can't be brought there."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat._tensorflow import tf, traces_for_xla
from tf1_compat.convert.ops import values
from tf1_compat.convert.program import Spec

_HALVES = 2  # the int32 words of a 64-bit number


def is_wide(spec: Spec) -> bool:
    return spec.dtype in ("int64", "float64")


def screened(x: Any, spec: Spec) -> Any:
    """`x`, after a look at whether it fits the backend's integers. Keras would wrap it round unseen."""
    if spec.dtype == "int64" and values.native(spec.dtype) != spec.dtype:
        if not ops.is_tensor(x):
            values.require_fit(np.asarray(x), spec.dtype, f"The input {spec.name!r}")
        elif values.dtype_of(x) in ("int64", "float64") and values.is_concrete(x):
            values.require_fit(ops.convert_to_numpy(x), spec.dtype, f"The input {spec.name!r}")
    return x


def packed(x: Any, spec: Spec) -> Any:
    """An array for `fit` or its kin. Keras rounds float64 to `floatx`, but lets pairs of int32 through."""
    if not is_wide(spec) or values.native(spec.dtype) != spec.dtype:
        return screened(x, spec)
    if getattr(x, "ndim", 0) == 0 or (ops.is_tensor(x) and values.dtype_of(x) != "float64"):
        return x
    array = ops.convert_to_numpy(x) if ops.is_tensor(x) else np.asarray(x)
    if spec.shape is not None and array.ndim != len(spec.shape):
        return x
    if array.dtype.itemsize < 8 or (array.dtype.kind != "f" and keras.backend.backend() != "jax"):
        return x
    if array.dtype.kind != "f" and values.fits(array, "int64"):
        return x
    return np.ascontiguousarray(array, spec.dtype)[..., None].view("int32")


def _is_packed(x: Any, spec: Spec) -> bool:
    if not is_wide(spec) or values.native(spec.dtype) != spec.dtype or values.dtype_of(x) != "int32":
        return False
    has_halves = _has_rank(x) and tuple(x.shape[-1:]) == (_HALVES,)
    if spec.shape is None:
        return has_halves and spec.dtype == "float64"
    return has_halves and len(x.shape) == len(spec.shape) + 1


def _unpacked(x: Any, dtype: str) -> Any:
    backend = keras.backend.backend()
    if backend == "tensorflow":
        return tf.bitcast(x, dtype)
    if backend == "jax":
        import jax

        return jax.lax.bitcast_convert_type(x, np.dtype(dtype))
    return ops.view(x.contiguous(), dtype)[..., 0]


def as_symbol(x: Any, spec: Spec) -> Any:
    """The symbolic tensor that `conform` would make of `x`, with the sizes that the graph fixes."""
    shape = x.shape[:-1] if _is_packed(x, spec) else x.shape
    if spec.shape is not None and len(shape) == len(spec.shape):
        shape = [fixed if size is None else size for size, fixed in zip(shape, spec.shape, strict=True)]
    return keras.KerasTensor(shape, values.native(spec.dtype))


def as_tensor(x: Any, spec: Spec) -> Any:
    """`x` as a tensor of the graph's type."""
    if hasattr(x, "dtype") and _is_packed(x, spec):
        return _unpacked(ops.convert_to_tensor(x), spec.dtype)
    x, dtype = screened(x, spec), values.native(spec.dtype)
    if is_wide(spec) and not ops.is_tensor(x) and not isinstance(x, keras.Variable):
        x = np.asarray(x, dtype)
    return ops.convert_to_tensor(x, dtype)


def _has_rank(x: Any) -> bool:
    return getattr(x.shape, "rank", 0) is not None


def conform(x: Any, spec: Spec) -> Any:
    """`x` as a tensor of the graph's type, which has been checked for the graph's shape."""
    x = as_tensor(x, spec)
    if spec.shape is None:
        return x
    demand, remedy = f"The input {spec.name!r} must have the shape {tuple(spec.shape)}, but has", ""
    if spec.shape and (batch := spec.shape[0]):
        remedy = (
            f" The graph fixes its batch size. Use batch_size={batch}, and drop or pad the examples that "
            "don't fill a batch."
        )
    if _has_rank(x):
        if not values.shapes_agree(x.shape, spec.shape):
            raise ValueError(f"{demand} {tuple(x.shape)}.{remedy}")
        if all(size is not None for size, fixed in zip(x.shape, spec.shape, strict=True) if fixed):
            return x
    return _checked_as_it_runs(x, spec.shape, demand, remedy)


def _checked_as_it_runs(x: Any, sizes: list[int | None], demand: str, remedy: str) -> Any:
    """For the sizes that a trace on TensorFlow leaves open."""
    if traces_for_xla():
        # XLA checks the shape as it compiles. It ignores the assertion, which only keeps the check alive.
        x = tf.ensure_shape(x, sizes, name="the_graph_fixes_this_shape")
        tf.debugging.Assert(True, [x])
        return x
    # With `ensure_shape`, the optimizer would take the sizes for granted, and another op could fail first.
    shape, fixed = tf.shape(x), tf.constant([size or 0 for size in sizes], "int32")
    fits = tf.reduce_all((shape == fixed) | (fixed == 0))
    with tf.control_dependencies([tf.debugging.Assert(fits, [demand, shape, remedy], len(sizes))]):
        return tf.identity(x) if _has_rank(x) else tf.ensure_shape(x, [None] * len(sizes))
