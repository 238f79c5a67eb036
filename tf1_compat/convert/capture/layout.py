"""Lets a graph that was trained with channels first run on a CPU, whose kernels lack that layout."""

from typing import Any

import numpy as np

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.graph_def import SHAPES, GraphDef

_PER_AXIS = ("dilations", "explicit_paddings", "ksize", "strides")


def with_channels_last(graph: GraphDef) -> GraphDef:
    """A copy in which each op with channels first stands between two transposes."""
    proto = type(graph.proto)()
    proto.CopyFrom(graph.proto)
    moved = {node.name for node in proto.node if _has_channels_first(node)}
    for node in list(proto.node):
        # The transpose takes over the node's name, and with it its first output.
        node.input[:] = [x.replace(":", "..last:") if x.partition(":")[0] in moved else x for x in node.input]
        if node.name in moved:
            _move_channels(proto, node)
    return GraphDef(proto)


def _has_channels_first(node: Any) -> bool:
    is_first = "data_format" in node.attr and node.attr["data_format"].s in (b"NCHW", b"NCDHW")
    return is_first and node.op != "BiasAdd"


def _move_channels(proto: Any, node: Any) -> None:
    name, layout = node.name, node.attr["data_format"].s
    order = [0, *range(2, len(layout)), 1]

    def constant(role: str, value: Any) -> str:
        added = proto.node.add(name=f"{name}..{role}", op="Const", input=[f"^{data.partition(':')[0]}"])
        added.attr["dtype"].type = tf.int32.as_datatype_enum
        added.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.int32))
        return added.name

    def add(op: str, called: str, *inputs: str, **types: int) -> str:
        added = proto.node.add(name=called, op=op, input=inputs)
        for key, number in types.items():
            added.attr[key].type = number
        return called

    position, dtype, int32 = 2 * ("Backprop" in node.op), node.attr["T"].type, tf.int32.as_datatype_enum
    data = node.input[position]
    forth, back = constant("forth", order), constant("back", np.argsort(order))
    node.input[position] = add("Transpose", f"{name}..input", data, forth, T=dtype)
    if position:
        node.input[0] = add("Gather", f"{name}..sizes", node.input[0], forth, Tparams=int32, Tindices=int32)
    for values in (node.attr[key].list.i for key in _PER_AXIS if key in node.attr):
        values[:] = np.reshape(values, (len(order), len(values) // len(order)))[order].ravel().tolist()
    node.name, node.attr["data_format"].s = f"{name}..last", b"N" + layout[2:] + b"C"
    if SHAPES in node.attr:
        del node.attr[SHAPES]
    add("Transpose", name, node.name, back, T=dtype)
