"""Which of TensorFlow's names a file uses, through whatever aliases."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tf1_compat_rewriter.imports import tf1_path
from tf1_compat_rewriter.resolver import join

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Use(NamedTuple):
    line: int
    name: str  # without the leading "tf."


def uses(tree: ast.AST) -> list[Use]:
    found: set[Use] = set()
    scopes: list[tuple[ast.AST, dict[str, str]]] = [(tree, {})]
    while scopes:
        scope, outer = scopes.pop()
        nodes = own_nodes(scope)
        aliases = _aliases(nodes, outer)
        inner = {
            id(node.value) for node in nodes if type(node) is ast.Attribute and type(node.ctx) is ast.Load
        }
        for node in nodes:
            if isinstance(node, ast.Attribute | ast.Name):
                if type(node.ctx) is ast.Load and id(node) not in inner and (name := _resolve(node, aliases)):
                    found.add(Use(node.lineno, name))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                found.update(Use(alias.lineno, name) for alias, name in imported(node) if name)
            elif isinstance(node, FUNCTIONS):
                scopes.append((node, aliases))
    return sorted(found)


def own_nodes(scope: ast.AST) -> list[ast.AST]:
    """The nodes of `scope`, with its functions but without their contents."""
    nodes = list(ast.iter_child_nodes(scope))
    for node in nodes:
        if not isinstance(node, (ast.Name, ast.Constant, *FUNCTIONS)):
            nodes.extend(ast.iter_child_nodes(node))
    return nodes


def imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, str]]:
    """Each item of an import that comes from TF1, with its name under `tf`."""
    for alias in node.names:
        module = alias.name
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + join(node.module or "", alias.name.strip("*"))
        if (name := tf1_path(module)) is not None:
            yield alias, name


def _aliases(nodes: list[ast.AST], outer: dict[str, str]) -> dict[str, str]:
    """What the variables of one scope stand for: `tf`, `slim = tf.contrib.slim` and so on."""
    assigned = Counter(node.id for node in nodes if type(node) is ast.Name and type(node.ctx) is ast.Store)
    assigned.update(node.arg for node in nodes if type(node) is ast.arg)
    aliases = {variable: name for variable, name in outer.items() if variable not in assigned}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, name in imported(node):
                if alias.asname or isinstance(node, ast.ImportFrom):
                    aliases[alias.asname or alias.name] = name
                elif alias.name.startswith("tensorflow"):
                    aliases[alias.name.partition(".")[0]] = ""
    for node in nodes:
        if type(node) is ast.Assign and (value := _resolve(node.value, aliases)) is not None:
            aliases |= {t.id: value for t in node.targets if type(t) is ast.Name and assigned[t.id] == 1}
    return aliases


def _resolve(node: ast.AST, aliases: dict[str, str]) -> str | None:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return None
    if node.id not in aliases:
        return tf1_path(".".join([node.id, *reversed(attributes)])) if node.id == "tf1_compat" else None
    return tf1_path(".".join(filter(None, ["tensorflow", aliases[node.id], *reversed(attributes)])))
