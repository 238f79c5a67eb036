"""Arithmetic, comparisons and logic."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Operand, Raw, Tensor, library

_UNARY = {
    "Acos": "arccos", "Acosh": "arccosh", "Asin": "arcsin", "Asinh": "arcsinh", "Atan": "arctan",
    "Atanh": "arctanh", "Ceil": "ceil", "Cos": "cos", "Cosh": "cosh", "Exp": "exp", "Expm1": "expm1",
    "Floor": "floor", "Inv": "reciprocal", "IsFinite": "isfinite", "IsInf": "isinf", "IsNan": "isnan",
    "Log": "log", "Log1p": "log1p", "LogicalNot": "logical_not", "Neg": "negative",
    "Reciprocal": "reciprocal", "Rint": "round", "Round": "round", "Sign": "sign", "Sin": "sin",
    "Sinh": "sinh", "Sqrt": "sqrt", "Square": "square", "Tan": "tan",
}  # fmt: skip
_BINARY = {
    "Atan2": "arctan2", "BitwiseAnd": "bitwise_and", "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor",
    "Equal": "equal", "Greater": "greater", "GreaterEqual": "greater_equal", "Less": "less",
    "LessEqual": "less_equal", "LogicalAnd": "logical_and", "LogicalOr": "logical_or",
    "NotEqual": "not_equal",
}  # fmt: skip
# Both sides have one dtype, so the operators can skip the search for a common one, which is slow on torch.
_OPERATORS = {
    "Add": operator.add, "AddV2": operator.add, "FloorDiv": operator.floordiv, "FloorMod": operator.mod,
    "Mul": operator.mul, "Sub": operator.sub,
}  # fmt: skip


def _unary(name: str) -> Callable[..., Any]:
    def apply(x: Tensor) -> Any:
        return getattr(library(x), name)(x)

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
for op_type, name in _BINARY.items():
    lowers(op_type, host=Host.ARRAYS)(_binary(name))
for op_type, function in _OPERATORS.items():
    lowers(op_type, host=Host.SIZES)(_operator(function))
lowers("RealDiv", host=Host.ARRAYS)(_operator(operator.truediv))
lowers("Pow", host=Host.ARRAYS)(_operator(operator.pow))


def _extreme(name: str, of_sizes: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    on_objects = np.frompyfunc(lambda a, b: values.wrap(of_sizes(values.unwrap(a), values.unwrap(b))), 2, 1)

    def apply(x: Tensor, y: Tensor) -> Any:
        if values.is_host(x) and object in (x.dtype, y.dtype):
            return np.asarray(on_objects(x, y), object)
        return getattr(library(x), name)(x, y)

    return apply


lowers("Maximum", host=Host.SIZES)(_extreme("maximum", values.larger))
lowers("Minimum", host=Host.SIZES)(_extreme("minimum", values.smaller))


@lowers("Abs", host=Host.ARRAYS)
def absolute(x: Tensor) -> Any:
    # JAX's abs has a slope of 1 at 0, so an L1 penalty would move a zero.
    return x * library(x).sign(x)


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


@lowers("Div", host=Host.ARRAYS)
def div(x: Tensor, y: Tensor) -> Any:
    return x / y if values.is_float(x) else truncate_div(x, y)


@lowers("TruncateDiv", host=Host.ARRAYS)
def truncate_div(x: Tensor, y: Tensor) -> Any:
    return abs(x) // abs(y) * library(x).sign(x) * library(x).sign(y)


@lowers("Mod", "TruncateMod", host=Host.ARRAYS)
def truncate_mod(x: Tensor, y: Tensor) -> Any:
    return x - y * truncate_div(x, y)


@lowers("DivNoNan")
def div_no_nan(x: Tensor, y: Tensor) -> Any:
    zero = ops.equal(y, 0)
    return ops.where(zero, ops.zeros_like(x), x) / ops.where(zero, ops.ones_like(y), y)


@lowers("MulNoNan")
def mul_no_nan(x: Tensor, y: Tensor) -> Any:
    return ops.where(ops.equal(y, 0), ops.zeros_like(x), x) * y


@lowers("Xdivy")
def xdivy(x: Tensor, y: Tensor) -> Any:
    return x / ops.where(ops.equal(x, 0), ops.ones_like(y), y)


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
    passed = ops.greater_equal(ops.cast(x, "float32")[..., None], np.array(boundaries, "float32"))
    return ops.sum(ops.cast(passed, "int32"), -1)


@lowers("AddN", "AccumulateNV2", host=Host.ARRAYS)
def add_n(*terms: Tensor) -> Any:
    return functools.reduce(operator.add, terms)


@lowers("ClipByValue", host=Host.ARRAYS)
def clip_by_value(x: Tensor, low: Tensor, high: Tensor) -> Any:
    return library(x).maximum(library(x).minimum(x, high), low)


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


@lowers("StopGradient", host=Host.SIZES)
def stop_gradient(x: Raw) -> Any:
    return x if values.is_host(x) else ops.stop_gradient(x)
