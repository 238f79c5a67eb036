"""Cuts a graph into stages, so that each variable scope becomes a layer.

Names of ops are no guide, as reuse and name scopes change them. So a stage runs from the first node
that applies a scope's variables to the data up to the last, and on through its activation. Whatever
doesn't depend on the data runs just before its first use.
"""

import math
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tf1_compat.convert.ops import LOWERINGS, Host
from tf1_compat.convert.ops.network import ACTIVATIONS
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Node, Ref, Scope, Spec, Stage, Weight, producer, ref

_ACTIVATIONS = {*ACTIVATIONS, "LeakyRelu"}
_NONLINEAR = {*_ACTIVATIONS, "Maximum", "MaxPool", "Scan"}
# A layer may end in these, to put its result into shape.
_REARRANGING = {"BatchToSpaceND", "ListGather", "ListScatter", "Reshape", "Squeeze", "Transpose"}


@dataclass(eq=False)
class _Layer:
    scope: str
    weights: list[Weight] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    output: Spec | None = None
    finished: bool = False  # Its kernel's result went through a nonlinearity, or on to another layer.


def _scope_of(weight: Weight) -> str:
    return posixpath.dirname(weight.whole_name)


def _is_kernel(weight: Weight) -> bool:
    return weight.trainable and len(weight.shape) > 1 and math.prod(weight.shape[:-1]) > 1


def _common_scope(weights: Sequence[Weight]) -> str:
    return posixpath.commonpath([_scope_of(weight).strip("/") for weight in weights])


class Layers:
    """Shares `weights` out among layers, as one or two programs are cut into stages."""

    def __init__(self, weights: Mapping[str, Weight]) -> None:
        self._weights = weights
        self._layers: list[_Layer] = []
        self._owners: dict[str, _Layer] = {}
        self._latest: dict[str, _Layer] = {}  # by scope

    def stages(self, graph: Graph, outputs: list[Ref], others: list[Ref]) -> list[Stage]:
        """`others` are the losses and updates, which come last."""
        flowing, owners = self._trace(graph, outputs)
        data, placed = {node.name for node in flowing}, set[str]()
        uses = Counter([*outputs, *(source for node in flowing for source in node.inputs)])

        def stage_of(results: Sequence[Ref]) -> Stage:
            nodes = graph.needed(results, lambda node: node.name not in placed and node.op != "Input")
            placed.update(node.name for node in nodes)
            return Stage(nodes)

        stages, start = [], 0
        owned = [index for index, node in enumerate(flowing) if node.name in owners]
        for first, last in _runs(owned, [owners[flowing[index].name] for index in owned]):
            stages.append(stage_of([node.name for node in flowing[start:first]]))
            output, start = _main_output(graph, flowing[last], uses), last + 1
            while start < len(flowing) and flowing[start].name not in owners:
                if not _ends(flowing[start], flowing[start - 1], flowing[last], output, uses):
                    break
                output, start = flowing[start].name, start + 1
            stage = stage_of([node.name for node in flowing[first:start]])
            stage.input = next(source for source in flowing[first].inputs if producer(source) in data)
            stage.output, layer = output, owners[flowing[first].name]
            layer.stages.append(stage)
            layer.output = layer.output or graph.specs.get(output, Spec(output, None, "float32"))
            stages.append(stage)
        stages.append(stage_of(outputs + others))
        return [stage for stage in stages if stage.nodes]

    def scopes(self) -> list[Scope]:
        """Names the layers, and their stages with them. Call it last."""
        for weight in self._weights.values():
            if weight.name not in self._owners:
                scope = _scope_of(weight)
                while scope and scope not in self._latest and not weight.trainable:
                    scope = posixpath.dirname(scope)
                scope = scope if scope in self._latest else _scope_of(weight)
                self._give(self._latest.get(scope) or self._new(scope), [weight])
        position = {name: index for index, name in enumerate(self._weights)}
        taken, scopes = {scope for scope in self._latest if scope}, []
        for layer in self._layers:
            name = layer.scope
            if not name or layer is not self._latest[name]:
                name = layer.weights[0].name
                while name in taken:
                    name += "_"
                taken.add(name)
            for stage in layer.stages:
                stage.layer = name
            scopes.append(Scope(name, sorted(layer.weights, key=lambda w: position[w.name]), layer.output))
        return scopes

    def _trace(self, graph: Graph, outputs: list[Ref]) -> tuple[list[Node], dict[str, _Layer]]:
        """The nodes that depend on the data, and the layer of each that takes variables."""
        flowing, owners, current = [], {}, None
        derived: dict[str, dict[str, Weight]] = {}  # for each other node, the variables that went into it
        for node in graph.needed(outputs):
            sources = [derived.get(producer(source)) for source in node.inputs]
            weights = {name: weight for source in sources if source for name, weight in source.items()}
            if node.op == "Variable":
                derived[node.name] = {node.name: self._weights[node.name]}
            elif node.op in LOWERINGS and LOWERINGS[node.op].host is Host.ALWAYS:
                derived[node.name] = {}
            elif None not in sources and node.op not in ("Input", "Scan") and (weights or not draws([node])):
                derived[node.name] = weights
            elif node.name in graph.projections:
                flowing.append(node)
                derived[node.name] = weights
            else:
                flowing.append(node)
                if weights:
                    layer = self._layer_for(list(weights.values()), current)
                    owners.update(
                        dict.fromkeys([node.name, *graph.projections.intersection(node.inputs)], layer)
                    )
                    if current and current is not layer:
                        current.finished = True
                    current = layer
                if current and node.op in _NONLINEAR:
                    current.finished = True
        return flowing, owners

    def _layer_for(self, weights: list[Weight], current: _Layer | None) -> _Layer:
        fresh = [weight for weight in weights if weight.name not in self._owners]
        leading = [weight for weight in weights if weight.trainable] or weights
        if new := [weight for weight in leading if weight.name not in self._owners]:
            scope = _common_scope(new)
            found = self._latest.get(scope)
            # A scope that holds a whole network, as the root often does, gets a layer for each kernel.
            full = found and (found.finished or not scope) and any(map(_is_kernel, found.weights))
            layer = found if found and not (full and any(map(_is_kernel, new))) else self._new(scope)
        else:
            candidates = [self._owners[weight.name] for weight in leading]
            layer = current if current and current in candidates else candidates[0]
        self._give(layer, fresh)
        return layer

    def _new(self, scope: str) -> _Layer:
        layer = self._latest[scope] = _Layer(scope)
        self._layers.append(layer)
        return layer

    def _give(self, layer: _Layer, weights: list[Weight]) -> None:
        layer.weights += weights
        self._owners.update({weight.name: layer for weight in weights})
        layer.finished &= not any(map(_is_kernel, weights))


def _runs(indices: list[int], layers: list[_Layer]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for position, index in enumerate(indices):
        if position and layers[position - 1] is layers[position]:
            runs[-1] = (runs[-1][0], index)
        else:
            runs.append((index, index))
    return runs


def _main_output(graph: Graph, node: Node, uses: Counter[Ref]) -> Ref:
    """Of several outputs, the last that holds numbers and is used: a scan's sequence, or a cell's output."""
    if node.op in ("Scan", "Cond", "While", "LSTMBlockCell"):
        blocks = [node.attrs[key] for key in ("body", "then") if key in node.attrs]
        used = [x for i in range(len(blocks[0].results) if blocks else 7) if uses[x := ref(node.name, i)]]
        floats = [x for x in used if x in graph.specs and "float" in graph.specs[x].dtype]
        return (floats or used or [node.name])[-1]
    return node.name


def _ends(node: Node, previous: Node, last: Node, output: Ref, uses: Counter[Ref]) -> bool:
    """Whether `node` finishes the layer whose last variable went into `last`."""
    if output not in node.inputs or uses[output] > 1 or previous.op in _ACTIVATIONS:
        return False
    scope = posixpath.dirname(last.name)
    return node.op in _ACTIVATIONS or (node.op in _REARRANGING and node.name.startswith(f"{scope}/"))
