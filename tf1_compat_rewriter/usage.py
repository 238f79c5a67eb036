"""Which of TensorFlow's names a file uses, through whatever aliases."""

import ast
import enum
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from tf1_compat_rewriter.imports import tf1_path
from tf1_compat_rewriter.resolver import PACKAGE, join

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.ClassDef, *FUNCTIONS)
_IMPORTS = (ast.Import, ast.ImportFrom)
_LEAVES = {ast.Name, ast.Constant, *FUNCTIONS}


class Origin(enum.Enum):
    """The module through which a name is reached."""

    TENSORFLOW = "tensorflow"
    COMPAT = "tensorflow.compat.v1"
    UPGRADED = "tf1_compat.v1"


class Arguments(NamedTuple):
    positional: int  # more than any function takes, if some are starred
    keywords: tuple[str, ...]


class Use(NamedTuple):
    line: int
    name: str  # without the leading "tf."
    origin: Origin
    arguments: Arguments | None = None  # where it is called
    is_import: bool = False


class Mark(NamedTuple):
    """Something on one line, in words that can follow the file's name."""

    line: int
    text: str


def uses(tree: ast.AST, given: dict[str, str] | None = None) -> list[Use]:
    """`given` has the variables that stand for TensorFlow though the file imports none."""
    found: set[Use] = set()
    scopes: list[tuple[ast.AST, dict[str, str]]] = [(tree, given or {})]
    while scopes:
        scope, outer = scopes.pop()
        nodes = own_nodes(scope)
        aliases = _aliases(nodes, outer)
        inner = {
            id(node.value) for node in nodes if type(node) is ast.Attribute and type(node.ctx) is ast.Load
        }
        calls = {id(node.func): node for node in nodes if type(node) is ast.Call}
        for node in nodes:
            if type(node) is ast.Attribute or type(node) is ast.Name:
                if type(node.ctx) is ast.Load and id(node) not in inner and (full := _resolve(node, aliases)):
                    found.add(_use(node.lineno, full, calls.get(id(node))))
            elif isinstance(node, _IMPORTS):
                found.update(
                    _use(alias.lineno, full)._replace(is_import=alias.name != "*")
                    for alias, full in _imported_in_full(node)
                )
            elif isinstance(node, FUNCTIONS):
                scopes.append((node, aliases))
    return sorted((use for use in found if use.name), key=lambda use: (use.line, use.name))


def origin_of(full_name: str) -> Origin:
    if ".compat.v1" in full_name:
        return Origin.COMPAT
    return Origin.UPGRADED if full_name.startswith(PACKAGE) else Origin.TENSORFLOW


def _use(line: int, full_name: str, call: ast.Call | None = None) -> Use:
    arguments = None
    if call:
        starred = any(type(argument) is ast.Starred for argument in call.args)
        keywords = tuple(keyword.arg for keyword in call.keywords if keyword.arg)
        arguments = Arguments(sys.maxsize if starred else len(call.args), keywords)
    return Use(line, tf1_path(full_name) or "", origin_of(full_name), arguments)


def lines_of(node: Any) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def own_nodes(scope: ast.AST) -> list[ast.AST]:
    """The nodes of `scope`, with its functions but without their contents."""
    nodes = list(ast.iter_child_nodes(scope))
    for node in nodes:
        if type(node) not in _LEAVES:
            for field in node._fields:  # `ast.iter_child_nodes`, whose generators would take most of the time
                value = getattr(node, field, None)
                if type(value) is list:
                    nodes += [item for item in value if isinstance(item, ast.AST)]
                elif field != "ctx" and isinstance(value, ast.AST):
                    nodes.append(value)
    return nodes


def imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, str]]:
    """Each item of an import that comes from TF1, with its name under `tf`."""
    return ((alias, tf1_path(full) or "") for alias, full in _imported_in_full(node))


def _imported_in_full(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, str]]:
    for alias in node.names:
        module = alias.name
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + join(node.module or "", alias.name.strip("*"))
        if tf1_path(module) is not None:
            yield alias, module


def _aliases(nodes: list[ast.AST], outer: dict[str, str]) -> dict[str, str]:
    """What the variables of one scope stand for: `tf`, `slim = tf.contrib.slim` and so on."""
    assigned = Counter(node.id for node in nodes if type(node) is ast.Name and type(node.ctx) is ast.Store)
    assigned.update(node.arg for node in nodes if type(node) is ast.arg)
    aliases = {variable: name for variable, name in outer.items() if variable not in assigned}
    bound = set()
    for node in nodes:
        if isinstance(node, _IMPORTS):
            for alias, name in _imported_in_full(node):
                if alias.asname or isinstance(node, ast.ImportFrom):
                    variable = alias.asname or alias.name
                    # Files that run on both versions try compat.v1, and fall back on the plain import.
                    if not (name == "tensorflow" and variable in bound):
                        aliases[variable] = name
                    bound.add(variable)
                elif alias.name.startswith("tensorflow"):
                    aliases[alias.name.partition(".")[0]] = "tensorflow"
    for node in nodes:
        if type(node) is ast.Assign and (value := _resolve(node.value, aliases)) is not None:
            aliases |= {t.id: value for t in node.targets if type(t) is ast.Name and assigned[t.id] == 1}
    return aliases


def _resolve(node: ast.AST, aliases: dict[str, str]) -> str | None:
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    if type(node) is ast.Name:
        start = aliases.get(node.id, node.id if node.id == "tf1_compat" else None)
    else:
        start = _imported_by_call(node)
    if start is None:
        return None
    full_name = ".".join([start, *reversed(attributes)])
    return None if tf1_path(full_name) is None else full_name


def _imported_by_call(node: ast.AST) -> str | None:
    match node:
        case ast.Call(
            ast.Name("import_module") | ast.Attribute(attr="import_module"), [ast.Constant(str(name))]
        ):
            return name
        case ast.Call(ast.Name("__import__"), [ast.Constant("tensorflow")]):
            return "tensorflow"
    return None
