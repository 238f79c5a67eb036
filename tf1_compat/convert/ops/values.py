"""What flows between ops: a backend tensor, or a NumPy array if it is known without the data.

Shape arithmetic stays in NumPy, so that JAX can compile it. A size that a trace doesn't know yet,
such as TensorFlow's batch size, rides along in an array of objects as a `Size`.

A lowering's annotations say in which form it takes each input.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import keras
import numpy as np
from keras import ops

INT32_MAX = 2**31 - 1
FLOAT32_WHOLE = 2**24  # From here on, float32 skips whole numbers.
USE_64_BITS = (
    'Call keras.config.set_x64_mode("explicit_x64"), or set KERAS_X64_MODE=explicit_x64, before you convert '
    "or load the model."
)
_NARROW = {"int64": "int32", "uint64": "uint32", "float64": "float32"}


def _on_sizes(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return (
        lambda self, other: Size(function(self.value, unwrap(other))),
        lambda self, other: Size(function(unwrap(other), self.value)),
    )


class Size:
    """An int32 scalar that only the backend knows."""

    def __init__(self, value: Any) -> None:
        self.value = value

    __add__, __radd__ = _on_sizes(operator.add)
    __sub__, __rsub__ = _on_sizes(operator.sub)
    __mul__, __rmul__ = _on_sizes(operator.mul)
    __mod__, __rmod__ = _on_sizes(operator.mod)
    __floordiv__, __rfloordiv__ = _on_sizes(operator.floordiv)


def unwrap(size: Any) -> Any:
    return size.value if isinstance(size, Size) else size


def wrap(size: Any) -> Any:
    return size if isinstance(size, int) else Size(size)


def sizes_array(sizes: Sequence[Any]) -> Any:
    return settle(np.array([wrap(size) for size in sizes], object))


def settle(value: Any) -> Any:
    """`value` as an array, of integers if no `Size` is left in it."""
    array = np.asarray(value)
    if array.dtype == object and not any(isinstance(item, Size) for item in array.flat):
        return array.astype("int32")
    return array


def is_host(value: Any) -> bool:
    return isinstance(value, np.ndarray)


def is_concrete(tensor: Any) -> bool:
    """Whether `tensor` has its values now, and is no stand-in of a trace."""
    backend = keras.backend.backend()
    if backend == "jax":
        import jax

        return not isinstance(tensor, jax.core.Tracer)
    if backend == "torch":
        import torch

        return not tensor.is_meta and not torch.compiler.is_compiling()
    return hasattr(tensor, "numpy")


def library(value: Any) -> Any:
    """NumPy or `keras.ops`, which share most names, to suit `value`."""
    return np if is_host(value) else ops


def larger(a: Any, b: Any) -> Any:
    return ops.maximum(a, b) if ops.is_tensor(a) or ops.is_tensor(b) else max(a, b)


def smaller(a: Any, b: Any) -> Any:
    return ops.minimum(a, b) if ops.is_tensor(a) or ops.is_tensor(b) else min(a, b)


def native(dtype: str) -> str:
    """The dtype that stands for `dtype` on this backend."""
    return _NARROW.get(dtype, dtype) if keras.config.x64_mode() == "off" else dtype


def fits(array: Any, dtype: str) -> bool:
    """Whether `array`, taken as int64 or float64, keeps its whole numbers in the type of half the width."""
    if not array.size or array.dtype.kind not in "iuf":
        return True
    if dtype == "int64":
        return array.min().item() >= -INT32_MAX - 1 and array.max().item() <= INT32_MAX
    large = array[np.abs(array) >= FLOAT32_WHOLE]
    with np.errstate(over="ignore"):
        return np.array_equal(large, large.astype("float32"))


def require_fit(array: Any, dtype: str, subject: str) -> None:
    """Refuses an array that the backend's stand-in for `dtype` would change."""
    if native(dtype) != dtype and not fits(array, dtype):
        raise ValueError(f"{subject} needs 64 bits, and Keras would narrow it to 32. {USE_64_BITS}")


def dtype_of(value: Any) -> str:
    return keras.backend.standardize_dtype(value.dtype)


def is_float(value: Any) -> bool:
    return "float" in dtype_of(value)


def shapes_agree(a: Sequence[Any], b: Sequence[Any]) -> bool:
    """A size that isn't known agrees with any."""
    pairs = zip(a, b, strict=True)
    return len(a) == len(b) and all(x == y for x, y in pairs if isinstance(x, int) and isinstance(y, int))


def as_tensor(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype != object:
        if value.dtype == "int64":
            require_fit(value, "int64", "a constant")
        return ops.convert_to_tensor(value, native(value.dtype.name))
    items = [ops.convert_to_tensor(unwrap(item), "int32") for item in value.flat]
    return ops.reshape(ops.stack(items), value.shape)


def as_operand(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not value.ndim and value.dtype != object:
        # Where 64 bits are on, JAX still takes a Python number for a 32-bit one.
        is_wide = value.dtype.name in _NARROW and native(value.dtype.name) == value.dtype.name
        if not is_wide and (value.dtype != "int64" or fits(value, "int64")):
            return value.item()
    return as_tensor(value)


def as_static(value: Any) -> Any:
    if not is_host(value) or value.dtype == object:
        raise ValueError("an argument that must be constant depends on a size that is not known yet")
    return value.tolist()


def _as_int32(size: Any) -> Any:
    """An offset that is far out of range must stay so."""
    if dtype_of(size) == "int64":
        size = ops.clip(size, -INT32_MAX, INT32_MAX)
    return ops.cast(size, "int32")


def as_sizes(value: Any) -> Any:
    if not is_host(value):
        return [as_sizes(row) for row in ops.unstack(value)] if len(value.shape) else _as_int32(value)
    if value.dtype != object:
        return value.tolist()
    return [as_sizes(np.asarray(row, object)) for row in value] if value.ndim else unwrap(value.item())


def as_is(value: Any) -> Any:
    return value


KNOWN = "must not depend on the data"

Tensor = Annotated[Any, as_tensor]  # or an array, if the lowering runs on the host
Operand = Annotated[Any, as_operand]  # a Tensor, but a constant scalar is a Python number
Static = Annotated[Any, as_static, KNOWN]  # Python numbers, in nested lists
Sizes = Annotated[Any, as_sizes, KNOWN]  # the same, with a scalar tensor for each Size
Offsets = Annotated[Any, as_sizes]  # Sizes that may depend on the data
Raw = Annotated[Any, as_is]
