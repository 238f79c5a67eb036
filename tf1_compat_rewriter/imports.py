"""The rewriter that `run` and `upgrade` share. It changes imports only, and never a line's number.

Python's own parser finds the imports, and libcst rewrites each one. The text between them is never parsed
into a concrete tree, which is what makes this fast, and it comes through byte for byte.
"""

import ast
import functools
import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import libcst as cst
from libcst.helpers import get_full_name_for_node

from tf1_compat_rewriter.resolver import PACKAGE, join

# libcst is slow, and recurses on each dot, in native code too.
MAX_IMPORTS, MAX_LENGTH, MAX_DOTS = 1000, 10_000, 32
_LIMITS = (
    f"a file may have {MAX_IMPORTS} imports of TensorFlow, each of up to {MAX_LENGTH} characters "
    f"and {MAX_DOTS} dots in a name"
)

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
    pieces: list[str] = []
    position = 0
    for edit in sorted(edits):
        pieces += text[position : edit.start], edit.text
        position = edit.end
    return "".join([*pieces, text[position:]])


def split_lines(text: str) -> list[str]:
    """Lines as Python counts them. `str.splitlines` also breaks at a form feed."""
    return _LINE.findall(text)


class Code:
    """Python source that parses."""

    def __init__(self, text: str, filename: str = "<unknown>") -> None:
        self.text, self._filename, self._is_outline = text, filename, False
        with warnings.catch_warnings(action="ignore"):  # Invalid escapes are the compiler's to report.
            self.tree = ast.parse(text, filename)

    @functools.cached_property
    def line_starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, split_lines(self.text)))]

    def span(self, node: Any) -> tuple[int, int]:
        """Where a statement or an expression starts and ends in the text."""
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def source(self, node: ast.AST) -> str:
        return self.text[slice(*self.span(node))]

    def _offset(self, line: int, utf8_column: int) -> int:
        start = self.line_starts[line - 1]
        if self.text.isascii():
            return start + utf8_column
        return start + len(self.text[start : start + utf8_column].encode()[:utf8_column].decode())

    def whole(self) -> "Code":
        """This code, with the bodies of its functions."""
        return Code(self.text, self._filename) if self._is_outline else self

    def keep_outline(self) -> None:
        """Drop the bodies of functions. A tree takes thirty times the memory of its text."""
        self._is_outline = True
        for node in statements(self.tree):
            if isinstance(node, ast.FunctionDef):
                node.body = []

    def import_edits(self) -> list[Edit]:
        if "tensorflow" not in self.text:
            return []
        dynamic = "import_module" in self.text or "__import__" in self.text
        nodes: Iterator[Any] = ast.walk(self.tree) if dynamic else statements(self.tree)
        edits = []
        for count, node in enumerate(filter(_old_modules, nodes), 1):
            source, modules = self.source(node), _old_modules(node)
            if (
                count > MAX_IMPORTS
                or len(source) > MAX_LENGTH
                or max(m.count(".") for m in modules) > MAX_DOTS
            ):
                raise SyntaxError(_LIMITS, (self._filename, node.lineno, 0, ""))
            if isinstance(node, ast.Call):
                edits += self._call_edits(node, *modules)
            elif (new := _rewrite(source)) != source:
                edits.append(Edit(*self.span(node), new))
        return edits

    def _call_edits(self, call: ast.Call, module: str) -> list[Edit]:
        """Only the name is touched: the other arguments may be nested more deeply than libcst survives."""
        quote, end = self.source(call.args[0])[-1], self.span(call)[1]
        edits = [Edit(*self.span(call.args[0]), f"{quote}{redirect(module)}{quote}")]
        fromlist = len(call.args) > 3 or any(keyword.arg == "fromlist" for keyword in call.keywords)
        if self.source(call.func) == "__import__" and not fromlist:  # It returns the top package.
            edits.append(Edit(end, end, ".v1"))
        return edits


def _old_modules(node: ast.AST) -> list[str]:
    """The modules that `node` imports, if any of them is TensorFlow's."""
    match node:
        case ast.Import(names) if any(alias.name.startswith("tensorflow") for alias in names):
            return [alias.name for alias in names]
        case ast.ImportFrom(str(module), level=0) | ast.Call(
            ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
            [ast.Constant(str(module)), *_],
        ) if redirect(module) != module:
            return [module]
    return []


def statements(tree: ast.AST, skip: Callable[[ast.AST], bool] | None = None) -> Iterator[ast.AST]:
    """`ast.walk` without the expressions, which are nine tenths of a tree."""
    pending = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.Expr | ast.Assign) or (skip and skip(node)):
            continue
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending.extend(getattr(node, block, ()))


@functools.cache  # A project repeats the same few imports.
def _rewrite(source: str) -> str:
    module = cst.parse_module(source)
    node = cst.ensure_type(module.body[0], cst.SimpleStatementLine).body[0]
    if isinstance(node, cst.Import):
        return module.code_for_node(node.with_changes(names=list(map(_redirected, node.names))))
    origin = get_full_name_for_node(cst.ensure_type(node, cst.ImportFrom).module or "")
    return module.code_for_node(node.with_changes(module=_dotted(redirect(origin or ""))))


def _redirected(alias: cst.ImportAlias) -> cst.ImportAlias:
    module = alias.evaluated_name
    top = module.partition(".")[0]
    if alias.asname is None and redirect(top) != top:  # `import tensorflow.x` binds `tensorflow`.
        return alias.with_changes(name=_dotted(PACKAGE), asname=cst.AsName(cst.Name(top)))
    return alias if redirect(module) == module else alias.with_changes(name=_dotted(redirect(module)))


@functools.cache
def _dotted(module: str) -> cst.BaseExpression:
    return cst.parse_expression(module)
