"""Frees a graph of the batch size that its placeholders had.

TF1 folded that size into constants, where nothing marks it. So this pass guesses, and `scaled_shapes`
checks the guess by tracing the result at another size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit._keras_private import compute_output_spec
from tf1_compat.convert.execution import Function, Run
from tf1_compat.convert.ops import LOWERINGS, values
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Block, Node, Ref, Shape, Spec, Weight, producer

# The input that holds a shape, for the ops that need no data, and for those that do.
_MAKERS = {
    "BroadcastTo": 1,
    "Fill": 0,
    "RandomStandardNormal": 0,
    "RandomUniform": 0,
    "Tile": 1,
    "TruncatedNormal": 0,
}
_SHAPERS = {"Reshape": 1, "Slice": 2}


def fixed_size(graph: Graph, inputs: Sequence[Spec]) -> int:
    """The one batch size that the inputs state, or else the transposed convolutions. It is 0 if none does."""
    if not all(spec.shape for spec in inputs):
        return 0
    stated = {spec.shape[0] for spec in inputs if spec.shape and spec.shape[0]}
    shapes = [graph.constant(node.inputs[0]) for node in graph.nodes.values() if "BackpropInput" in node.op]
    sizes = stated or {int(shape[0]) for shape in shapes if shape is not None and len(shape) > 2}
    return max(sizes.pop(), 0) if len(sizes) == 1 else 0


class BatchRewriter:
    def __init__(self, graph: Graph, x: Ref, size: int) -> None:
        self._graph, self._size = graph, size
        self._emit = graph.emitter("batch_size", (), rank=0)
        self._batch = self._emit("Slice", self._emit("Shape", x, out_type="int32"), [0], [1])

    def free(self, *, rewrite: bool) -> bool:
        """Returns False where a wrong guess could have the right shapes, and so pass the check."""
        graph, batched, reordered = self._graph, set[str](), set[str]()
        for node in sorted(graph.nodes.values(), key=lambda node: graph.ranks[node.name]):
            node.inputs = graph.inputs(node)
            fed = node.op in ("Input", "Parameter", "Exit") or any(
                producer(x) in batched for x in node.inputs
            )
            if self._reorders(node) or any(producer(x) in reordered for x in node.inputs):
                reordered.add(node.name)
            if fed and node.name in reordered and self._is_ambiguous(node):
                return False
            position = _MAKERS.get(node.op, _SHAPERS.get(node.op) if fed else None)
            if rewrite and position is not None:
                fed |= self._rewrite_sizes(node, position)
            if not fed:
                continue
            batched.add(node.name)
            takes_batch = any(producer(x) in batched and not graph.is_hosted(x) for x in node.inputs[:1])
            if takes_batch and (self._sums_batch(node) or self._picks_example(node)):
                return False
            if rewrite and node.op not in _SHAPERS:
                node.inputs = [
                    self._widened(x) if _is_data(node, i) else x for i, x in enumerate(node.inputs)
                ]
        for carry in (carry for loop in graph.loops.values() for carry in loop.carries if rewrite):
            carry.initial = self._widened(carry.initial)
        return True

    def _leads_with_batch(self, tensor: Ref) -> bool:
        return (self._graph.shape(tensor) or [None])[0] == self._size

    def _reorders(self, node: Node) -> bool:
        """Whether rows that were in the order of their examples may be in another after `node`."""
        if node.op == "Transpose":
            order = self._graph.constant(node.inputs[1])
            return order is None or order[0] != 0
        axis = self._graph.constant(node.inputs[0]) if node.op == "Concat" else node.attrs.get("axis")
        return node.op in ("Concat", "Pack") and axis == 0 and node.name not in self._graph.hosted

    def _is_ambiguous(self, node: Node) -> bool:
        """Whether `node` parts merged rows into two axes, of which either could be the batch."""
        sizes = self._graph.constant(node.inputs[1]) if node.op == "Reshape" else None
        if sizes is None or sizes.size < 2 or self._leads_with_batch(node.inputs[0]):
            return False
        return sizes[1] == self._size and sizes[0] > 0 and not sizes[0] % self._size

    def _sums_batch(self, node: Node) -> bool:
        """Such a graph may well divide by a constant next."""
        if node.op != "Sum":
            return node.op == "L2Loss" or (node.op == "MatMul" and node.attrs["transpose_a"])
        shape, axes = self._graph.shape(node.inputs[0]), self._graph.constant(node.inputs[1])
        return bool(shape and axes is not None and (axes % len(shape) == 0).any())

    def _picks_example(self, node: Node) -> bool:
        """What is taken from a batch of one would be broadcast to every example of a larger one."""
        if self._size > 1:
            return False
        if node.op == "StridedSlice":
            masks = node.attrs
            whole = masks["begin_mask"] & masks["end_mask"] | masks["ellipsis_mask"] | masks["new_axis_mask"]
            return not whole & 1 and self._leads_with_batch(node.inputs[0])
        if node.op == "GatherV2":
            return not node.attrs["batch_dims"] and self._graph.constant(node.inputs[2]) == 0
        return node.op in ("Gather", "GatherNd")

    def _sizes(self, sizes: list[int], axis: int) -> Ref:
        scaled = self._emit("Mul", self._batch, sizes[axis] // self._size)
        return self._emit("Concat", 0, sizes[:axis], scaled, sizes[axis + 1 :])

    def _rewrite_sizes(self, node: Node, position: int) -> bool:
        constant = self._graph.constant(node.inputs[position])
        if constant is None or not (sizes := constant.ravel().tolist()) or sizes[0] < 1:
            return False
        if node.op == "Slice" and np.any(np.ravel(self._graph.constant(node.inputs[1]))[:1]):
            return False  # Its start would have to follow the batch too.
        time_major = node.op == "Reshape" and sizes[1:2] == [self._size] != sizes[:1] and self._size > 1
        source = self._graph.shape(node.inputs[0]) or [None]
        axis = int(time_major and source[0] != self._size and sizes[0] % self._size > 0)
        if sizes[axis] % self._size or (self._size == 1 < sizes[0] and node.op != "Reshape"):
            return False
        node.inputs[position] = self._sizes(sizes, axis)
        return True

    def _widened(self, tensor: Ref) -> Ref:
        """A constant with one row for each example, such as a zero state, follows the batch."""
        value = self._graph.constant(tensor)
        if value is None or not value.size or value.ndim < (2 if values.is_float(value) else 1):
            return tensor
        if len(value) % self._size or self._size == 1 < len(value) or not np.all(value == value[:1]):
            return tensor
        return self._emit("BroadcastTo", value[:1], self._sizes(list(value.shape), 0))


def _is_data(node: Node, index: int) -> bool:
    return node.op == "Merge" or (node.op in LOWERINGS and LOWERINGS[node.op].is_data(index))


def keep_in_outputs(graph: Graph, outputs: Sequence[Ref]) -> None:
    """A bare `tf.squeeze` at a model's end would drop the axis of a last batch of one, which Keras needs."""
    for output in outputs:
        node = graph.node(output)
        while node.op != "Squeeze" and len(node.inputs) == 1:
            node = graph.node(node.inputs[0])
        if node.op == "Squeeze" and not node.attrs["squeeze_dims"]:
            batch, *sizes = graph.shape(node.inputs[0]) or [1]
            if batch != 1 and 1 in sizes and None not in sizes:
                node.attrs["squeeze_dims"] = [axis for axis, size in enumerate(sizes, 1) if size == 1]
                graph.specs[node.name] = replace(
                    graph.specs[node.name], shape=[batch, *(x for x in sizes if x != 1)]
                )


def traced_shapes(
    block: Block, inputs: Sequence[Spec], weights: Mapping[str, Weight], size: int
) -> list[Shape]:
    """The shapes of the results of `block` for a batch of `size`. Nothing is computed."""
    function, seed = Function(block), keras.random.SeedGenerator(0)

    def call(*tensors: Any) -> Any:
        zeros = {
            x: SimpleNamespace(value=ops.zeros(w.shape, values.native(w.dtype))) for x, w in weights.items()
        }
        return [values.as_tensor(result) for result in function(Run(zeros, (), seed), *tensors)]

    symbols = [keras.KerasTensor((size, *(x.shape or ())[1:]), values.native(x.dtype)) for x in inputs]
    return [list(result.shape) for result in compute_output_spec(call, *symbols)]


def scaled_shapes(before: Sequence[Shape], after: Sequence[Shape], old: int, new: int) -> list[Shape] | None:
    """The shapes with None for the axis that follows the batch, if each has just one such axis."""
    shapes: list[Shape] = []
    for first, second in zip(before, after, strict=True):
        if first is None or second is None or len(first) != len(second):
            return None
        pairs = list(zip(first, second, strict=True))
        if [(a or 0) * new == (b or 1) * old for a, b in pairs if a != b] != [True]:
            return None
        shapes.append([a if a == b else None for a, b in pairs])
    return shapes
