"""Aliases that NumPy and Python had in TF1's day. Each meant exactly what it is set to here."""

import collections
import collections.abc

import numpy as np

_NUMPY = {
    "complex": complex,
    "float": float,
    "int": int,
    "object": object,
    "str": str,
    "Inf": np.inf,
    "NaN": np.nan,
    "alltrue": np.all,
    "asscalar": lambda array: array.item(),
    "float_": np.float64,
    "infty": np.inf,
    "product": np.prod,
    "string_": np.bytes_,
    "unicode_": np.str_,
}


def restore_aliases() -> None:
    for name, value in _NUMPY.items():
        vars(np).setdefault(name, value)
    for name in collections.abc.__all__:
        vars(collections).setdefault(name, vars(collections.abc)[name])
