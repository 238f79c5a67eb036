"""What a traced TensorFlow step holds: its operations, its random streams, and the variables it writes."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

# Operations whose effect lies outside any variable, so that it can't be taken back.
_SIDE_EFFECT = re.compile(
    r"(Eager)?PyFunc|Print(V2)?|Write\w+|Save\w*|Queue\w+|IteratorGetNext\w*|LookupTable(Insert|Remove|Import)\w*"
)
_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")


def fingerprint(function: Any) -> Counter[Any]:
    """The operations and constants of a concrete function, whatever their names."""
    contents = Counter((node.op, *_numbers_in(node)) for node in _nodes(function.graph.as_graph_def()))
    constants = [x for x in function.graph.external_captures if x.dtype.is_numeric or x.dtype.is_bool]
    return contents + Counter(zlib.crc32(x.numpy().tobytes()) for x in constants)


def has_seeded_streams(function: Any) -> bool:
    """Whether it calls `tf.random` under a seed. Each function then counts its own place in the stream."""
    nodes = [node for node in _nodes(function.graph.as_graph_def()) if "seed2" in node.attr]
    return any(node.attr["seed"].i or node.attr["seed2"].i for node in nodes)


def written_variables(function: Any) -> list[Any]:
    written = {id(handle) for handle, inside in function.graph.captures if _is_written(inside)}
    copies = [copy for variable in function.variables for copy in getattr(variable, "values", [variable])]
    return [variable for variable in copies if id(variable.handle) in written]


def without_side_effects(function: Any) -> Callable[[Any], Any] | None:
    """A function of a batch that gives the last output of `function`, or None if that needs them."""
    graph_def = function.graph.as_graph_def()
    effects = [node for node in _nodes(graph_def) if _SIDE_EFFECT.fullmatch(node.op)]
    if not effects:
        return lambda batch: tf.nest.flatten(function(batch))[-1]
    operations = [op for op in function.graph.get_operations() if _SIDE_EFFECT.fullmatch(op.type)]
    if len(operations) < len(effects) or any(
        output.consumers() for op in operations for output in op.outputs
    ):
        return None  # One lies in a loop or a branch, or the step uses its result.
    for node in effects:
        node.op, node.input[:] = "NoOp", [name for name in node.input if name.startswith("^")]
        node.ClearField("attr")

    @tf.function(input_signature=function.structured_input_signature[0], autograph=False)
    def run(batch: Any) -> Any:
        arguments = [x for x in tf.nest.flatten(batch, expand_composites=True) if x is not None]
        captures = map(tf.convert_to_tensor, function.captured_inputs)
        inputs = dict(zip((x.name for x in function.inputs), [*arguments, *captures], strict=True))
        return tf.graph_util.import_graph_def(graph_def, inputs, [function.outputs[-1].name])[0]

    return run


def _nodes(graph_def: Any) -> Iterator[Any]:
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def _numbers_in(node: Any) -> Iterator[Any]:
    for name, attribute in sorted(node.attr.items()):
        kind = attribute.WhichOneof("value")
        if kind in ("i", "f", "b", "type") and not name.startswith("_"):
            yield getattr(attribute, kind)
        elif kind == "tensor" and attribute.tensor.dtype != tf.string.as_datatype_enum:
            yield zlib.crc32(attribute.tensor.SerializeToString())


def _is_written(handle: Any) -> bool:
    return handle.dtype == tf.resource and not all(_only_reads(op, handle) for op in handle.consumers())


def _only_reads(op: Any, handle: Any) -> bool:
    """A call, a loop or a branch lists the inputs that it only reads."""
    if op.type in _READS:
        return True
    read_only = op.node_def.attr["_read_only_resource_inputs"].list.i
    return all(index in read_only for index, x in enumerate(op.inputs) if x is handle)
