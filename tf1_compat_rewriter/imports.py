"""The rewriter that `run` and `upgrade` share. It changes imports only, and never a line's number.

Python's own parser finds the imports, and libcst rewrites each one. The text between them is never parsed
into a concrete tree, which is what makes this fast, and it comes through byte for byte.
"""

import ast
import functools
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst
from libcst.helpers import get_full_name_for_node

from tf1_compat_rewriter.resolver import PACKAGE, join

_MODULE = re.compile(r"(?:tensorflow(?:_core)?|tf1_compat\.v1)(?:\.compat\.v1)*(?:\.(.+))?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def tf1_path(module: str) -> str | None:
    """Where `module` lies under `tf`: "" for `tf` itself, and None if it is no part of TF1."""
    match = _MODULE.fullmatch(module)
    path = match and (match[1] or "")
    return None if path is None or f"{path}.".startswith("compat.v2.") else path


def redirect(module: str) -> str:
    """The module to import in place of `module`."""
    path = tf1_path(module)
    return module if path is None or module.startswith(PACKAGE) else join(PACKAGE, path)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply(text: str, edits: Iterable[Edit]) -> str:
    for edit in sorted(edits, reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def split_lines(text: str) -> list[str]:
    """Lines as Python counts them. `str.splitlines` also breaks at a form feed."""
    return _LINE.findall(text)


class Code:
    """Python source that parses."""

    def __init__(self, text: str, filename: str = "<unknown>") -> None:
        self.text = text
        with warnings.catch_warnings(
            action="ignore"
        ):  # Invalid escapes and the like are the compiler's to report.
            self.tree = ast.parse(text, filename)

    @functools.cached_property
    def line_starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, split_lines(self.text)))]

    def offset(self, line: int, utf8_column: int) -> int:
        start = self.line_starts[line - 1]
        return start + len(self.text[start : start + utf8_column].encode()[:utf8_column].decode())

    def import_edits(self) -> list[Edit]:
        if "tensorflow" not in self.text:
            return []
        edits = []
        for node in self._tensorflow_imports():
            assert node.end_lineno is not None
            assert node.end_col_offset is not None
            start = self.offset(node.lineno, node.col_offset)
            end = self.offset(node.end_lineno, node.end_col_offset)
            old = self.text[start:end]
            if (new := _rewrite(old)) != old:
                edits.append(Edit(start, end, new))
        return edits

    def _tensorflow_imports(self) -> Iterator[ast.stmt | ast.expr]:
        dynamic = "import_module" in self.text or "__import__" in self.text
        for node in ast.walk(self.tree) if dynamic else statements(self.tree):
            match node:
                case ast.Import(names) if any(alias.name.startswith("tensorflow") for alias in names):
                    yield node
                case ast.ImportFrom(str(module), level=0) if redirect(module) != module:
                    yield node
                case ast.Call(
                    ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                    [ast.Constant(str(module)), *_],
                ) if redirect(module) != module:
                    yield node


def statements(tree: ast.AST) -> Iterator[ast.AST]:
    """`ast.walk` without the expressions, which are nine tenths of a tree."""
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending.extend(getattr(node, block, ()))


def rewrite(text: str, filename: str = "<unknown>") -> str:
    return apply(text, Code(text, filename).import_edits())


@functools.lru_cache(maxsize=1024)  # A project repeats the same few imports.
def _rewrite(statement: str) -> str:
    return cst.parse_module(statement).visit(_Redirect()).code


def _dotted(module: str) -> cst.Attribute:
    return cst.ensure_type(cst.parse_expression(module), cst.Attribute)


class _Redirect(cst.CSTTransformer):
    def leave_Import(self, original_node: cst.Import, updated_node: cst.Import) -> cst.Import:
        return updated_node.with_changes(names=[self._alias(alias) for alias in updated_node.names])

    def _alias(self, alias: cst.ImportAlias) -> cst.ImportAlias:
        module = alias.evaluated_name
        top = module.partition(".")[0]
        if alias.asname is None and redirect(top) != top:  # `import tensorflow.x` binds `tensorflow`.
            return alias.with_changes(name=_dotted(PACKAGE), asname=cst.AsName(cst.Name(top)))
        return alias if redirect(module) == module else alias.with_changes(name=_dotted(redirect(module)))

    def leave_ImportFrom(self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom) -> cst.ImportFrom:
        assert updated_node.module is not None
        return updated_node.with_changes(
            module=_dotted(redirect(get_full_name_for_node(updated_node.module) or ""))
        )

    def visit_Call(self, node: cst.Call) -> bool:
        return False

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        first, *rest = updated_node.args
        module = ast.literal_eval(f"({cst.Module([]).code_for_node(first.value)})")
        # Without a `fromlist`, `__import__` returns the top package.
        top_only = get_full_name_for_node(updated_node.func) == "__import__" and not (
            len(rest) >= 3 or any(arg.keyword and arg.keyword.value == "fromlist" for arg in rest)
        )
        quote = first.value.quote if isinstance(first.value, cst.SimpleString) else '"'
        name = cst.SimpleString(f"{quote}{redirect(module)}{quote}")
        call = updated_node.with_changes(args=[first.with_changes(value=name), *rest])
        return cst.Attribute(call, cst.Name("v1")) if top_only else call
