"""Which files are programs that need graph mode, and the lines that turn it on in them."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from pathlib import Path

from tf1_compat_rewriter import usage
from tf1_compat_rewriter.imports import Code, Edit, statements, tf1_path
from tf1_compat_rewriter.resolver import PACKAGE, join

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


def _imports(node: ast.AST) -> Iterator[str]:
    """Dotted names that may be modules. A relative one starts with its dots."""
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            yield from ("." * level + join(module or "", alias.name) for alias in names)


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)


class Script:
    """What one file does with TensorFlow."""

    def __init__(self, path: Path, code: Code) -> None:
        self.path, self.code = path, code
        self.imports = {name for node in statements(code.tree) for name in _imports(node)}
        mentioned = "tensorflow" in code.text or "tf1_compat" in code.text
        self.uses = usage.uses(code.tree) if mentioned else []

    def lines_using(self, pattern: re.Pattern[str]) -> list[int]:
        return [use.line for use in self.uses if pattern.match(use.name)]

    @functools.cached_property
    def graph_lines(self) -> set[int]:
        return {*self.lines_using(_RUNS_GRAPHS), *self.lines_using(_BUILDS_GRAPHS)}

    @property
    def runs_default_graph(self) -> bool:
        """Whether it has a session without a graph of its own. One with such a graph needs no switch."""
        spans = [
            range(node.lineno, (node.end_lineno or 0) + 1)
            for node in statements(self.code.tree)
            if isinstance(node, ast.With | ast.Assign | ast.Expr)
            and any(_OWN_GRAPH.search(ast.unparse(part)) for part in getattr(node, "items", [node]))
        ]
        return any(not any(line in span for span in spans) for line in self.lines_using(_RUNS_GRAPHS))


class Project:
    """Scripts, and the modules beside them that they import."""

    def __init__(self, scripts: Iterable[Script]) -> None:
        self._scripts: dict[Path, Script | None] = {script.path: script for script in scripts}
        self._by_name: dict[str, list[Path]] = {}
        for path in self._scripts:
            if path.suffix == ".py":
                self._by_name.setdefault(
                    path.parent.name if path.stem == "__init__" else path.stem, []
                ).append(path)
        self._find = functools.cache(self._find_modules)

    def keeps_eager(self, script: Script) -> bool:
        """Whether this is a Keras 3 program, which graph mode would break."""
        keras = any(_KERAS_3.match(name) for each in self._reach([script]) for name in each.imports)
        return keras and not script.runs_default_graph

    def graph_mode_edits(self, script: Script) -> list[Edit]:
        """The switch, under a `__main__` guard so that importing the file leaves eager execution on."""
        body = script.code.tree.body
        start = self._first_action(script)
        if start is None or script.lines_using(_CHOOSES_MODE) or self.keeps_eager(script):
            return []
        reach = self._reach([script])
        if any(each.lines_using(_EAGER) for each in reach) or not any(each.graph_lines for each in reach):
            return []

        # It goes after TensorFlow's import, but before any module of the program can build a graph.
        at = next((i for i, node in enumerate(body[:start]) if self._loads_tensorflow(script, node)), start)
        while isinstance(body[at], ast.Import | ast.ImportFrom) and not self._local_tensorflow(
            script, body[at]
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

    def _first_action(self, script: Script) -> int | None:
        """The index of the first statement that does a program's work, or None in a mere module."""
        body = script.code.tree.body
        own = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom) and self._local_tensorflow(script, node):
                own.update((alias.asname or alias.name).partition(".")[0] for alias in node.names)
        # A file that others import may well build a little at its top. Only a session makes it a program.
        if script in self._imported:
            own, lines = set(), set(script.lines_using(_RUNS_GRAPHS))
        else:
            lines = script.graph_lines | {use.line for use in script.uses if use.name == "app.run"}
        for index, node in enumerate(body):
            calls = [] if isinstance(node, _DEFINITIONS) else usage.own_nodes(node)
            bare = isinstance(node, ast.Expr) and "*" in own
            if _is_main_guard(node) or any(
                call.lineno in lines or bare or _root(call) in own
                for call in calls
                if isinstance(call, ast.Call)
            ):
                return index
        return None

    @functools.cached_property
    def _imported(self) -> set[Script]:
        scripts = [script for script in self._scripts.values() if script]
        return {
            m for s in scripts for name in s.imports for m in self._find(s.path.parent, name) if m is not s
        }

    def _loads_tensorflow(self, script: Script, statement: ast.stmt) -> bool:
        return not isinstance(statement, _DEFINITIONS) and any(
            self._local_tensorflow(script, node) or any(tf1_path(name) is not None for name in _imports(node))
            for node in statements(statement)
        )

    def _local_tensorflow(self, script: Script, node: ast.AST) -> bool:
        modules = [module for name in _imports(node) for module in self._find(script.path.parent, name)]
        return any(each.uses for each in self._reach(modules))

    def _reach(self, scripts: list[Script]) -> list[Script]:
        """`scripts`, and all that they import."""
        seen = set(scripts)
        reach = list(seen)
        for script in reach:
            new = {m for name in script.imports for m in self._find(script.path.parent, name)} - seen
            seen |= new
            reach.extend(new)
        return reach

    def _find_modules(self, folder: Path, name: str) -> list[Script]:
        """The files that importing `name` runs: from `folder`, or else from wherever in the project."""
        parts = name.lstrip(".").split(".")
        if dots := len(name) - len(name.lstrip(".")):
            roots = [folder, *folder.parents][dots - 1 : dots]
        elif parts[0] in ("tensorflow", "tf1_compat", "keras", "keras_initkit"):
            return []
        elif (folder / parts[0]).is_dir() or (folder / f"{parts[0]}.py").is_file():
            roots = [folder]
        else:
            ends = [(depth, path) for depth, part in enumerate(parts) for path in self._by_name.get(part, [])]
            bases = [
                (depth, path.parent if path.stem == "__init__" else path.with_suffix(""))
                for depth, path in ends
            ]
            roots = [base.parents[d] for d, base in bases if list(base.parts[-d - 1 :]) == parts[: d + 1]]
        bases_ = [root.joinpath(*parts[: depth + 1]) for root in set(roots) for depth in range(len(parts))]
        paths = [
            path for base in bases_ for path in (base / "__init__.py", base.with_name(f"{base.name}.py"))
        ]
        return [script for path in paths if (script := self._load(path))]

    def _load(self, path: Path) -> Script | None:
        if path not in self._scripts:
            try:
                self._scripts[path] = Script(path, Code(decode_source(path.read_bytes())))
            except (OSError, SyntaxError, ValueError):  # Its own import will say so.
                self._scripts[path] = None
        return self._scripts[path]


def _root(node: ast.AST) -> str | None:
    """The variable that an expression such as `a.b().c()` starts from."""
    while isinstance(node, ast.Call | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
