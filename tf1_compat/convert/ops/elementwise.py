"""Arithmetic, comparisons and logic. division.py has quotients and remainders."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.gradients import stop_gradient
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Operand, Tensor, library

_UNARY = {
    "Acos": "arccos", "Acosh": "arccosh", "Asin": "arcsin", "Asinh": "arcsinh", "Atan": "arctan",
    "Atanh": "arctanh", "Cos": "cos", "Cosh": "cosh", "Exp": "exp", "Expm1": "expm1", "Inv": "reciprocal",
    "IsFinite": "isfinite", "IsInf": "isinf", "IsNan": "isnan", "Log": "log", "Log1p": "log1p",
    "LogicalNot": "logical_not", "Neg": "negative", "Reciprocal": "reciprocal", "Sin": "sin", "Sinh": "sinh",
    "Sqrt": "sqrt", "Square": "square", "Tan": "tan",
}  # fmt: skip
_ROUNDINGS = {"Ceil": "ceil", "Floor": "floor", "Rint": "round", "Round": "round"}
_BINARY = {
    "Atan2": "arctan2", "BitwiseAnd": "bitwise_and", "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor",
    "Equal": "equal", "Greater": "greater", "GreaterEqual": "greater_equal", "Less": "less",
    "LessEqual": "less_equal", "LogicalAnd": "logical_and", "LogicalOr": "logical_or",
    "NotEqual": "not_equal",
}  # fmt: skip
# Both sides have one dtype, so the operators can skip the search for a common one, which is slow on torch.
_OPERATORS = {"Add": operator.add, "AddV2": operator.add, "Mul": operator.mul, "Sub": operator.sub}


def _unary(name: str) -> Callable[..., Any]:
    def apply(x: Tensor) -> Any:
        return getattr(library(x), name)(x)

    return apply


def _rounding(name: str) -> Callable[..., Any]:
    """TF1 passes no gradient back. A gradient of zero could still turn into NaN on its way."""

    def apply(x: Tensor) -> Any:
        return getattr(library(x), name)(stop_gradient(x)) if values.is_float(x) else x

    return apply


def _binary(name: str) -> Callable[..., Any]:
    def apply(x: Tensor, y: Tensor) -> Any:
        return getattr(library(x), name)(x, y)

    return apply


def _operator(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def apply(x: Operand, y: Operand) -> Any:
        return function(x, y)

    return apply


for op_type, name in _UNARY.items():
    lowers(op_type, host=Host.ARRAYS)(_unary(name))
for op_type, name in _ROUNDINGS.items():
    lowers(op_type, host=Host.ARRAYS)(_rounding(name))
for op_type, name in _BINARY.items():
    lowers(op_type, host=Host.ARRAYS)(_binary(name))
for op_type, function in _OPERATORS.items():
    lowers(op_type, host=Host.SIZES)(_operator(function))


@lowers("Pow", host=Host.ARRAYS)
def power(x: Operand, y: Operand) -> Any:
    """The slope in `y` has a factor `log(x)`, which TF1 takes for 0 unless `x` is positive."""
    if values.is_host(y) or not ops.is_tensor(y) or not values.is_float(y):
        return x**y
    x = ops.convert_to_tensor(x, values.dtype_of(y))
    return x ** ops.where(x > 0, y, ops.stop_gradient(y))


def _extreme(beats: Callable[[Any, Any], Any], of_sizes: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """A tie goes to `x`, gradient and all. JAX's and torch's own maximum would split it."""
    on_objects = np.frompyfunc(lambda a, b: values.wrap(of_sizes(values.unwrap(a), values.unwrap(b))), 2, 1)

    def apply(x: Tensor, y: Tensor) -> Any:
        if values.is_host(x) and object in (x.dtype, y.dtype):
            return np.asarray(on_objects(x, y), object)
        return library(x).where(beats(y, x), y, x)

    return apply


maximum = lowers("Maximum", host=Host.SIZES)(_extreme(operator.gt, values.larger))
minimum = lowers("Minimum", host=Host.SIZES)(_extreme(operator.lt, values.smaller))


def without_nan(x: Any, value: float) -> Any:
    xp = library(x)
    return xp.where(xp.isnan(x), value, x) if values.is_float(x) else x


@lowers("Sign", host=Host.ARRAYS)
def sign(x: Tensor) -> Any:
    return library(x).sign(without_nan(x, 0))


@lowers("Abs", host=Host.ARRAYS)
def absolute(x: Tensor) -> Any:
    # JAX's abs has a slope of 1 at 0, so an L1 penalty would move a zero.
    return x * library(x).sign(stop_gradient(x))


@lowers("Rsqrt", host=Host.ARRAYS)
def rsqrt(x: Tensor) -> Any:
    return np.reciprocal(np.sqrt(x)) if values.is_host(x) else ops.rsqrt(x)


@lowers("Erf")
def erf(x: Tensor) -> Any:
    return ops.erf(x)


@lowers("Erfc")
def erfc(x: Tensor) -> Any:
    return ops.erfc(x)


@lowers("Lgamma")
def lgamma(x: Tensor) -> Any:
    return ops.lgamma(x)


@lowers("MulNoNan")
def mul_no_nan(x: Tensor, y: Tensor) -> Any:
    return ops.where(ops.equal(y, 0) & ~ops.isfinite(x), ops.zeros_like(x), x) * y


@lowers("Xlogy")
def xlogy(x: Tensor, y: Tensor) -> Any:
    return x * ops.log(ops.where(ops.equal(x, 0), ops.ones_like(y), y))


@lowers("SquaredDifference", host=Host.ARRAYS)
def squared_difference(x: Tensor, y: Tensor) -> Any:
    return library(x).square(x - y)


@lowers("ApproximateEqual")
def approximate_equal(x: Tensor, y: Tensor, *, tolerance: float) -> Any:
    return abs(x - y) < tolerance


@lowers("Bucketize")
def bucketize(x: Tensor, *, boundaries: list[float]) -> Any:
    ahead = ops.less(ops.cast(x, "float32")[..., None], np.array(boundaries, "float32"))
    return len(boundaries) - ops.sum(ops.cast(ahead, "int32"), -1)


@lowers("AddN", "AccumulateNV2", host=Host.ARRAYS)
def add_n(*terms: Tensor) -> Any:
    return functools.reduce(operator.add, terms)


@lowers("ClipByValue", host=Host.ARRAYS)
def clip_by_value(x: Tensor, low: Tensor, high: Tensor) -> Any:
    return maximum(minimum(x, high), low)


@lowers("Select", host=Host.ARRAYS)
def select(condition: Tensor, x: Tensor, y: Tensor) -> Any:
    """A vector of conditions picks whole rows."""
    if len(condition.shape) == 1:
        condition = condition[(slice(None), *[None] * (len(x.shape) - 1))]
    return select_v2(condition, x, y)


@lowers("SelectV2", host=Host.ARRAYS)
def select_v2(condition: Tensor, x: Tensor, y: Tensor) -> Any:
    return library(x).where(condition, x, y)


@lowers("Cast", host=Host.ARRAYS)
def cast(x: Tensor, *, DstT: str) -> Any:
    return x.astype(DstT) if values.is_host(x) else ops.cast(x, values.native(DstT))
