"""Tells a frozen graph's moving statistics from its weights, by what a normalization does with them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from tf1_compat.convert.capture.graph_def import GraphDef
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import producer

_COPIES = frozenset({"Cast", "ExpandDims", "Identity", "Merge", "Reshape", "Squeeze", "Switch"})
_SCALINGS = frozenset({"Div", "Mul", "RealDiv"})


def stored_statistics(graph: GraphDef, variables: Collection[str]) -> set[str]:
    """Those of `variables` that serve a batch norm as its mean or its variance."""
    nodes, users = graph.nodes, defaultdict(list)
    for node in nodes.values():
        for source in node.input:
            users[producer(source)].append(node)

    def copied(name: str) -> list[str]:
        node = nodes[name]
        inputs = (node.input if node.op == "Merge" else node.input[:1]) if node.op in _COPIES else []
        return [x for x in map(producer, inputs) if x in nodes]

    def behind(tensors: Iterable[str]) -> set[str]:
        return ancestors((x for x in map(producer, tensors) if x in nodes), copied).intersection(variables)

    def operands(node: Any, *ops: str) -> list[Any]:
        return [nodes[x] for x in map(producer, node.input) if x in nodes and nodes[x].op in ops]

    found = behind(
        x for node in nodes.values() if node.op.startswith("FusedBatchNorm") for x in node.input[3:5]
    )
    for root in (node for node in nodes.values() if node.op in ("Rsqrt", "Sqrt")):
        if variance := behind(x for padded in operands(root, "Add", "AddV2") for x in padded.input):
            names = ancestors([root.name], lambda x: [y.name for y in users[x] if y.op in _SCALINGS])
            scalings = [nodes[name] for name in names]
            # The mean is subtracted before the scaling, or is scaled and then subtracted.
            factors = scalings + [x for node in scalings for x in operands(node, *_SCALINGS)]
            before = [x.input[1] for node in factors for x in operands(node, "Sub")]
            subtracted = (
                x for x in scalings if any(y.op == "Sub" and y.input[1] == x.name for y in users[x.name])
            )
            found |= variance | behind([*before, *(source for node in subtracted for source in node.input)])
    return found
