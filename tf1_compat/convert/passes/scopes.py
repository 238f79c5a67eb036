"""Cuts a graph into stages, so that each variable scope becomes a layer.

Names of ops are no guide, as reuse and name scopes change them. So a stage runs from the first node
that applies a scope's variables to the data up to the last, and on through its activation. Whatever
doesn't depend on the data runs just before its first use.
"""

import math
import posixpath
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from tf1_compat.convert.ops import LOWERINGS, Host
from tf1_compat.convert.ops.network import ACTIVATIONS
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Node, Ref, Scope, Spec, Stage, Weight, producer, ref

_ACTIVATIONS = {*ACTIVATIONS, "LeakyRelu"}
_ARITHMETIC = {"Add", "AddV2", "BiasAdd", "Mul", "RealDiv", "Sub"}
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


@dataclass
class _Call:
    layer: _Layer
    first: int  # positions among the nodes that depend on the data
    last: int = 0
    kernels: set[str] = field(default_factory=set)  # One that is applied again starts another call.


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
        flowing, calls = self._trace(graph, outputs)
        data, placed = {node.name for node in flowing}, set[str]()
        uses = Counter([*outputs, *(source for node in flowing for source in node.inputs)])

        def stage_of(results: Sequence[Ref]) -> Stage:
            nodes = graph.needed(results, lambda node: node.name not in placed and node.op != "Input")
            placed.update(node.name for node in nodes)
            return Stage(nodes)

        stages, start = [], 0
        for call, limit in zip(calls, [*(call.first for call in calls[1:]), len(flowing)], strict=False):
            stages.append(stage_of([node.name for node in flowing[start : call.first]]))
            nodes = flowing[call.first : call.last + 1]
            output = _finish(graph, nodes, flowing[call.last + 1 : limit], uses)
            stage, start = stage_of([node.name for node in nodes]), call.first + len(nodes)
            stage.input, stage.output = next(x for x in nodes[0].inputs if producer(x) in data), output
            call.layer.stages.append(stage)
            call.layer.output = call.layer.output or graph.specs.get(output, Spec(output, None, "float32"))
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

    def _trace(self, graph: Graph, outputs: list[Ref]) -> tuple[list[Node], list[_Call]]:
        """The nodes that depend on the data, and the runs of them that take one layer's variables."""
        flowing, calls = list[Node](), list[_Call]()
        derived: dict[str, dict[str, Weight]] = {}  # for each other node, the variables that went into it
        waiting: dict[str, dict[str, Weight]] = {}  # the same, for a product that a scan is about to take
        for node in graph.needed(outputs):
            sources = [derived.get(producer(source)) for source in node.inputs]
            weights = {name: weight for source in sources if source for name, weight in source.items()}
            if node.op == "Variable":
                derived[node.name] = {node.name: self._weights[node.name]}
            elif node.op in LOWERINGS and LOWERINGS[node.op].host is Host.ALWAYS:
                derived[node.name] = {}
            elif None not in sources and node.op != "Input" and (weights or not draws([node])):
                derived[node.name] = weights
            else:
                flowing.append(node)
                if node.name in graph.projections:
                    waiting[node.name] = weights
                elif weights := weights | {k: v for x in node.inputs for k, v in waiting.get(x, {}).items()}:
                    self._apply(list(weights.values()), flowing, calls, waiting)
                if calls and node.op in _NONLINEAR:
                    calls[-1].layer.finished = True
        return flowing, calls

    def _apply(
        self, weights: list[Weight], flowing: list[Node], calls: list[_Call], waiting: Collection[str]
    ) -> None:
        """Add the last of `flowing` to the last of `calls`, or start another call with it."""
        node, current = flowing[-1], calls[-1] if calls else None
        layer = self._layer_for(weights, current.layer if current else None)
        kernels = {x.name for x in weights if _is_kernel(x) and node.op not in _ARITHMETIC}
        if not current or current.layer is not layer or current.kernels & kernels:
            if current and current.layer is not layer:
                current.layer.finished = True
            free = range(current.last + 1 if current else 0, len(flowing) - 1)
            first = next((i for i in free if flowing[i].name in waiting), len(flowing) - 1)
            calls.append(_Call(layer, first))
        calls[-1].last = len(flowing) - 1
        calls[-1].kernels |= kernels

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


def _main_output(graph: Graph, node: Node, uses: Counter[Ref]) -> Ref:
    """Of several outputs, one that holds numbers and is used. A loop's sequence follows its state."""
    if node.op in ("Scan", "Cond", "While", "LSTMBlockCell"):
        blocks = [node.attrs[key] for key in ("body", "then") if key in node.attrs]
        used = [x for i in range(len(blocks[0].results) if blocks else 7) if uses[x := ref(node.name, i)]]
        floats = [x for x in used if x in graph.specs and "float" in graph.specs[x].dtype]
        return (floats or used or [node.name])[0 if node.op == "Cond" else -1]
    return node.name


def _finish(graph: Graph, nodes: list[Node], following: list[Node], uses: Counter[Ref]) -> Ref:
    """Extend a layer's `nodes` with those of `following` that complete its output, and return that."""
    output, scope = _main_output(graph, nodes[-1], uses), posixpath.dirname(nodes[-1].name)
    for node in following:
        if output not in node.inputs or uses[output] > 1 or nodes[-1].op in _ACTIVATIONS:
            break
        # A normalization ends by adding two branches that each took a variable.
        joins = node.op in _ARITHMETIC and set(node.inputs) <= {earlier.name for earlier in nodes}
        if not (
            joins
            or node.op in _ACTIVATIONS
            or (node.op in _REARRANGING and node.name.startswith(f"{scope}/"))
        ):
            break
        nodes.append(node)
        output = node.name
    return output
