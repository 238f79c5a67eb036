"""Which files are programs that need graph mode, and by which of their statements."""

import ast
import re

from tf1_compat_rewriter import usage
from tf1_compat_rewriter.imports import statements, tf1_path
from tf1_compat_rewriter.project import Project, Script, imported_names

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
# Under eager execution these train by TF2's rules.
_KERAS_MODELS = re.compile(r"(python\.)?keras\.(Model|Sequential|models\.|applications\.)")
_OWN_GRAPH = re.compile(r"\.as_default\(|\bgraph\s*=(?!.*get_default_graph)")
_CHOOSES_MODE = re.compile(r".*(disable_v2_behavior|disable_eager_execution)$")
_EAGER = re.compile(r".*(enable_eager_execution|enable_v2_behavior)$")
_PUT_BACK = re.compile(r"scipy\.misc\.|collections\.(Callable|\w*(Itera|Mapping|Sequence|Set))")
_TESTS = re.compile(r"conftest|test_.*|.*_test")  # A runner imports these, so they are never `__main__`.
KERAS = re.compile(r"keras\b(?!\.(datasets|preprocessing|utils)\b)")
_OURS = re.compile(r"keras_initkit\b|tf1_compat\b(?!\.v1\b)")


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and any(
        isinstance(part, ast.Constant) and part.value == "__main__" for part in ast.walk(node.test)
    )


def runs_default_graph(script: Script) -> bool:
    """Whether it has a session without a graph of its own. One with such a graph needs no switch."""
    if not (sessions := script.lines_using(_RUNS_GRAPHS)):
        return False
    code, spans = script.code.whole(), []
    for node in statements(code.tree):
        if isinstance(node, ast.With | ast.Assign | ast.Expr):
            parts = [item.context_expr for item in node.items] if isinstance(node, ast.With) else [node]
            if any(_OWN_GRAPH.search(code.source(part)) for part in parts):
                spans.append(usage.lines_of(node))
    return any(not any(line in span for span in spans) for line in sessions)


def graph_lines(script: Script) -> set[int]:
    models = [] if ".numpy()" in script.code.text else script.lines_using(_KERAS_MODELS)
    return {*script.lines_using(_RUNS_GRAPHS), *script.lines_using(_BUILDS_GRAPHS), *models}


def wants_graph_mode(script: Script) -> bool:
    return bool(graph_lines(script)) or chooses_graph_mode(script)


def chooses_graph_mode(script: Script) -> bool:
    return bool(script.lines_using(_CHOOSES_MODE))


def _wants_eager(script: Script) -> bool:
    return bool(script.lines_using(_EAGER))


def is_left_alone(script: Script) -> bool:
    return script.is_left_alone


def _reaches_eager_code(project: Project, script: Script) -> bool:
    has_tf2 = project.reaches(script, is_left_alone)
    return has_tf2 and any(module.needs_eager for module in project.imported_by([script]))


def _is_in_graph_mode(script: Script) -> bool:
    return chooses_graph_mode(script) or runs_default_graph(script)


def _uses_keras_3(script: Script) -> bool:
    return any(map(KERAS.match, script.imports)) or _uses_us(script)


def _uses_us(script: Script) -> bool:
    return any(map(_OURS.match, script.imports))


def uses_tf1(script: Script) -> bool:
    return bool(script.uses)


def _is_of_its_day(script: Script) -> bool:
    return uses_tf1(script) or "scipy.misc" in script.imports or any(map(_PUT_BACK.match, script.imports))


def keeps_eager(project: Project, script: Script) -> bool:
    """Whether this is a program of Keras 3 or TensorFlow 2, which graph mode would break."""
    reads_tensors = ".numpy()" in script.code.text and project.reaches(script, is_left_alone)
    if reads_tensors or _reaches_eager_code(project, script):
        return not (script.uses and project.reaches(script, _is_in_graph_mode))
    if not project.reaches(script, _uses_keras_3) or runs_default_graph(script):
        return False
    # A bare `import keras` may date from Keras 2, in which case a module's own switch decides.
    return project.reaches(script, _uses_us) or not project.reaches(script, chooses_graph_mode)


def settings_end(project: Project, script: Script) -> int:
    """The last line that sets an environment variable before the script loads TensorFlow, or 0."""
    last = 0
    for node in script.code.tree.body:
        if _loads_tensorflow(project, script, node):
            return last if last < node.lineno else 0
        if not isinstance(node, usage.DEFINITIONS) and re.search(r"\benviron[.[]", script.code.source(node)):
            last = node.end_lineno or 0
    return 0


def own_switches(script: Script) -> list[ast.stmt]:
    """The statements with which the file turns on graph mode as soon as it is imported."""
    lines = script.lines_using(_CHOOSES_MODE) if not _TESTS.fullmatch(script.path.stem) else []
    found: list[ast.stmt] = []
    for top in script.code.tree.body if lines else []:
        for node in statements(
            top, skip=lambda node: isinstance(node, usage.DEFINITIONS) or is_main_guard(node)
        ):
            match node:
                case ast.Expr(ast.Call(function, []), lineno=line) if line in lines:
                    found += [node] if _CHOOSES_MODE.match(script.code.source(function)) else []
    return found


def is_importable(project: Project, script: Script) -> bool:
    """Whether the file leaves a program's work to a `__main__` guard, if it does any."""
    start = _first_action(project, script)
    return start is None or is_main_guard(script.code.tree.body[start])


def switch_position(project: Project, script: Script) -> int | None:
    """The index of the statement that a new switch must precede, or None if the file needs none.

    It goes after TensorFlow's import, but before any module of the program can build a graph.
    """
    if chooses_graph_mode(script) or project.reaches(script, _wants_eager):
        return None
    start = _first_action(project, script) if project.reaches(script, wants_graph_mode) else None
    if start is None or keeps_eager(project, script):
        return None
    body = script.code.tree.body
    at = next((i for i, node in enumerate(body[:start]) if _loads_tensorflow(project, script, node)), start)
    while isinstance(body[at], ast.Import | ast.ImportFrom) and not _needs_switch(project, script, body[at]):
        at += 1
    while at and body[at - 1].end_lineno == body[at].lineno:  # Statements share a line.
        at -= 1
    return at


def _first_action(project: Project, script: Script) -> int | None:
    """The index of the first statement that does a program's work, or None in a mere module."""
    body = script.code.tree.body
    own = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom) and _local_tensorflow(project, script, node):
            own.update((alias.asname or alias.name).partition(".")[0] for alias in node.names)
    # A file that others import may well build a little at its top. Only a session makes it a program.
    if project.importers(script):
        own, lines = set(), set(script.lines_using(_RUNS_GRAPHS))
    else:
        lines = graph_lines(script) | {use.line for use in script.uses if use.name == "app.run"}
    for index, node in enumerate(body):
        calls = [] if isinstance(node, usage.DEFINITIONS) else usage.own_nodes(node)
        bare = isinstance(node, ast.Expr) and "*" in own
        if is_main_guard(node) or any(
            call.lineno in lines or bare or _root(call) in own for call in calls if isinstance(call, ast.Call)
        ):
            return index
    return None


def _loads_tensorflow(project: Project, script: Script, statement: ast.stmt) -> bool:
    return not isinstance(statement, usage.DEFINITIONS) and any(
        _needs_switch(project, script, node)
        or any(tf1_path(name) is not None for name in imported_names(node))
        for node in statements(statement)
    )


def _local_tensorflow(project: Project, script: Script, node: ast.AST) -> bool:
    return any(project.reaches(each, uses_tf1) for each in project.modules(script, imported_names(node)))


def _needs_switch(project: Project, script: Script, node: ast.AST) -> bool:
    """Whether this import needs the switch: it runs TF1 code, or takes a name that the switch puts back."""
    names = list(imported_names(node))
    return any(map(_PUT_BACK.match, names)) or any(
        project.reaches(each, _is_of_its_day) for each in project.modules(script, names)
    )


def _root(node: ast.AST) -> str | None:
    """The variable that an expression such as `a.b().c()` starts from."""
    while isinstance(node, ast.Call | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
