"""Prunes a graph along with the contexts by which `tf.gradients` knows its loops and branches."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.graph_def import GraphDef
from tf1_compat.convert.capture.source import CONTEXTS, Source
from tf1_compat.convert.program import Ref, producer

_ANCHORS = ("pred_name", "pivot_name", "pivot_for_pred_name", "pivot_for_body_name")


def pruned_with_contexts(source: Source, targets: list[Ref], cuts: Collection[Ref]) -> tuple[GraphDef, Any]:
    """The graph that computes `targets`, and a `MetaGraphDef` that holds its contexts and no graph."""
    holder = _nested_contexts(source)
    needed = source.graph.needed(targets, cuts)
    _keep_those_in(holder, needed)
    anchors = [getattr(x, field) for x in _walk(holder) for field in _ANCHORS if hasattr(x, field)]
    exits = [producer(name) for x in _walk(holder) for name in getattr(x, "loop_exit_names", ())]
    exits = [
        x for x in exits if x in source.graph.nodes and producer(source.graph.nodes[x].input[0]) in needed
    ]
    graph = source.graph.pruned([*targets, *map(producer, anchors), *exits], cuts)
    graph.refuse_if_unsafe()
    for context in _walk(holder):
        _forget_missing(context, graph.nodes)
    meta = tf.compat.v1.MetaGraphDef()
    for nested in holder:
        key = CONTEXTS[nested.HasField("while_ctxt")]
        meta.collection_def[key].bytes_list.value.append(_context(nested).SerializeToString())
    return graph, meta


def _nested_contexts(source: Source) -> Any:
    """The outermost contexts, in the form in which one context lists those inside it."""
    from tensorflow.core.protobuf.control_flow_pb2 import CondContextDef

    holder = CondContextDef().nested_contexts
    for key, field in zip(CONTEXTS, ("cond_ctxt", "while_ctxt"), strict=True):
        for serialized in source.contexts.get(key, ()):
            getattr(holder.add(), field).ParseFromString(serialized)
    return holder


def _context(nested: Any) -> Any:
    return getattr(nested, nested.WhichOneof("ctxt"))


def _walk(holder: Iterable[Any]) -> Iterator[Any]:
    for context in map(_context, holder):
        yield context
        yield from _walk(context.nested_contexts)


def _keep_those_in(holder: Any, needed: set[str]) -> None:
    for index in reversed(range(len(holder))):
        context = _context(holder[index])
        values = context.values_def
        own = (x for x in values.values if x not in values.external_values)
        if any(producer(name) in needed for name in own):
            _keep_those_in(context.nested_contexts, needed)
        else:
            del holder[index]


def _forget_missing(context: Any, nodes: Collection[str]) -> None:
    values = context.values_def
    lists = [values.values, *(getattr(context, f"loop_{end}_names", []) for end in ("enter", "exit"))]
    for names in lists:
        names[:] = [name for name in names if producer(name) in nodes]
    for outer, inner in list(values.external_values.items()):
        if producer(outer) not in nodes or producer(inner) not in nodes:
            del values.external_values[outer]
            values.values[:] = [name for name in values.values if name != outer]
    if hasattr(context, "maximum_iterations_name"):
        context.maximum_iterations_name = ""
