"""Frees a graph of the batch size that its placeholders had.

TF1 folded that size into constants, where nothing marks it. So this pass guesses, `batch_check` checks the
guess, and `batch_search` takes back what the check objects to.
"""

import enum
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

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
    "RandomUniformInt": 0,
    "Tile": 1,
    "TruncatedNormal": 0,
}
_SHAPERS = {"Reshape": 1, "Slice": 2}
_FIRST_STATE = -1

Site = tuple[str, int]  # a node and the position of one of its inputs, or a loop's variable and _FIRST_STATE


def sites(graph: Graph) -> Iterator[tuple[Site, Ref]]:
    """Each place where `graph`, whose loops still lie flat, takes a tensor."""
    for node in graph.nodes.values():
        yield from (((node.name, index), source) for index, source in enumerate(node.inputs))
    for loop in graph.loops.values():
        yield from (((carry.parameter, _FIRST_STATE), carry.initial) for carry in loop.carries)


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
    """Makes each constant that looks like the batch's size follow it, but for those at the `spared` sites.

    Attributes:
        rewritten: For each site that it changed, the tensor that now has the batch's axis.
    """

    def __init__(
        self,
        graph: Graph,
        x: Ref,
        size: int,
        guess: Guess,
        spared: Collection[Site],
        doubled: Mapping[Site, Any],
    ) -> None:
        """`doubled` has the constants that are known to differ at twice the size, with their values there."""
        self._graph, self._size, self._guess = graph, size, guess
        self._spared, self._doubled = spared, doubled
        self._nodes = sorted(graph.nodes.values(), key=lambda node: graph.ranks[node.name])
        self._emit = graph.emitter("batch_size", (), rank=0)
        self._batch = self._emit("Slice", self._emit("Shape", x, out_type="int32"), [0], [1])
        self.rewritten: dict[Site, Ref] = {}

    def rewrite(self) -> None:
        graph, batched = self._graph, set[str]()
        for node in self._nodes:
            node.inputs = graph.inputs(node)
            _pin_squeeze(graph, node)
            is_fed = node.op in ("Input", "Parameter", "Exit") or not batched.isdisjoint(
                map(producer, node.inputs)
            )
            position = _MAKERS.get(node.op, _SHAPERS.get(node.op))
            if position is not None and (
                is_fed or node.op in _MAKERS or (node.name, position) in self._doubled
            ):
                is_fed |= self._rewrite_sizes(node, position)
            for index, source in enumerate(node.inputs):
                site = node.name, index
                if _is_data(node, index) and (site in self._doubled or (is_fed and node.op not in _SHAPERS)):
                    node.inputs[index] = self._widened(site, source)
                    is_fed |= site in self.rewritten
            if is_fed:
                batched.add(node.name)
        for carry in (carry for loop in graph.loops.values() for carry in loop.carries):
            carry.initial = self._widened((carry.parameter, _FIRST_STATE), carry.initial)

    def _may_guess(self, site: Site) -> bool:
        return self._guess is not Guess.NEITHER and site not in self._spared

    def _sizes(self, sizes: list[int], axes: Collection[int]) -> Ref:
        parts = [
            self._emit("Mul", self._batch, size // self._size) if axis in axes else [size]
            for axis, size in enumerate(sizes)
        ]
        return self._emit("Concat", 0, *parts)

    def _axes_that_double(self, sizes: Sequence[int], doubled: Sequence[int]) -> list[int]:
        """It is empty if any size changes in another way."""
        if len(sizes) != len(doubled):
            return []
        axes = [axis for axis, size in enumerate(sizes) if doubled[axis] != size]
        follows = all(doubled[axis] == 2 * sizes[axis] and not sizes[axis] % self._size for axis in axes)
        return axes if follows else []

    def _rewrite_sizes(self, node: Node, position: int) -> bool:
        site, constant = (node.name, position), self._graph.constant(node.inputs[position])
        if constant is None or not (sizes := constant.ravel().tolist()):
            return False
        if node.op == "Slice" and np.any(np.ravel(self._graph.constant(node.inputs[1]))[:1]):
            return False  # Its start would have to follow the batch too.
        if self._doubled.get(site) is not None:
            axes = self._axes_that_double(sizes, self._doubled[site].ravel().tolist())
        else:
            axes = self._guess_axes(node, sizes) if self._may_guess(site) else []
        if axes:
            node.inputs[position], self.rewritten[site] = self._sizes(sizes, axes), node.name
        return bool(axes)

    def _guess_axes(self, node: Node, sizes: list[int]) -> list[int]:
        source = self._graph.shape(node.inputs[0]) or [None]
        may_be_second = node.op == "Reshape" and sizes[1:2] == [self._size] and source[0] != self._size
        cannot_be_first = sizes[0] > 0 and sizes[0] % self._size > 0
        axis = int(may_be_second and (cannot_be_first or self._guess is Guess.SECOND))
        is_multiple = sizes[axis] > 0 and not sizes[axis] % self._size
        is_chance = self._size == 1 < sizes[0] and node.op != "Reshape"  # Every size is a multiple of 1.
        return [axis] if is_multiple and not is_chance else []

    def _widened(self, site: Site, tensor: Ref) -> Ref:
        """A constant with one row for each example, such as a zero state, follows the batch."""
        value = self._graph.constant(tensor)
        if value is None or not value.size or not value.ndim:
            return tensor
        axes = self._axes_of_rows(site, value)
        row = value[tuple(slice(1 if axis in axes else None) for axis in range(value.ndim))]
        doubled = self._doubled.get(site)
        if not axes or np.any(value != row) or (doubled is not None and np.any(doubled != row)):
            return tensor
        self.rewritten[site] = self._emit("BroadcastTo", row, self._sizes(list(value.shape), axes))
        return self.rewritten[site]

    def _axes_of_rows(self, site: Site, value: Any) -> list[int]:
        if self._doubled.get(site) is not None:
            return self._axes_that_double(value.shape, self._doubled[site].shape)
        is_multiple = not len(value) % self._size and not self._size == 1 < len(value)
        may_be_bias = value.ndim == 1 and values.is_float(value)
        return (
            [0]
            if is_multiple and (site in self._doubled or (self._may_guess(site) and not may_be_bias))
            else []
        )


def _pin_squeeze(graph: Graph, node: Node) -> None:
    """A bare `tf.squeeze` must drop the same axes at any batch size, which may be 1."""
    if node.op != "Squeeze" or node.attrs["squeeze_dims"]:
        return
    shape = graph.shape(node.inputs[0])
    if shape is not None and None not in shape:
        _squeeze_only(graph, node, [axis for axis, size in enumerate(shape) if size == 1])


def _squeeze_only(graph: Graph, node: Node, axes: list[int]) -> None:
    if axes:
        node.attrs["squeeze_dims"] = axes
    else:  # An empty list would mean all.
        graph.forward(node.name, node.inputs[0])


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
            if batch != 1 and None not in sizes:
                _squeeze_only(graph, node, [axis for axis, size in enumerate(sizes, 1) if size == 1])
                graph.specs[node.name] = replace(
                    graph.specs[node.name], shape=[batch, *(x for x in sizes if x != 1)]
                )
