"""A process that `multiprocessing` spawns starts afresh, and would run TF1 code by TF2's rules."""

import functools
import multiprocessing.spawn
from collections.abc import Callable
from typing import Any

Preparation = dict[str, Any]  # what `multiprocessing` sends a child before anything else


class Call:
    """Unpickling this calls the function."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return self._call


@functools.cache  # so that each is added once
def prepare_with(extend: Callable[[Preparation], None]) -> None:
    """From now on, `extend` adds to the preparation of each child."""
    plain = multiprocessing.spawn.get_preparation_data

    def get_preparation_data(name: str) -> Preparation:
        preparation = plain(name)
        extend(preparation)
        return preparation

    multiprocessing.spawn.get_preparation_data = get_preparation_data
