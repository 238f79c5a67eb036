"""How large and how deep an input may be. docs/convert.md states the same."""

import math
from collections.abc import Iterable

FILE_BYTES = 2**31  # what a protocol buffer can hold
TEXT_BYTES = 2**26  # The parser takes up to 85 times as much memory.
REPEATED_BYTES = 2**28  # of all the constants that state one value for a whole shape
ELEMENTS = 2**31  # of one tensor
OPERATIONS = 10**6  # once function calls are inlined
CALL_DEPTH = 64
NESTING = 32  # of conditions and loops. Tracing and saving spend Python's stack on each level.


def require(amount: int, limit: int, what: str, remedy: str = "") -> None:
    """`what` is a sentence with `{}` for the amount, last, as the names in it may hold braces too."""
    if amount > limit:
        before, _, after = what.rpartition("{}")
        raise ValueError(f"{before}{amount:,}{after}, and the limit is {limit:,}. {remedy}".rstrip())


def elements(shape: Iterable[int | None] | None) -> int:
    """The fewest that a tensor of `shape` has, unless it is empty."""
    return math.prod(1 if size is None else size for size in shape or ())


def require_tensor(name: str, shape: Iterable[int | None] | None) -> None:
    require(elements(shape), ELEMENTS, f"{name!r} has {{}} elements")


def require_nesting(name: str, depth: int) -> None:
    require(depth, NESTING, f"{name!r} lies inside {{}} or more conditions and loops")
