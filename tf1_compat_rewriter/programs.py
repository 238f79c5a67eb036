"""Which files are programs that need graph mode, and the lines that turn it on in them."""

import ast
import re

from tf1_compat_rewriter import usage
from tf1_compat_rewriter.imports import Edit, statements, tf1_path
from tf1_compat_rewriter.project import Project, Script, imported_names
from tf1_compat_rewriter.resolver import PACKAGE

_RUNS_GRAPHS = re.compile(
    r"(.*Session|.*[gs]et_session|train\.Supervisor|.*learning\.train|contrib\.training\.train)\b"
)
# Code that only builds a graph may as well be an argument of `from_function`.
_BUILDS_GRAPHS = re.compile(
    r"""(get_variable|variable_scope|make_template|gradients|import_graph_def|\w+_default_graph
        |\w+_collection|\w*placeholder\w*|(global|local|model|trainable|\w*all)_variables\w*|test\.main)\b
    |layers\.|summary\.|train\.(\w+Optimizer|Saver|import_meta_graph)|nn\.(rnn_cell|\w*rnn)\b
    |contrib\.(crf|framework|layers|legacy_seq2seq|rnn|seq2seq|slim)\.
        (?!.*(initializer|orthogonal|regularizer))""",
    re.VERBOSE,
)
_DEFINITIONS = (ast.ClassDef, *usage.FUNCTIONS)
_OWN_GRAPH = re.compile(r"\.as_default\(|\bgraph\s*=(?!.*get_default_graph)")
_CHOOSES_MODE = re.compile(r".*(disable_v2_behavior|disable_eager_execution)$")
_EAGER = re.compile(r".*(enable_eager_execution|enable_v2_behavior)$")
_KERAS_3 = re.compile(r"keras(_initkit)?\b(?!\.(datasets|preprocessing|utils)\b)|tf1_compat\b(?!\.v1\b)")


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)


def _runs_default_graph(script: Script) -> bool:
    """Whether it has a session without a graph of its own. One with such a graph needs no switch."""
    spans = [
        range(node.lineno, (node.end_lineno or 0) + 1)
        for node in statements(script.code.tree)
        if isinstance(node, ast.With | ast.Assign | ast.Expr)
        and any(_OWN_GRAPH.search(ast.unparse(part)) for part in getattr(node, "items", [node]))
    ]
    return any(not any(line in span for span in spans) for line in script.lines_using(_RUNS_GRAPHS))


def _graph_lines(script: Script) -> set[int]:
    return {*script.lines_using(_RUNS_GRAPHS), *script.lines_using(_BUILDS_GRAPHS)}


def keeps_eager(project: Project, script: Script) -> bool:
    """Whether this is a Keras 3 program, which graph mode would break."""
    keras = any(_KERAS_3.match(name) for each in project.reach([script]) for name in each.imports)
    return keras and not _runs_default_graph(script)


def graph_mode_edits(project: Project, script: Script) -> list[Edit]:
    """The switch, under a `__main__` guard so that importing the file leaves eager execution on."""
    body = script.code.tree.body
    start = _first_action(project, script)
    if start is None or script.lines_using(_CHOOSES_MODE) or keeps_eager(project, script):
        return []
    reach = project.reach([script])
    if any(each.lines_using(_EAGER) for each in reach) or not any(_graph_lines(each) for each in reach):
        return []

    # It goes after TensorFlow's import, but before any module of the program can build a graph.
    at = next((i for i, node in enumerate(body[:start]) if _loads_tensorflow(project, script, node)), start)
    while isinstance(body[at], ast.Import | ast.ImportFrom) and not _local_tensorflow(
        project, script, body[at]
    ):
        at += 1
    while at and body[at - 1].end_lineno == body[at].lineno:  # Statements share a line.
        at -= 1
    imports = [node for node in body[:at] if isinstance(node, ast.Import)]
    alias = next(
        (a.asname for node in imports for a, name in usage.imported(node) if a.asname and not name), None
    )
    lines = ['if __name__ == "__main__":', f"    {alias or PACKAGE}.disable_v2_behavior()"]
    if not alias:
        lines.insert(1, f"    import {PACKAGE}")
    newline = match[0] if (match := re.search(r"\r\n|\r|\n", script.code.text)) else "\n"
    line = (body[at - 1].end_lineno if at else body[0].lineno - 1) or 0
    offset, next_offset = script.code.line_starts[line : line + 2]
    before = [""] if at else []
    after = [""] if script.code.text[offset:next_offset].strip() else []
    return [Edit(offset, offset, newline.join([*before, *lines, *after, ""]))]


def _first_action(project: Project, script: Script) -> int | None:
    """The index of the first statement that does a program's work, or None in a mere module."""
    body = script.code.tree.body
    own = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom) and _local_tensorflow(project, script, node):
            own.update((alias.asname or alias.name).partition(".")[0] for alias in node.names)
    # A file that others import may well build a little at its top. Only a session makes it a program.
    if script in project.imported:
        own, lines = set(), set(script.lines_using(_RUNS_GRAPHS))
    else:
        lines = _graph_lines(script) | {use.line for use in script.uses if use.name == "app.run"}
    for index, node in enumerate(body):
        calls = [] if isinstance(node, _DEFINITIONS) else usage.own_nodes(node)
        bare = isinstance(node, ast.Expr) and "*" in own
        if _is_main_guard(node) or any(
            call.lineno in lines or bare or _root(call) in own for call in calls if isinstance(call, ast.Call)
        ):
            return index
    return None


def _loads_tensorflow(project: Project, script: Script, statement: ast.stmt) -> bool:
    return not isinstance(statement, _DEFINITIONS) and any(
        _local_tensorflow(project, script, node)
        or any(tf1_path(name) is not None for name in imported_names(node))
        for node in statements(statement)
    )


def _local_tensorflow(project: Project, script: Script, node: ast.AST) -> bool:
    modules = project.modules(script, imported_names(node))
    return any(each.uses for each in project.reach(modules))


def _root(node: ast.AST) -> str | None:
    """The variable that an expression such as `a.b().c()` starts from."""
    while isinstance(node, ast.Call | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
