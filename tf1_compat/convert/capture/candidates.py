"""Finds a graph's inputs and its output where they are plain, and otherwise lists what they could be."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tf1_compat.convert.capture.graph_def import PLACEHOLDERS, VARIABLES, GraphDef, live_inputs, normal_ref
from tf1_compat.convert.errors import abridged
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import Ref, producer, ref

_PIPELINE = re.compile("Dequeue|GetNext")
_BOOKKEEPING = re.compile(r"(^|/)(gradients|save)(_\d+)?/|/switch_[tf]$")
_NO_VALUE = re.compile(r"^(Shape|ShapeN|Size|Rank|Assert|NoOp)$|Summary|Apply")
_NO_OUTPUT = re.compile("Assign|Scatter(Add|Sub|Update)|Switch|NextIteration|TensorArray(Write|Scatter)")
_LISTED = 12


def _not_plain(graph: GraphDef, end: str, candidates: Iterable[Ref]) -> ValueError:
    listed = abridged([graph.describe(tensor) for tensor in dict.fromkeys(candidates)], _LISTED) or "none"
    return ValueError(
        f"The graph's {end}s are not plain. Name them ({end}s=, --{end}). Candidates: {listed}."
    )


def _data(graph: GraphDef, names: Iterable[str]) -> list[Ref]:
    """The tensors by which `names` bring numbers in: from placeholders, queues and iterators."""
    nodes = [x for x in map(graph.nodes.__getitem__, names) if x.op in PLACEHOLDERS or _PIPELINE.search(x.op)]
    return [ref(x.name, i) for x in nodes for i, spec in enumerate(graph.specs(x)) if spec.dtype != "string"]


def plain_inputs(graph: GraphDef, needed: set[str], named: Mapping[str, Ref]) -> Any:
    """The placeholders that hold data. One that holds a single number wants a feed instead."""
    if keyed := {key: normal_ref(x) for key, x in named.items() if producer(x) in needed}:
        return {key: tensor for key, tensor in keyed.items() if graph.spec(tensor).shape != []}
    names = [name for name, node in graph.nodes.items() if name in needed and node.op == "Placeholder"]
    arrays = [name for name in names if graph.spec(name).shape]
    unknown = [name for name in names if graph.spec(name).shape is None]
    if not arrays and len(unknown) != 1:
        raise _not_plain(graph, "input", names + _data(graph, (x for x in graph.nodes if x in needed)))
    return arrays or unknown


def plain_output(graph: GraphDef) -> Ref:
    """The one tensor that the data and the variables lead to, and that nothing uses."""
    nodes = {
        x: node
        for x, node in graph.nodes.items()
        if not (_BOOKKEEPING.search(x) or _NO_VALUE.search(node.op))
    }
    users = defaultdict(list)  # of a node
    takers = defaultdict(list)  # of a tensor
    for name, node in nodes.items():
        for source in live_inputs(node):
            users[producer(source)].append(name)
            takers[normal_ref(source)].append(name)

    def reached(sources: Iterable[Ref]) -> set[str]:
        return ancestors((x for source in sources for x in takers[source]), lambda name: users.get(name, ()))

    data = [tensor for tensor in _data(graph, nodes) if graph.spec(tensor).shape != []]
    learned = reached(name for name, node in nodes.items() if node.op in VARIABLES) or set(nodes)
    fed = learned & (reached(data) or set(nodes))
    flowing = [name for name in nodes if name in fed]
    ends = [x for x in flowing if x not in users and not _NO_OUTPUT.search(nodes[x].op)]
    ends = [name for name in ends if nodes[name].op not in ("Exit", "Merge")] or ends
    losses = [name for name in ends if graph.spec(name).shape == []]
    if len(ends) == 1 and not losses:
        return ends[0]
    # In a training graph, the model ends where the labels join it. They tend to be made last.
    joins = []
    for labelled in (reached([x]) for x in reversed(data) if losses and graph.spec(x).shape):
        joined = (x for x in flowing if x not in labelled and not labelled.isdisjoint(users.get(x, ())))
        if join := next((x for x in joined if graph.spec(x).shape != []), None):
            joins.append(_before_reshaping(graph, join))
    raise _not_plain(graph, "output", [*joins, *sorted(ends, key=lambda x: graph.spec(x).shape == [])])


def _before_reshaping(graph: GraphDef, name: str) -> str:
    while graph.nodes[name].op in ("Reshape", "ArgMax", "Log"):
        name = producer(graph.nodes[name].input[0])
    return name
