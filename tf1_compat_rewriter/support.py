"""Whether `tf1_compat.v1` has a name, read from the installed sources without importing them."""

import ast
import functools
import importlib.util
from pathlib import Path

from tf1_compat_rewriter.resolver import MISSING, Module, Resolver, join

_PRESENT = object()


@functools.cache
def first_missing(name: str) -> str | None:
    """The start of `name`, up to the first part that is not there, or None if it all is."""
    path = ""
    for part in name.split("."):
        found = _resolver.find(path, part)
        if found is MISSING and not part.startswith("__"):
            return join(path, part)
        if not isinstance(found, Module):
            break
        path = found.name
    return None


def _member(module: str, name: str) -> object:
    defined = _definitions(module)
    if name == "__all__":
        return (defined.get(name) or "").split()
    for origin in (defined.get(name), f"{module}.{name}"):
        if origin and origin.startswith(("tensorflow.", "tf_keras.")) and _location(origin):
            return Module(origin)
    if name in defined or module.endswith("_pb2"):  # Protobuf makes its classes at run time.
        return _PRESENT
    stars = [origin for key, origin in defined.items() if origin and key.startswith("*")]
    return next((found for origin in stars if (found := _member(origin, name)) is not MISSING), MISSING)


@functools.cache
def _location(module: str) -> Path | None:
    """The source file of `module`, or its folder if it has none."""
    top, *parts = module.split(".")
    spec = importlib.util.find_spec(top)
    if spec is None or not spec.submodule_search_locations:
        return None
    base = Path(next(iter(spec.submodule_search_locations)), *parts)
    return next(
        (path for path in (base / "__init__.py", base.with_suffix(".py"), base) if path.exists()), None
    )


@functools.cache
def _definitions(module: str) -> dict[str, str | None]:
    """The names that a module binds, each with the dotted name that it was imported from."""
    path = _location(module)
    if path is None or path.is_dir():
        return {}
    defined: dict[str, str | None] = {}
    pending: list[ast.AST] = list(ast.parse(path.read_bytes()).body)
    for node in pending:
        match node:
            case ast.ImportFrom(str(origin), [ast.alias("*")]):
                defined[f"*{origin}"] = origin
            case ast.ImportFrom(origin, names):
                defined |= {alias.asname or alias.name: f"{origin}.{alias.name}" for alias in names}
            case ast.Import(names):
                defined |= {alias.asname or alias.name: alias.name for alias in names}
            case ast.Assign([ast.Name("__all__")], ast.List() as names_):
                defined["__all__"] = " ".join(ast.literal_eval(names_))
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                defined[name] = None
            case _:
                pending.extend(ast.iter_child_nodes(node))
    return defined


_resolver = Resolver(_member)
