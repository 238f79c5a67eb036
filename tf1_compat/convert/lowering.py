"""The pipeline: from a source and its endpoints to a blueprint."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras

from tf1_compat.convert import stale_statistics
from tf1_compat.convert.capture.dataflow import DTYPES, Dataflow
from tf1_compat.convert.capture.endpoints import Endpoints
from tf1_compat.convert.capture.flattening import Flattened
from tf1_compat.convert.capture.graph_def import fed, require_modest_constants
from tf1_compat.convert.capture.source import Source
from tf1_compat.convert.errors import Flaw, UnsupportedOpError
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.passes import assertions, batch, batch_search
from tf1_compat.convert.passes.fusion import fuse
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.passes.nesting import nest
from tf1_compat.convert.passes.scopes import Layers
from tf1_compat.convert.passes.unsorted import refuse_unsorted_features
from tf1_compat.convert.program import Block, Blueprint, Program, Ref, Spec, Weight, equal, producer, walk


class Capture:
    """The part of `source` that the endpoints, the losses and the updates need. It is safe to run.

    Attributes:
        states: The updates that run in inference too.
        constraints: For a weight that the graph constrains, the function that does it.
        stale_statistic: One that training would leave out of date, as a frozen graph has no updates.
        notes: What the user should know of, though it stops nothing.
        training_objections, inference_objections: Why that mode needs the user's word, if it does.
    """

    def __init__(
        self,
        source: Source,
        endpoints: Endpoints,
        losses: Sequence[Ref] = (),
        updates: Sequence[str] = (),
        states: Sequence[str] = (),
    ) -> None:
        self.source, self.endpoints = source, endpoints
        self.losses, self.updates, self.states = losses, updates, states
        self.constraints: dict[str, Capture] = {}
        self.stale_statistic: str | None = None
        self.notes: list[str] = []
        self.training_objections: list[str] = []
        self.inference_objections: list[str] = []
        cuts, graph = endpoints.cuts, source.graph
        targets = [*endpoints.flat_outputs, *losses, *updates]
        self.assertions = list(assertions.find(graph, targets, cuts))
        tested = [x.tensor for x in self.assertions if producer(x.tensor) in graph.nodes]
        self.graph = graph.pruned(targets + tested, cuts)
        self.graph.refuse_if_unsafe()
        require_modest_constants(self.graph.primitives())
        self.flattened = Flattened(self.graph)
        self.inputs = [graph.spec(tensor) for tensor in endpoints.flat_inputs]
        self.outputs = [fed(tensor) if tensor in cuts else tensor for tensor in endpoints.flat_outputs]


Rebuild = Callable[[int], Sequence[Capture]]  # the captures for training and inference, at another batch size


@dataclass
class _Lowered:
    """The graph of one mode: training, or inference."""

    graph: Graph
    inputs: list[Ref]
    outputs: list[Ref]
    losses: list[Ref]
    updates: list[tuple[str, Ref]]
    flaws: list[Flaw] = field(default_factory=list)
    checks: list[Ref] = field(default_factory=list)

    @property
    def results(self) -> list[Ref]:
        return [*self.outputs, *self.losses, *(value for _, value in self.updates), *self.checks]

    def block(self, results: list[Ref]) -> Block:
        return self.graph.block(self.inputs, results, lambda node: True)

    def nested(self) -> "_Lowered":
        nest(graph := self.graph)
        self.outputs, self.losses = ([graph.resolve(x) for x in xs] for xs in (self.outputs, self.losses))
        self.updates = [(name, graph.resolve(value)) for name, value in self.updates]
        self.flaws += [graph.flaws[x.name] for x in walk(graph.needed(self.results)) if x.name in graph.flaws]
        return self


def _flat(capture: Capture, *, training: bool) -> _Lowered:
    endpoints = capture.endpoints
    inputs = [fed(tensor) for tensor in endpoints.flat_inputs]
    given = {fed(tensor): pair[not training] for tensor, pair in endpoints.feeds.items()}
    flow = Dataflow(capture.flattened, given | dict.fromkeys(inputs))
    flow.tensors(inputs)
    outputs = flow.tensors(capture.outputs)
    if None in outputs:
        name, phase = capture.outputs[outputs.index(None)], "training" if training else "inference"
        raise ValueError(f"The output {name!r} lies inside a tf.cond, and has no value in {phase}.")
    losses = [loss for loss in flow.tensors(capture.losses) if loss]
    for update in capture.updates if training else capture.states:
        flow.update(update)
    mode = _Lowered(flow.graph, inputs, list(filter(None, outputs)), losses, flow.assigned(), flow.flaws)
    mode.checks = assertions.lowered(flow, capture.assertions)
    refuse_unsorted_features(mode.graph)
    fuse(mode.graph, mode.results)
    batch.keep_in_outputs(mode.graph, mode.outputs)
    if training and capture.stale_statistic and not mode.updates:
        mode.outputs[0] = stale_statistics.guarded(mode.graph, mode.outputs[0], capture.stale_statistic)
    return mode


def _check(modes: Sequence[_Lowered], captures: Sequence[Capture]) -> None:
    flaws = {flaw for mode in modes for flaw in mode.flaws}
    flaws |= {
        Flaw("input", x.name, f"of type {x.dtype}") for x in captures[0].inputs if x.dtype not in DTYPES
    }
    unfed = sorted(flaw.node for flaw in flaws if flaw.op.startswith("Placeholder"))
    if others := [flaw for flaw in flaws if flaw.node not in unfed]:
        remedy = "Name the tensors after them as inputs, or those before them as outputs."
        if any(capture.losses or capture.updates for capture in captures):
            remedy += " If only a loss or an update needs them, leave that behind (exclude=, --exclude)."
        raise UnsupportedOpError("These ops can't be converted", others, remedy)
    if unfed:
        graphs = {
            name: capture.graph for capture in captures for name in unfed if name in capture.graph.nodes
        }
        raise ValueError(
            f"The model also needs {', '.join(graphs[name].describe(name) for name in unfed)}. "
            "Name each as an input, as the training flag (training=, --training), or as a feed with its "
            "values in training and in inference (feeds={'keep_prob:0': (0.5, 1.0)}, --feed keep_prob=0.5,1)."
        )


def blueprint_of(
    training: Capture,
    inference: Capture,
    *,
    every_variable: Collection[str] = (),
    rebuild: Rebuild | None = None,
) -> Blueprint:
    """The weights are the variables that the model uses, and those named in `every_variable`."""
    captures = (training, inference)
    modes = [_flat(capture, training=not index).nested() for index, capture in enumerate(captures)]
    _check(modes, captures)
    if objections := training.training_objections + inference.inference_objections:
        raise ValueError("\n".join(objections))
    weights = _weights(modes, captures, every_variable)
    inputs = inference.inputs
    outputs = [_output_spec(inference, modes[1], index) for index in range(len(inference.outputs))]
    if size := _free_batch(modes, captures, weights, outputs, rebuild):
        inputs = [Spec(spec.name, [None, *(spec.shape or ())[1:]], spec.dtype) for spec in inputs]
    layers = Layers(weights)
    programs = [_program(mode, layers, weights, keep_shapes=not size) for mode in modes]
    scopes = layers.scopes()
    for spec in (scope.output for scope in scopes if size and scope.output):
        if spec.shape:
            spec.shape[spec.shape.index(size) if size in spec.shape[:2] else 0] = None
    nests = _positions(inference.endpoints.inputs), _positions(inference.endpoints.outputs)
    return Blueprint(inputs, outputs, *nests, scopes, programs[1], None if equal(*programs) else programs[0])


def block_of(capture: Capture) -> Block:
    """For a graph that has no variables, such as a constraint's."""
    mode = _flat(capture, training=False).nested()
    _check([mode], [capture])
    return mode.block(mode.outputs)


def _output_spec(capture: Capture, mode: _Lowered, index: int) -> Spec:
    spec = capture.source.graph.spec(capture.endpoints.flat_outputs[index])
    return Spec(
        spec.name, mode.graph.shape(mode.outputs[index]) if spec.shape is None else spec.shape, spec.dtype
    )


def _positions(nest: Any) -> Any:
    return keras.tree.pack_sequence_as(nest, range(len(keras.tree.flatten(nest))))


def _weights(
    modes: Sequence[_Lowered], captures: Sequence[Capture], wanted: Collection[str]
) -> dict[str, Weight]:
    used = {*wanted, *(name for mode in modes for name, _ in mode.updates)}
    used.update(
        node.name for mode in modes for node in mode.graph.needed(mode.results) if node.op == "Variable"
    )
    sources: dict[str, Source] = {}
    for capture in captures:  # Training comes first, as a function may freeze its variables in inference.
        sources |= {x: capture.source for x in capture.source.graph.nodes if x in used and x not in sources}
    return {name: source.weight(name) for name, source in sources.items()}


def _free_batch(
    modes: list[_Lowered],
    captures: Sequence[Capture],
    weights: Mapping[str, Weight],
    outputs: list[Spec],
    rebuild: Rebuild | None,
) -> int:
    """Returns the graph's fixed batch size if it could free `modes` and `outputs` of it, and else 0."""

    def flat(captures: Sequence[Capture]) -> list[_Lowered]:
        return [_flat(capture, training=not index) for index, capture in enumerate(captures)]

    inputs = captures[1].inputs
    if not (size := batch.fixed_size(modes[1].graph, inputs)):
        return 0
    doubled = None
    if rebuild and any(spec.shape and spec.shape[0] for spec in inputs):
        with contextlib.suppress(Exception):  # The user's code may take no other size.
            doubled = flat(rebuild(2 * size))
    if not (found := batch_search.free(lambda: flat(captures), doubled, size, inputs, weights)):
        return 0
    modes[:], shapes = found
    outputs[:] = [Spec(x.name, shape, x.dtype) for x, shape in zip(outputs, shapes, strict=True)]
    return size


def _program(mode: _Lowered, layers: Layers, weights: Mapping[str, Weight], *, keep_shapes: bool) -> Program:
    graph = mode.graph
    for node in graph.nodes.values():
        if keep_shapes and node.op == "Reshape" and any(shape := graph.shape(node.name) or []):
            node.attrs["known"] = shape
    losses = _take_regularizers(mode, weights)
    stages = layers.stages(
        graph, mode.outputs, [*losses, *(value for _, value in mode.updates), *mode.checks]
    )
    return Program(mode.inputs, stages, mode.outputs, losses, mode.updates)


def _take_regularizers(mode: _Lowered, weights: Mapping[str, Weight]) -> list[Ref]:
    """A loss that is a function of one weight becomes its regularizer. Returns the other losses."""
    graph, pending, others, terms = mode.graph, mode.losses[::-1], [], defaultdict(list)
    model = {node.name for node in graph.needed(mode.outputs)}
    while pending:
        loss = pending.pop()
        if graph.node(loss).op == "AddN":
            pending += graph.inputs(graph.node(loss))[::-1]
            continue
        block = graph.block(
            [], [loss], lambda node: node.name not in model and node.op not in ("Variable", "Input")
        )
        weight = weights.get(block.parameters[0]) if len(block.parameters) == 1 else None
        if weight and weight.trainable and graph.shape(loss) == [] and not draws(block.nodes):
            terms[weight.name].append(loss)
        else:
            others.append(loss)
    for name, losses in terms.items():
        total = losses[0] if len(losses) == 1 else graph.add("AddN", *losses, scope=f"{name}/regularizer")
        weights[name].regularizer = graph.block([name], [total], lambda node: True)
    return others
