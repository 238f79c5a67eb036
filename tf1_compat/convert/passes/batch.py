"""Frees a graph of the batch size that its placeholders had.

TF1 folded that size into constants, where nothing marks it. So this pass guesses, and `batch_check`
checks the guess.
"""

import enum
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tf1_compat.convert.ops import LOWERINGS, values
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Node, Ref, Spec, producer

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


class Guess(enum.Enum):
    """Which size is the batch's, where a shape could have it first or second. They are tried in order."""

    SECOND = enum.auto()  # Time comes first.
    FIRST = enum.auto()
    NEITHER = enum.auto()  # No constant holds it.


class BatchRewriter:
    def __init__(self, graph: Graph, x: Ref, size: int, guess: Guess) -> None:
        self._graph, self._size, self._guess = graph, size, guess
        self._emit = graph.emitter("batch_size", (), rank=0)
        self._batch = self._emit("Slice", self._emit("Shape", x, out_type="int32"), [0], [1])

    def free(self) -> bool:
        """Returns False if the graph sums over the batch, as it may well divide by a constant next."""
        graph, batched, rewrite = self._graph, set[str](), self._guess is not Guess.NEITHER
        for node in sorted(graph.nodes.values(), key=lambda node: graph.ranks[node.name]):
            node.inputs = graph.inputs(node)
            fed = node.op in ("Input", "Parameter", "Exit") or any(
                producer(x) in batched for x in node.inputs
            )
            position = _MAKERS.get(node.op, _SHAPERS.get(node.op) if fed else None)
            if rewrite and position is not None:
                fed |= self._rewrite_sizes(node, position)
            if not fed:
                continue
            batched.add(node.name)
            if node.op == "Sum" and self._sums_batch(node):
                return False
            if rewrite and node.op not in _SHAPERS:
                node.inputs = [
                    self._widened(x) if _is_data(node, i) else x for i, x in enumerate(node.inputs)
                ]
        for carry in (carry for loop in graph.loops.values() for carry in loop.carries if rewrite):
            carry.initial = self._widened(carry.initial)
        return True

    def _sums_batch(self, node: Node) -> bool:
        shape, axes = self._graph.shape(node.inputs[0]), self._graph.constant(node.inputs[1])
        return bool(shape and axes is not None and (axes % len(shape) == 0).any())

    def _sizes(self, sizes: list[int], axis: int) -> Ref:
        scaled = self._emit("Mul", self._batch, sizes[axis] // self._size)
        return self._emit("Concat", 0, sizes[:axis], scaled, sizes[axis + 1 :])

    def _rewrite_sizes(self, node: Node, position: int) -> bool:
        constant = self._graph.constant(node.inputs[position])
        if constant is None or not (sizes := constant.ravel().tolist()):
            return False
        if node.op == "Slice" and np.any(np.ravel(self._graph.constant(node.inputs[1]))[:1]):
            return False  # Its start would have to follow the batch too.
        source = self._graph.shape(node.inputs[0]) or [None]
        may_be_second = node.op == "Reshape" and sizes[1:2] == [self._size] and source[0] != self._size
        cannot_be_first = sizes[0] > 0 and sizes[0] % self._size > 0
        axis = int(may_be_second and (cannot_be_first or self._guess is Guess.SECOND))
        if (
            sizes[axis] < 1
            or sizes[axis] % self._size
            or (self._size == 1 < sizes[0] and node.op != "Reshape")
        ):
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
