"""Checks a guess at where a graph holds its batch size, by tracing it at a prime size. Nothing is computed.

An axis whose size that prime divides holds the batch. It may hold more, as [batch * time, units] does,
so each tensor also has a stride: how far apart two examples lie on that axis.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from types import SimpleNamespace
from typing import Any

import keras
from keras import ops

from keras_initkit._keras_private import compute_output_spec
from tf1_compat.convert.execution import Function, Run, outside_graph
from tf1_compat.convert.limits import elements
from tf1_compat.convert.ops import values
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Block, Node, Ref, Shape, Spec, Weight

# What these give keeps its meaning when there are more examples, or they are checked by other means.
_MAY_DROP_BATCH = frozenset({"All", "Any", "Cond", "Max", "Mean", "Min", "Scan", "Variance", "While"})


def probe_size(specs: Iterable[Spec]) -> int:
    """A prime that divides none of the sizes in `specs`."""
    sizes = {size for spec in specs for size in spec.shape or () if size}
    primes = (n for n in count(101) if all(n % factor for factor in range(2, math.isqrt(n) + 1)))
    return next(prime for prime in primes if all(size % prime for size in sizes))


def output_shapes(
    graph: Graph, block: Block, inputs: Sequence[Spec], weights: Mapping[str, Weight], probe: int
) -> list[Shape]:
    """The shapes of the results of `block`, with None for the batch's axis, or None if it has not just one.

    Raises a ValueError if the block fails at another batch size, or could mix its examples up there.
    """
    used = [*block.results, *block.parameters, *(source for node in block.nodes for source in node.inputs)]
    tensors = [tensor for tensor in dict.fromkeys(used) if not graph.is_hosted(tensor)]
    shapes = dict(zip(tensors, _traced(replace(block, results=tensors), inputs, weights, probe), strict=True))
    axes = {x: [i for i, n in enumerate(shape) if n and not n % probe] for x, shape in shapes.items()}
    strides = dict.fromkeys(block.parameters, 1)  # by node, if it is known
    for node in block.nodes:
        sources = [source for source in node.inputs if axes.get(source)]
        known = [strides[name] for x in sources if (name := graph.node(x).name) in strides]
        if known:
            strides[node.name] = known[0]
        if not sources or node.name not in shapes or None in shapes[node.name]:
            continue
        first, kept = node.inputs[0], axes[node.name]
        if len(kept) < max(len(axes[x]) for x in sources) and node.op not in _MAY_DROP_BATCH:
            raise ValueError(f"{node.name!r} sums over the batch, or picks from it.")
        if first in sources and not _gathered_axes(graph, node, shapes).isdisjoint(axes[first]):
            raise ValueError(f"{node.name!r} finds examples by their positions.")
        if node.op == "Reshape" and known and len(kept) == 1:
            distance = known[0] * elements(shapes[first][axes[first][0] + 1 :])
            strides[node.name], rest = divmod(distance, elements(shapes[node.name][kept[0] + 1 :]) or 1)
            if rest or (shapes[node.name][kept[0]] or 0) % (strides[node.name] * probe or 1):
                raise ValueError(f"{node.name!r} puts the batch on another axis.")
    return [_freed(shapes.get(x, []), axes.get(x, []), probe) for x in block.results]


def _freed(shape: list[int | None], axes: list[int], probe: int) -> Shape:
    """Only the first axis may hold the batch and more besides."""
    if len(axes) != 1 or (axes[0] and shape[axes[0]] != probe):
        return None
    return [None if axis in axes else size for axis, size in enumerate(shape)]


def _gathered_axes(graph: Graph, node: Node, shapes: Mapping[Ref, list[int | None]]) -> set[int]:
    """The axes of its first input that `node` looks indices up in."""
    if node.op == "GatherNd":
        return set(range((graph.shape(node.inputs[1]) or [1])[-1] or 1))
    if node.op == "GatherV2":
        return {int(graph.constant(node.inputs[2]) or 0) % len(shapes[node.inputs[0]])}
    return {0} if node.op == "Gather" else set()


def _traced(
    block: Block, inputs: Sequence[Spec], weights: Mapping[str, Weight], size: int
) -> list[list[int | None]]:
    def call(*tensors: Any) -> Any:
        zeros = {
            x: SimpleNamespace(value=ops.zeros(w.shape, values.native(w.dtype))) for x, w in weights.items()
        }
        return [values.as_tensor(result) for result in function(Run(zeros, (), seed), *tensors)]

    with outside_graph():
        function, seed = Function(block), keras.random.SeedGenerator(0)
        symbols = [keras.KerasTensor((size, *(x.shape or ())[1:]), values.native(x.dtype)) for x in inputs]
        return [list(result.shape) for result in compute_output_spec(call, *symbols)]
