"""Finds subgraphs.

A pattern is a tuple of an op and the patterns of its inputs, a list of alternatives, a number that a
constant must equal, or a name that captures a tensor. A name that repeats must capture the same one.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Ref

Found = dict[str, Ref]

_SYNONYMS = {"AddV2": "Add", "Div": "RealDiv", "BatchMatMulV2": "BatchMatMul"}
_COMMUTATIVE = ("Add", "Mul")


def match(graph: Graph, tensor: Ref, pattern: Any, **captured: Ref) -> Found | None:
    return next(_matches(graph, graph.resolve(tensor), pattern, captured), None)


def _matches(graph: Graph, tensor: Ref, pattern: Any, found: Found) -> Iterator[Found]:
    if isinstance(pattern, str):
        if found.get(pattern, tensor) == tensor:
            yield found | {pattern: tensor}
    elif isinstance(pattern, list):
        for alternative in pattern:
            yield from _matches(graph, tensor, alternative, found)
    elif isinstance(pattern, tuple):
        node, (op, *parts) = graph.node(tensor), pattern
        op, _, name = op.partition(" as ")
        if _SYNONYMS.get(node.op, node.op) == op and len(node.inputs) == len(parts) and tensor == node.name:
            inputs = graph.inputs(node)
            for named in _matches(graph, tensor, name, found) if name else [found]:
                for order in (inputs, inputs[::-1]) if op in _COMMUTATIVE else (inputs,):
                    yield from _all_match(graph, order, parts, named)
    elif (value := scalar(graph, tensor)) is not None and math.isclose(value, pattern, rel_tol=1e-6):
        yield found


def _all_match(
    graph: Graph, tensors: Sequence[Ref], patterns: Sequence[Any], found: Found
) -> Iterator[Found]:
    if not tensors:
        yield found
        return
    for extended in _matches(graph, tensors[0], patterns[0], found):
        yield from _all_match(graph, tensors[1:], patterns[1:], extended)


def scalar(graph: Graph, tensor: Ref) -> float | None:
    value = graph.constant(tensor)
    return None if value is None or value.ndim else float(value)
