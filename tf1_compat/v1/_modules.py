"""The modules of `tf1_compat.v1`. They have no files, and note each use of a name."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tf1_compat._tensorflow import enter_tf1, tf1_graph_class
from tf1_compat_rewriter.advice import explain
from tf1_compat_rewriter.resolver import MISSING, PACKAGE, Module, Resolver, join

_INITIALIZERS = (f"{PACKAGE}._init_ops", f"{PACKAGE}._contrib.initializers")


def _member(module_name: str, name: str) -> object:
    if module_name.startswith("tf_keras"):
        importlib.import_module(f"{PACKAGE}._tf_keras")
    module = sys.modules.get(module_name) or importlib.import_module(module_name)
    value = getattr(module, name, MISSING)
    if value is MISSING and hasattr(module, "__path__") and importlib.util.find_spec(f"{module_name}.{name}"):
        value = importlib.import_module(f"{module_name}.{name}")
    if isinstance(value, ModuleType) and value.__name__.startswith(("tensorflow.", "tf_keras.")):
        return Module(value.__name__)
    return value


_resolver = Resolver(_member)


def _path(module_name: str) -> str:
    return module_name[len(PACKAGE) + 1 :]


def _is_ours(name: str) -> bool:
    """Whether `name` is Python's own, or one of the files in this package."""
    return name.rpartition(".")[2].startswith("__") if "." in name else name.startswith("_")


def _find(path: str, name: str) -> Any:
    value = _resolver.find(path, name)
    if value is MISSING:
        raise AttributeError(explain(join(path, name)))
    if isinstance(value, Module):
        return importlib.import_module(join(PACKAGE, value.name))
    return tf1_graph_class() if name == "Graph" and not path else value


_find_once = functools.cache(_find)


def _is_tf1_code(value: object) -> bool:
    """Whether to use `value` is to run TF1 code. Keras 3 models use the initializers too, on any backend."""
    if isinstance(value, ModuleType) or "tensorflow" not in sys.modules:
        return False
    return getattr(value, "__module__", None) not in _INITIALIZERS


class Namespace(ModuleType):
    """One module of TensorFlow 1.15."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return dir(self)
        path = _path(self.__name__)
        if _is_ours(join(path, name)) and name != "__version__":
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        holds_state = path.startswith("python.")
        value = _find(path, name) if holds_state else _find_once(path, name)
        if _is_tf1_code(value):
            enter_tf1()
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        """Programs set TensorFlow's own switches, such as `deprecation._PRINT_DEPRECATION_WARNINGS`."""
        path = _path(self.__name__)
        if path.startswith("python.") and not name.startswith("__") and not isinstance(value, ModuleType):
            setattr(importlib.import_module(_resolver.sources(path)[-1].module), name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        path = _path(self.__name__)
        names = set(_resolver.listed_modules(path))
        for source in _resolver.sources(path):
            module = importlib.import_module(source.module)
            names.update(source.names or getattr(module, "__all__", None) or dir(module))
        return sorted(name for name in names if not name.startswith("_"))


class _Importer:
    """Serves `import tf1_compat.v1.contrib.slim` and the like."""

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if not fullname.startswith(f"{PACKAGE}.") or _path(fullname).startswith("_"):
            return None
        parent, _, name = fullname.rpartition(".")
        parent = _path(sys.modules[parent].__name__)
        found = _resolver.find(parent, name)
        if found is MISSING:
            # Without a `name`, `from ... import` lets this message through.
            raise ModuleNotFoundError(explain(join(parent, name)))
        if not isinstance(found, Module):
            return None
        return ModuleSpec(fullname, self, loader_state=join(PACKAGE, found.name), is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return Namespace(spec.name)

    def exec_module(self, module: Any) -> None:
        if module.__spec__.loader_state != module.__name__:  # an alias
            sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def install() -> None:
    sys.meta_path.insert(0, _Importer())
    sys.modules[PACKAGE].__class__ = Namespace
