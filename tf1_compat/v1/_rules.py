"""When today's functions behave as 1.15's did, and how one is made to."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tf1_compat._tensorflow import in_tf1_graph

Function = Callable[..., Any]

_eager_program = False


def mark_eager_program() -> None:
    """The process is a TF1 program that has chosen eager execution."""
    global _eager_program
    _eager_program = True


def in_eager_program() -> bool:
    return _eager_program


def tf1_rules() -> bool:
    return _eager_program or in_tf1_graph()


def switched(original: Function, replacement: Function, when: Callable[[], bool] = tf1_rules) -> Function:
    """A function that is `replacement(original, ...)` under TF1's rules, and `original(...)` elsewhere."""

    @functools.wraps(original)
    def switch(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs) if when() else original(*args, **kwargs)

    # Keras reads a layer's arguments without following `__wrapped__`.
    switch.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
    return switch


def arguments(function: Function, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """The value of each parameter in this call, by name. Those that `**kwargs` collects are among them."""
    call = inspect.signature(function).bind(*args, **kwargs)
    call.apply_defaults()
    collected = call.arguments.pop("kwargs", {})
    return {**call.arguments, **collected}
