"""Replaces a function or method of tf-keras, under every name that it has."""

import importlib
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tf1_compat.v1._rules import Function, switched, tf1_rules

_switches: dict[Function, Function] = {}


def replaces(owner: Any, name: str, when: Callable[[], bool] = tf1_rules) -> Callable[[Function], Function]:
    """Under TF1's rules, `owner.name(...)` becomes `replacement(original, ...)`."""

    def install(replacement: Function) -> Function:
        member = inspect.getattr_static(owner, name)
        is_decorated = isinstance(member, classmethod | staticmethod)
        original = member.__func__ if is_decorated else member
        switch = switched(original, replacement, when)
        setattr(owner, name, type(member)(switch) if is_decorated else switch)
        if isinstance(owner, ModuleType):
            _switches[original] = switch
        return replacement

    return install


def update_aliases() -> None:
    """tf-keras imports its functions into many modules, and tells some of them apart by identity."""
    importlib.import_module("tf_keras.api._v1.keras")
    for module in [module for name, module in list(sys.modules.items()) if name.startswith("tf_keras")]:
        for alias, value in list(vars(module).items()):
            if inspect.isfunction(value) and value in _switches:
                setattr(module, alias, _switches[value])
