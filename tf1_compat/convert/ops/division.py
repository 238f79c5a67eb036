"""Quotients and remainders, which each backend rounds in a way of its own."""

from typing import Any

from keras import ops

from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.gradients import stop_gradient, straight_through
from tf1_compat.convert.ops.table import Host, lowers
from tf1_compat.convert.ops.values import Operand, Tensor, library


def _are_floats(x: Any, y: Any) -> bool:
    """Both have one dtype, but one of them may be a Python number."""
    return isinstance(x, float) or isinstance(y, float) or values.is_float(y if isinstance(x, int) else x)


def exact_divide(x: Any, y: Any) -> Any:
    """`x / y`, for a quotient that is then rounded.

    A compiler multiplies by the reciprocal of a constant divisor, which can change the last bit. This
    divisor seems to depend on `x`, and differs from `y` only where the quotient is NaN anyway.
    """
    return x / library(x).where(library(x).isnan(x), x, y)


@lowers("Div", "RealDiv", host=Host.ARRAYS)
def div(x: Operand, y: Operand) -> Any:
    return x / y if _are_floats(x, y) else _truncated_quotient(x, y)


def _truncated_quotient(x: Any, y: Any) -> Any:
    floor = x // y
    rounded_down = (floor < 0) & (floor * y != x)
    return library(floor).where(rounded_down, floor + 1, floor)


@lowers("TruncateDiv", host=Host.ARRAYS)
def truncate_div(x: Tensor, y: Tensor) -> Any:
    if values.is_float(x):
        return stop_gradient(library(x).trunc(exact_divide(x, y)))
    return _truncated_quotient(x, y)


@lowers("FloorDiv", host=Host.SIZES)
def floor_div(x: Tensor, y: Tensor) -> Any:
    """TF1 floors the rounded quotient, so `1.0 // 0.1` is 10, where Python has 9."""
    return stop_gradient(library(x).floor(exact_divide(x, y))) if _is_real(x) else x // y


@lowers("FloorMod", host=Host.SIZES)
def floor_mod(x: Tensor, y: Tensor) -> Any:
    if values.is_host(x) or not _is_real(x):
        return x % y
    return straight_through(stop_gradient(x) % stop_gradient(y), x - floor_div(x, y) * y)


def _is_real(x: Any) -> bool:
    """An array of objects holds sizes."""
    return x.dtype.kind == "f" if values.is_host(x) else values.is_float(x)


@lowers("Mod", "TruncateMod", host=Host.ARRAYS)
def truncate_mod(x: Tensor, y: Tensor) -> Any:
    """C's remainder, which has the sign of `x`."""
    if values.is_float(x):
        return library(x).sign(x) * (abs(x) % abs(y))
    return x - y * _truncated_quotient(x, y)


def _quotient_unless(skipped: Any, x: Any, y: Any) -> Any:
    return ops.where(skipped, ops.zeros_like(x), x) / ops.where(skipped, ops.ones_like(y), y)


@lowers("DivNoNan")
def div_no_nan(x: Tensor, y: Tensor) -> Any:
    return _quotient_unless(ops.equal(y, 0), x, y)


@lowers("Xdivy")
def xdivy(x: Tensor, y: Tensor) -> Any:
    return _quotient_unless(ops.equal(x, 0), x, y)
