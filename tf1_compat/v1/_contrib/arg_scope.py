"""`arg_scope`: default arguments for a list of functions, within a `with` block."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

__all__ = [
    "add_arg_scope",
    "arg_scope",
    "arg_scope_func_key",
    "arg_scoped_arguments",
    "current_arg_scope",
    "has_arg_scope",
]

Function = Callable[..., Any]
Scope = dict[str, dict[str, Any]]

_scopes: list[Scope] = [{}]
_keywords: dict[str, tuple[str, ...]] = {}


def arg_scope_func_key(op: Function) -> str:
    return getattr(op, "_key_op", str(op))


def current_arg_scope() -> Scope:
    return _scopes[-1]


def has_arg_scope(func: Function) -> bool:
    return arg_scope_func_key(func) in _keywords


def arg_scoped_arguments(func: Function) -> tuple[str, ...]:
    """The arguments of `func` that have defaults."""
    return _keywords[arg_scope_func_key(func)]


def add_arg_scope(func: Function) -> Function:
    """Let `arg_scope` set the defaults of `func`."""
    key = arg_scope_func_key(func)
    parameters = inspect.signature(func).parameters.values()
    _keywords[key] = tuple(p.name for p in parameters if p.default is not p.empty)

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **(current_arg_scope().get(key, {}) | kwargs))

    scoped._key_op = key  # type: ignore[attr-defined]
    return scoped


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Sequence[Function] | Scope, **kwargs: Any) -> Iterator[Scope]:
    """Give the listed functions new defaults, or go back into a scope that an earlier block yielded."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError(f"A scope that is entered again takes no arguments, but got {list(kwargs)}.")
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        scope = dict(current_arg_scope())
        for op in list_ops_or_scope:
            if not has_arg_scope(op):
                raise ValueError(f"{op!r} is not decorated with @add_arg_scope.")
            key = arg_scope_func_key(op)
            scope[key] = scope.get(key, {}) | kwargs
    else:
        raise TypeError(f"Invalid `list_ops_or_scope`: {list_ops_or_scope!r}. Pass a list, or a scope.")
    _scopes.append(scope)
    try:
        yield scope
    finally:
        _scopes.pop()
