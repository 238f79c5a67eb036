"""What Python, NumPy and SciPy had in TF1's day. Each name meant exactly what it is set to here."""

import collections
import collections.abc
import contextlib
import inspect
import math
import multiprocessing
import sys
import time
import warnings
from typing import Any

import numpy as np

from tf1_compat import v1
from tf1_compat.v1 import _narrow_integers, _old_images
from tf1_compat_rewriter import children

_NUMPY = {
    "complex": complex,
    "float": float,
    "int": int,
    "object": object,
    "str": str,
    "unicode": str,
    "bool8": np.bool_,
    "complex_": np.complex128,
    "float_": np.float64,
    "int0": np.intp,
    "string_": np.bytes_,
    "unicode_": np.str_,
    "Inf": np.inf,
    "Infinity": np.inf,
    "NAN": np.nan,
    "NINF": -np.inf,
    "NaN": np.nan,
    "PINF": np.inf,
    "infty": np.inf,
    "alltrue": np.all,
    "asfarray": lambda a, dtype=float: np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float),
    "asscalar": lambda array: array.item(),
    "cumproduct": np.cumprod,
    "in1d": lambda ar1, *args, **kwargs: np.isin(np.ravel(ar1), *args, **kwargs),
    "mat": np.asmatrix,
    "math": math,
    "product": np.prod,
    "round_": np.round,
    "row_stack": np.vstack,
    "sometrue": np.any,
    "trapz": np.trapezoid,
    "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning,
    "warnings": warnings,
}
_ArgSpec = collections.namedtuple("_ArgSpec", "args varargs keywords defaults")


def _put_back(module: Any, names: dict[str, Any]) -> None:
    for name, value in names.items():
        vars(module).setdefault(name, value)


def _pass_on_graph_mode(preparation: children.Preparation) -> None:
    """A spawned child is not `__main__`, so it skips the program's switch."""
    preparation[__name__] = children.Call(v1.disable_v2_behavior)


def restore() -> None:
    """Add what is missing, and replace nothing."""
    _narrow_integers.refuse_overflows()
    children.prepare_with(_pass_on_graph_mode)
    _put_back(np, _NUMPY)
    _put_back(collections, {name: vars(collections.abc)[name] for name in collections.abc.__all__})
    _put_back(inspect, {"getargspec": lambda function: _ArgSpec(*inspect.getfullargspec(function)[:4])})
    _put_back(time, {"clock": time.perf_counter if sys.platform == "win32" else time.process_time})
    with (
        contextlib.suppress(ImportError),
        warnings.catch_warnings(action="ignore"),
    ):  # It is empty, and going.
        import scipy.misc

        _put_back(scipy.misc, {name: vars(_old_images)[name] for name in _old_images.__all__})
    if (
        sys.platform == "linux"
    ):  # Python 3.14 stopped forking. Unlike set_start_method, this is only a default.
        multiprocessing.context._default_context._default_context = multiprocessing.get_context("fork")  # type: ignore[attr-defined]
