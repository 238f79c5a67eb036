"""Keeps `tf.Assert` and `tf.check_numerics`, where they test the data outside any loop or branch.

An assertion never stops a conversion: one whose condition can't be converted is left out.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tf1_compat.convert.capture.dataflow import Dataflow
from tf1_compat.convert.capture.graph_def import GraphDef, fed, normal_ref
from tf1_compat.convert.ops import LOWERINGS
from tf1_compat.convert.program import Ref, producer

_CHECKS = ("Assert", "CheckNumerics")
_PLAIN = frozenset({"ConcatV2", "Const", "Identity"})
_ENTRIES = ("Enter", "Switch")  # what brings a tensor into a loop or a branch


class Assertion(NamedTuple):
    op: str
    name: str
    tensor: Ref  # the condition, or the numbers that must be finite
    text: str


def find(graph: GraphDef, targets: Sequence[Ref], cuts: Collection[Ref]) -> Iterator[Assertion]:
    """Those that TF1 would run for `targets`."""
    if not any(node.op in _CHECKS for node in graph.nodes.values()):
        return
    needed = graph.needed(targets, cuts)
    for node in (graph.nodes[name] for name in sorted(needed)):
        if node.op not in _CHECKS:
            continue
        tensor = normal_ref(node.input[0])
        # `tf.Assert` puts itself in a branch that is taken when the condition fails.
        if (
            node.op == "Assert"
            and "AssertGuard" in node.name
            and graph.nodes[producer(tensor)].op == "Switch"
        ):
            tensor = normal_ref(graph.nodes[producer(tensor)].input[0])
        if tensor in cuts:
            yield Assertion(node.op, node.name, fed(tensor), _text(graph, node))
        elif not graph.nodes[producer(tensor)].op.endswith(_ENTRIES):
            added = {graph.nodes[name].op for name in graph.needed([tensor], cuts, needed) - needed}
            if added <= LOWERINGS.keys() - {"Variable"} | _PLAIN:
                yield Assertion(node.op, node.name, tensor, _text(graph, node))


def _text(graph: GraphDef, node: Any) -> str:
    """What its author wrote for it to say."""
    if node.op == "CheckNumerics":
        words = [b"A tensor has NaN or infinite values.", node.attr["message"].s]
    else:
        sources = (graph.nodes.get(producer(source)) for source in node.input[1:])
        words = [x for s in sources if s and s.op == "Const" for x in s.attr["value"].tensor.string_val]
    return " ".join(word.decode(errors="replace") for word in words if word)


def lowered(flow: Dataflow, assertions: Sequence[Assertion]) -> list[Ref]:
    """A `Check` node for each assertion that applies to every call in this mode."""
    graph, checks = flow.graph, []
    for assertion, value in zip(assertions, flow.tensors(x.tensor for x in assertions), strict=True):
        if value is None or graph.is_hosted(value) or graph.contexts[graph.node(value).name]:
            continue
        if any(node.name in graph.flaws for node in graph.needed([value])):
            continue
        emit = graph.emitter(f"{assertion.name}..check", ())
        holds = emit("IsFinite", value) if assertion.op == "CheckNumerics" else value
        checks.append(
            emit("Check", holds, message=f"The graph's check {assertion.name!r} failed. {assertion.text}")
        )
    return checks
