"""Checks on users' arguments. Each error names the argument, the value and the remedy."""

import difflib
import math
import numbers
from collections.abc import Collection
from typing import Any


def invalid(name: str, value: object, remedy: str) -> ValueError:
    return ValueError(f"Invalid `{name}`: {value!r}. {remedy}")


def positive_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise invalid(name, value, "Pass a positive, finite number, such as 1.0.")
    return float(value)


def integer(name: str, value: Any, *, minimum: float = -math.inf, remedy: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise invalid(name, value, remedy)
    return int(value)


def seed(value: Any) -> int | None:
    if value is None:
        return None
    return integer("seed", value, remedy="Pass an integer, or None for a fresh draw at each call.")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        nearest = difflib.get_close_matches(str(value).lower(), choices, n=1)
        guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise invalid(name, value, f"{guess}Use one of: {', '.join(sorted(choices))}.")
    return value
