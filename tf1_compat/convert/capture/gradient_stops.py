"""Marks the nodes at which TF1 stopped a gradient, though the graph has no `StopGradient` there.

A loop's `back_prop=False` is recorded in its context, which a live graph and a `.meta` file keep in a
collection. The mark is TensorFlow's own for an overridden gradient, so a session honours it too.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tf1_compat._tensorflow import control_flow_protos, tf
from tf1_compat.convert.capture.graph_def import OWN_GRADIENT, GraphDef
from tf1_compat.convert.program import producer

_LAST_TF1_GRAPH = 134  # the version of the graphs that 1.15 writes
_GAINED_A_GRADIENT = frozenset({"EuclideanNorm"})  # in TensorFlow 2


def mark_gradient_stops(graph: GraphDef, contexts: Mapping[str, Iterable[bytes]]) -> None:
    """`contexts` has the serialized contexts of the loops and the conditions, by their collection's key."""
    keys, protos = tf.compat.v1.GraphKeys, control_flow_protos()
    kinds = {keys.WHILE_CONTEXT: protos.WhileContextDef, keys.COND_CONTEXT: protos.CondContextDef}
    outermost = [kind.FromString(item) for key, kind in kinds.items() for item in contexts[key]]
    names = {producer(tensor) for tensor in _exits_without_gradient(outermost)}
    if graph.proto.versions.producer <= _LAST_TF1_GRAPH:
        names.update(name for name, node in graph.nodes.items() if node.op in _GAINED_A_GRADIENT)
    for name in names & graph.nodes.keys():
        graph.nodes[name].attr[OWN_GRADIENT].s = b"StopGradient"


def _exits_without_gradient(contexts: Iterable[Any]) -> Iterator[str]:
    for context in contexts:
        if not getattr(context, "back_prop", True):
            yield from context.loop_exit_names
        nested = [getattr(inner, inner.WhichOneof("ctxt")) for inner in context.nested_contexts]
        yield from _exits_without_gradient(nested)
