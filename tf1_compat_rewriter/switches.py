"""The lines that turn on graph mode. They sit under a `__main__` guard, so that no import runs them."""

import ast
import re

from tf1_compat_rewriter import programs, usage
from tf1_compat_rewriter.imports import Code, Edit
from tf1_compat_rewriter.project import Project, Script
from tf1_compat_rewriter.resolver import PACKAGE

_GUARD = 'if __name__ == "__main__"'


def graph_mode_edits(project: Project, script: Script) -> list[Edit]:
    """Add the switch to a program that needs one, and guard that of a file which others may import."""
    if (position := programs.switch_position(project, script)) is not None:
        return [_switch(script.code, position)]
    own = programs.own_switches(script)
    others_rely_on_it = any(importer.is_left_alone for importer in project.importers(script))
    if own and not others_rely_on_it and programs.is_importable(project, script):
        return [_guard(script.code, node) for node in own]
    return []


def guard_in_line(code: Code, statement: ast.stmt) -> Edit:
    """A guard that adds no line."""
    end = code.span(statement)[1]
    return Edit(end, end, f" {_GUARD} else None")


def _newline(code: Code) -> str:
    return match[0] if (match := re.search(r"\r\n|\r|\n", code.text)) else "\n"


def _guard(code: Code, statement: ast.stmt) -> Edit:
    start, end = code.span(statement)
    indent = code.text[code.line_starts[statement.lineno - 1] : start]
    if indent.strip() or code.text[end : code.line_starts[statement.end_lineno or 0]].lstrip()[:1] == ";":
        return guard_in_line(code, statement)
    return Edit(start, start, f"{_GUARD}:{_newline(code)}{indent}{indent[:4] or '    '}")


def _switch(code: Code, at: int) -> Edit:
    body = code.tree.body
    imports = [node for node in body[:at] if isinstance(node, ast.Import)]
    alias = next(
        (a.asname for node in imports for a, name in usage.imported(node) if a.asname and not name), None
    )
    lines = [f"{_GUARD}:", f"    {alias or PACKAGE}.disable_v2_behavior()"]
    if not alias:
        lines.insert(1, f"    import {PACKAGE}")
    line = (body[at - 1].end_lineno if at else body[0].lineno - 1) or 0
    offset, next_offset = code.line_starts[line : line + 2]
    before = [""] if at else []
    after = [""] if code.text[offset:next_offset].strip() else []
    return Edit(offset, offset, _newline(code).join([*before, *lines, *after, ""]))
