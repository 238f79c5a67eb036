"""Rewriting a program's modules in memory, as they are imported."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from tf1_compat_rewriter import documents, old_calls
from tf1_compat_rewriter.imports import Code, apply
from tf1_compat_rewriter.programs import own_switches
from tf1_compat_rewriter.project import INSTALL_FOLDERS, Script
from tf1_compat_rewriter.switches import guard_in_line

# These are written for today's TensorFlow, wherever they are installed.
_OURS = {"initkit_cli", "keras_initkit", "keras_initkit_reports", "tf1_compat", "tf1_compat_rewriter"}
_MODERN = {*_OURS, "keras", "libcst", "tensorboard", "tensorflow", "tf_keras"}


def read(path: Path) -> Code:
    """The file's code. If it has none, the error is Python's own, or of its kind."""
    try:
        return documents.read(path).code
    except documents.Unreadable as error:
        cause = error.__cause__
        pythons_own = isinstance(cause, SyntaxError) and cause.lineno
        raise (cause if cause and pythons_own else SyntaxError(f"{path}:{error}")) from None


def rewritten(path: Path) -> ast.Module:
    """The file's tree, with TF1's imports and calls. Only as the main program does it choose graph mode."""
    data = path.read_bytes()
    if b"tensorflow" in data or b"tf1_compat" in data:
        code = read(path)
        guards = [guard_in_line(code, node) for node in own_switches(Script(path, code))]
        tree = Code(apply(code.text, code.import_edits() + guards), str(path)).tree
    else:
        tree = ast.parse(data, path)
    old_calls.route(tree)
    return tree


def compiled(tree: ast.Module, path: Path) -> CodeType:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(3 * limit)  # Python 3.11 allows source three times the depth that it allows a tree.
    try:
        return compile(tree, path, "exec", dont_inherit=True)
    finally:
        sys.setrecursionlimit(limit)


class Loader(SourceFileLoader):
    """Rewritten code never goes through `__pycache__`, where a plain `python` would find it."""

    def get_code(self, fullname: str) -> CodeType:
        return compiled(rewritten(path := Path(self.path)), path)


class _Finder:
    """Gives `Loader` to the user's own modules, and to the installed packages that they name."""

    def __init__(self) -> None:
        self.packages: set[str] = set()
        self._stdlib = sysconfig.get_path("stdlib")

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        package = fullname.partition(".")[0]
        if package in _MODERN:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next((spec for finder in others if (spec := finder.find_spec(fullname, path, target))), None)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            file = Path(spec.loader.path)
            installed = not INSTALL_FOLDERS.isdisjoint(file.parts) or file.is_relative_to(self._stdlib)
            if package in self.packages or not installed:
                spec.loader = Loader(fullname, spec.loader.path)
        return spec


_finder = _Finder()


def rewrite_imported_modules(packages: Iterable[str]) -> None:
    """From now on, rewrite the user's own modules, and those of the installed `packages`."""
    _finder.packages.update([packages] if isinstance(packages, str) else packages)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)
