"""Where a file asks for TensorFlow's version, or tries one name and falls back on another."""

import ast
import re
from collections.abc import Iterator

from tf1_compat_rewriter import usage
from tf1_compat_rewriter.imports import Code, statements

_VERSION_TEST = re.compile(
    r"""(tf|tensorflow)\w*\.(__version__|VERSION|version)|tf_?v(er|[12])|hasattr\(tf""", re.I
)
_FALLBACKS = {"AttributeError", "ImportError", "ModuleNotFoundError", "Exception"}
_MAX_TRIED_STATEMENTS = 4  # A longer `try` guards a program's work, and is no test of the version.
_HANDLER = re.compile(rf"except\s*(:|[^:\n]*({'|'.join(_FALLBACKS)}))")


def guarded_lines(code: Code) -> Iterator[range]:
    if not (_VERSION_TEST.search(code.text) or _HANDLER.search(code.text)):
        return
    code = code.whole()
    for node in statements(code.tree):
        match node:
            case ast.If(test) | ast.Assign(value=ast.IfExp(test)) if _VERSION_TEST.search(code.source(test)):
                yield usage.lines_of(node)
            case ast.Try(body, handlers) if len(body) <= _MAX_TRIED_STATEMENTS:
                caught = [code.source(handler.type) if handler.type else "Exception" for handler in handlers]
                if _FALLBACKS & set(re.findall(r"\w+", " ".join(caught))):
                    yield usage.lines_of(node)
