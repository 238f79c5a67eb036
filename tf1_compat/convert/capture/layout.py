"""Lets a graph that was trained with channels first run on a CPU, whose kernels lack that layout."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.graph_def import SHAPES, GraphDef

_PER_AXIS = ("dilations", "explicit_paddings", "ksize", "strides")


def with_channels_last(graph: GraphDef) -> GraphDef:
    """A copy in which each op with channels first stands between two transposes."""
    proto = type(graph.proto)()
    proto.CopyFrom(graph.proto)
    _move_all(graph, proto.node, in_function=False)
    for function in proto.library.function:
        moved = _move_all(graph, function.node_def, in_function=True)
        function.ret.update({key: _renamed(source, moved) for key, source in function.ret.items()})
    return GraphDef(proto)


def _move_all(graph: GraphDef, nodes: Any, *, in_function: bool) -> dict[str, str]:
    """Returns the nodes that it moved, each with the name of its first output."""
    moved = {x.name: graph.op_def(x.op).output_arg[0].name for x in nodes if _has_channels_first(x)}
    for node in list(nodes):
        node.input[:] = [_renamed(source, moved) for source in node.input]
        if node.name in moved:
            _move_channels(nodes, node, moved[node.name] if in_function else None)
    return moved


def _renamed(source: str, moved: Mapping[str, str]) -> str:
    """The transpose takes over a moved node's name, and with it its first output, which `moved` names."""
    name, _, output = source.partition(":")
    if name not in moved or output in ("", "0"):
        return source
    return f"{name}:y:0" if output == f"{moved[name]}:0" else f"{name}..last:{output}"


def _has_channels_first(node: Any) -> bool:
    is_first = "data_format" in node.attr and node.attr["data_format"].s in (b"NCHW", b"NCDHW")
    return is_first and node.op != "BiasAdd"


def _move_channels(nodes: Any, node: Any, output: str | None) -> None:
    """In a function, a tensor is named after its op's argument, and `output` is that of `node`."""
    name, layout = node.name, node.attr["data_format"].s
    order = [0, *range(2, len(layout)), 1]

    def tensor(producer: str, argument: str | None) -> str:
        return f"{producer}:{argument}:0" if output else producer

    def constant(role: str, value: Any) -> str:
        waits = [] if output else [f"^{data.partition(':')[0]}"]  # for its place in a loop or a branch
        added = nodes.add(name=f"{name}..{role}", op="Const", input=waits)
        added.attr["dtype"].type = tf.int32.as_datatype_enum
        added.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.int32))
        return tensor(added.name, "output")

    def add(op: str, called: str, *inputs: str, **types: int) -> str:
        added = nodes.add(name=called, op=op, input=inputs)
        for key, number in types.items():
            added.attr[key].type = number
        return tensor(called, "y" if op == "Transpose" else "output")

    position, dtype, int32 = 2 * ("Backprop" in node.op), node.attr["T"].type, tf.int32.as_datatype_enum
    data = node.input[position]
    forth, back = constant("forth", order), constant("back", np.argsort(order))
    node.input[position] = add("Transpose", f"{name}..input", data, forth, T=dtype, Tperm=int32)
    if position:
        node.input[0] = add("Gather", f"{name}..sizes", node.input[0], forth, Tparams=int32, Tindices=int32)
    for values in (node.attr[key].list.i for key in _PER_AXIS if key in node.attr):
        values[:] = np.reshape(values, (len(order), len(values) // len(order)))[order].ravel().tolist()
    node.name, node.attr["data_format"].s = f"{name}..last", b"N" + layout[2:] + b"C"
    if SHAPES in node.attr:
        del node.attr[SHAPES]
    add("Transpose", name, tensor(node.name, output), back, T=dtype, Tperm=int32)
