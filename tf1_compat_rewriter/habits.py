"""Signs of a version that lie in what a file does with values, and not in the names that it uses."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from tf1_compat_rewriter import usage
from tf1_compat_rewriter.imports import Code
from tf1_compat_rewriter.usage import Mark, Use
from tf1_compat_rewriter.verdicts import Version

_EVEN_SHARE = 0.5  # Few networks keep less than half of their units, or drop more.
_OPPOSITE = {Version.TF1: Version.TF2, Version.TF2: Version.TF1}
_DATASET = re.compile(r"data\.\w*Dataset\b")
_TENSOR = re.compile(r"(Variable|constant|(math\.)?reduce_\w+)$")

Values = dict[str, list[ast.expr | None]]  # all that each variable is given, with None where that is unknown


def dropout_readings(tree: ast.Module, uses: list[Use]) -> dict[ast.expr, Version]:
    """TF1 for each argument of a dropout that reads as the share to keep, and TF2 for the share to drop."""
    lines = {use.line for use in uses if use.name == "nn.dropout"}
    nodes = list(ast.walk(tree))
    values = _values(nodes)
    readings = {}
    for node in nodes:
        match node:
            case ast.Call(function, [_, share, *_]) if node.lineno in lines:
                is_alias = isinstance(function, ast.Name) and function.id in values
                if is_alias or ast.unparse(function).endswith("dropout"):
                    readings[share] = _reading(share, values)
    return {share: reading for share, reading in readings.items() if reading}


def _reading(share: ast.expr | None, values: Values) -> Version | None:
    match share:
        case ast.Constant(float(number)) if number != _EVEN_SHARE:
            return Version.TF2 if number < _EVEN_SHARE else Version.TF1
        case ast.BinOp(ast.Constant(1), ast.Sub(), rest):
            reading = _reading(rest, values)
            return reading and _OPPOSITE[reading]
        case ast.Name(name) | ast.Attribute(attr=name):
            given = {_reading(value, {}) for value in values.get(name, ()) if isinstance(value, ast.Constant)}
            if len(given) == 1 and None not in given:
                return given.pop()
            return Version.TF1 if "keep" in name.lower() else Version.TF2 if "rate" in name.lower() else None
    return None


def may_read_eagerly(text: str, uses: list[Use]) -> bool:
    """A quick test, which spares most files the search of `eager_reads`."""
    converts = "float(" in text or "int(" in text.replace("print(", "")
    return any(_DATASET.match(use.name) or (converts and _TENSOR.match(use.name)) for use in uses)


def eager_reads(tree: ast.Module, uses: list[Use]) -> Iterator[Mark]:
    """Loops over a dataset, and tensors that are made Python numbers. A plain graph allows neither."""
    scopes = [node for node in ast.walk(tree) if isinstance(node, ast.Module | ast.FunctionDef)]
    for nodes in (usage.own_nodes(scope) for scope in scopes if not is_traced(scope)):
        values = _values(nodes)
        for node in nodes:
            match node:
                case ast.For(iter=items) if _is_made_by(_DATASET, items, values, uses):
                    yield Mark(node.lineno, "a loop over a dataset")
                case ast.Call(ast.Name("float" | "int" as kind), [value]):
                    if _is_made_by(_TENSOR, value, values, uses):
                        yield Mark(node.lineno, f"{kind}() of a tensor")


def is_traced(scope: ast.AST) -> bool:
    """Whether it is a `tf.function`, where AutoGraph makes eager code work in a graph."""
    return any("function" in ast.unparse(each) for each in getattr(scope, "decorator_list", ()))


def _is_made_by(maker: re.Pattern[str], node: ast.expr | None, values: Values, uses: list[Use]) -> bool:
    """Whether `node` is a call of a name that `maker` matches, or a variable that is given nothing else."""
    match node:
        case ast.Name(name) if name in values:
            return all(_is_made_by(maker, value, {}, uses) for value in values[name])
        case ast.Call(ast.Attribute(owner, "batch" | "map" | "repeat" | "shuffle" | "take")):
            return _is_made_by(maker, owner, values, uses)
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name)):
            called = (use.name for use in uses if use.line == node.lineno and use.arguments)
            return any(maker.match(each) and each.rpartition(".")[2] == name for each in called)
    return False


def affected_definitions(code: Code, marks: list[Mark]) -> set[str]:
    """The file's functions and classes that hold one of `marks`, or that name another such."""
    definitions = [node for node in code.tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    affected = [node.name for node in definitions if any(mark.line in usage.lines_of(node) for mark in marks)]
    words = {node.name: set(re.findall(r"\w+", code.source(node))) for node in definitions if affected}
    for name in affected:
        affected += [user for user, named in words.items() if name in named and user not in affected]
    return set(affected)


def _values(nodes: list[ast.AST]) -> Values:
    known: dict[ast.AST, ast.expr] = {}
    for node in nodes:
        if isinstance(node, ast.Assign):
            known |= dict.fromkeys(node.targets, node.value)
        elif isinstance(node, ast.arguments):
            known |= zip(reversed(node.args), reversed(node.defaults), strict=False)
    values: Values = defaultdict(list)
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                values[name].append(known.get(node))
    return dict(values)
