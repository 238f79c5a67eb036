"""TF2 code that needs eager execution. In graph mode some of it fails, but some gives other numbers."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tf1_compat_rewriter import habits, usage
from tf1_compat_rewriter.evidence import Evidence
from tf1_compat_rewriter.project import Script
from tf1_compat_rewriter.usage import Mark
from tf1_compat_rewriter.verdicts import Verdict, Version

_MAKES_GRAPHS = {"Graph", "InteractiveSession", "Session", "disable_eager_execution"}
_UPDATES = re.compile(r"assign(_add|_sub)?|apply_gradients|minimize|scatter_(nd_)?\w+|update_state")
_TAKES_A_MASK = re.compile(r"(math\.)?(boolean_mask|cast|count_nonzero|logical_\w+|reduce_a\w+|where)$")


def set_aside(verdicts: Mapping[Script, Verdict], evidence: Callable[[Script], Evidence]) -> None:
    """Leave alone all but the TF1 files, each with what it needs eager execution for."""
    for script, verdict in verdicts.items():
        if verdict.version is Version.TF2:
            script.leave_alone(functools.cache(functools.partial(_needs, script, evidence(script))))
        elif verdict.version is not Version.TF1:
            script.leave_alone()


def _needs(script: Script, evidence: Evidence) -> list[Mark]:
    """What graph mode would leave undone, or get wrong."""
    names = {use.name for use in evidence.uses}
    if "disable_v2_behavior" in names:
        return []
    code = script.code.whole()
    marks = list(_unknown_sizes(code.tree))
    if names & _MAKES_GRAPHS:  # It expects graphs, though with TF2's shapes.
        return marks
    masks = {use.line for use in evidence.uses if _TAKES_A_MASK.match(use.name)}
    has_keras = any("keras" in name for name in (*script.imports, *(use.name for use in evidence.uses)))
    marks += evidence.eager
    for scope in ast.walk(code.tree):
        if isinstance(scope, ast.Module | ast.FunctionDef):
            traced = habits.is_traced(scope)
            marks += _in_scope(usage.own_nodes(scope), masks, traced=traced, has_keras=has_keras)
    return sorted(marks)


def _unknown_sizes(tree: ast.Module) -> Iterator[Mark]:
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ast.Subscript(ast.Attribute(attr="shape")), [ast.Is() | ast.IsNot()]):
                yield Mark(node.lineno, "`shape[i] is None`, which in graph mode is never true")


def _in_scope(nodes: list[ast.AST], masks: set[int], *, traced: bool, has_keras: bool) -> Iterator[Mark]:
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.lineno in masks]
    given = [node.args[0] for node in calls if node.args] + [node.args[1] for node in calls if node.args[1:]]
    names = {node.id for node in given if isinstance(node, ast.Name)}
    for node in nodes:
        match node:
            case ast.Expr(ast.Call(ast.Attribute(attr=name))) if not traced and _UPDATES.fullmatch(name):
                yield Mark(node.lineno, f".{name}(), which a graph would never run")
            case ast.Call(ast.Attribute(attr="fit" | "predict" | "train_on_batch" as name)) if has_keras:
                yield Mark(node.lineno, f"Keras 3's .{name}()")
            case ast.Assign([ast.Name(name)], value) if name in names:
                given.append(value)
    for mask in given:
        for part in ast.walk(mask):
            if isinstance(part, ast.Compare) and isinstance(part.ops[0], ast.Eq | ast.NotEq):
                yield Mark(part.lineno, "== or !=, which in a graph compares tensors by identity")


def guard(tree: ast.Module, marks: list[Mark], path: str) -> None:
    """Make each function that holds a mark, or else each top-level statement, refuse to run in graph mode."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    guarded: dict[ast.stmt, Mark] = {}
    for mark in marks:
        around = [node for node in [*tree.body, *functions] if mark.line in usage.lines_of(node)]
        guarded.setdefault(around[-1], mark)
    for node, mark in guarded.items():
        message = (
            f"{path}:{mark.line}: this TF2 code needs eager execution for {mark.text}, and the TF1 program "
            "has switched that off. Run it in a process of its own, or give the TF1 code a tf.Graph and "
            "keep eager execution on."
        )
        module = f"__import__({__name__!r}, fromlist=['*'])"
        if isinstance(node, ast.FunctionDef):
            node.decorator_list.append(_at(node, f"{module}.only_eager({message!r})").value)
        else:
            tree.body.insert(tree.body.index(node), _at(node, f"{module}.require_eager({message!r})"))


def _at(place: ast.stmt, source: str) -> Any:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def require_eager(message: str) -> None:
    import tensorflow

    if not tensorflow.compat.v1.executing_eagerly_outside_functions():
        raise RuntimeError(message)


def only_eager(message: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            require_eager(message)
            return function(*args, **kwargs)

        return checked

    return decorate
