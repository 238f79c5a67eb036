"""How a name of TensorFlow 1.15 is found in the table of `namespace.py`.

`tf1_compat.v1` follows these rules through imported modules, and `upgrade` through their source files.
"""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

from tf1_compat_rewriter.namespace import ALIASES, SOURCES

PACKAGE = "tf1_compat.v1"
MISSING = object()

_MODULES = {
    path.rsplit(".", depth)[0] for path in [*SOURCES, *ALIASES] for depth in range(path.count(".") + 1)
}


class Module(NamedTuple):
    """Stands for a module, where any other value stands for itself."""

    name: str


class Source(NamedTuple):
    """A module that supplies names: those in `names`, under the names that it maps them to, or all."""

    module: str
    names: Mapping[str, str] | None = None

    @classmethod
    def parse(cls, text: str) -> "Source":
        module, _, names = text.partition(":")
        return cls(module, {n.partition("=")[0]: n.rpartition("=")[2] for n in names.split()} or None)


def join(path: str, name: str) -> str:
    return f"{path}.{name}" if path and name else path or name


class Resolver:
    """`member(module, name)` gives a value, a `Module` or `MISSING`. A path is "" for `tf` itself."""

    def __init__(self, member: Callable[[str, str], object]) -> None:
        self._member = member
        self.sources = functools.cache(self._sources)

    def find(self, path: str, name: str) -> object:
        """The value of `tf.<path>.<name>`, or a `Module` with its path free of aliases, or `MISSING`."""
        child = join(path, name)
        if child in _MODULES:
            return Module(ALIASES.get(child, child))
        for source in self.sources(path):
            value = self._supply(source, name)
            if value is not MISSING:
                return Module(child) if isinstance(value, Module) else value
        return MISSING

    def listed_modules(self, path: str) -> list[str]:
        """The names of the modules that the table itself puts under `path`."""
        return [name for parent, _, name in (m.rpartition(".") for m in _MODULES) if name and parent == path]

    def _sources(self, path: str) -> list[Source]:
        if path in SOURCES:
            return [Source.parse(text) for text in SOURCES[path]]
        parent, _, name = path.rpartition(".")
        supplied = [self._supply(source, name) for source in self.sources(parent)]
        return [Source(value.name) for value in supplied if isinstance(value, Module)]

    def _supply(self, source: Source, name: str) -> object:
        if source.names is None:
            ours = source.module.startswith(PACKAGE)  # Our modules keep their helpers to themselves.
            if ours and name not in cast(list[str], self._member(source.module, "__all__")):
                return MISSING
            return self._member(source.module, name)
        return self._member(source.module, source.names[name]) if name in source.names else MISSING
