"""Runs the TF1 graph itself, in a session on the CPU."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.graph_def import OWN_GRADIENT, VARIABLES, fed, full_name
from tf1_compat.convert.capture.layout import with_channels_last
from tf1_compat.convert.capture.live import session_of
from tf1_compat.convert.lowering import Capture
from tf1_compat.convert.program import Weight, producer
from tf1_compat.convert.verification import draws
from tf1_compat.convert.verification.contexts import pruned_with_contexts
from tf1_compat.convert.verification.results import LOSSES, Kind, Quantity, Results, cotangent

_SHARES = 13  # Variables are assigned a share at a time, so that there is never a third copy of them all.
_SMALLEST_NUDGED = 1e-3  # A zero is nudged as if it were this large.


@contextlib.contextmanager
def opened(captured: Capture) -> Iterator["Original"]:
    ends = captured.endpoints
    targets = [*ends.flat_outputs, *captured.losses, *captured.updates]
    graph, contexts = pruned_with_contexts(captured.source, targets, ends.cuts)
    for node in graph.proto.node:
        if OWN_GRADIENT in node.attr and node.attr[OWN_GRADIENT].s not in (b"Identity", b"StopGradient"):
            del node.attr[OWN_GRADIENT]  # It names a Python function of the process that built the graph.
    draws.fix_in_graph(graph)
    with session_of(with_channels_last(graph)) as session:
        weights = [captured.source.weight(name) for name, x in graph.nodes.items() if x.op in VARIABLES]
        with session.graph.as_default():
            original = Original(captured, session, weights, contexts)
        yield original


def nudged(array: Any, size: float) -> Any:
    """`array`, with each float moved by about `size` of itself. A negative `size` is the opposite move."""
    array = np.asarray(array)
    if not size or array.dtype.kind != "f":
        return array
    return array + (size * (abs(array) + _SMALLEST_NUDGED) * cotangent(array.shape)).astype(array.dtype)


class Original:
    """Every run starts from the source's own values."""

    def __init__(self, captured: Capture, session: Any, weights: list[Weight], contexts: Any) -> None:
        self._captured, self._session, self._weights, self._contexts = captured, session, weights, contexts
        self._reads, self._assignments = {}, {}
        for weight in weights:
            handle, value = self._tensor(weight.name), tf.compat.v1.placeholder(weight.dtype, weight.shape)
            if handle.dtype == tf.resource:
                self._reads[weight.name] = tf.raw_ops.ReadVariableOp(resource=handle, dtype=weight.dtype)
                self._assignments[weight.name] = (
                    value,
                    tf.raw_ops.AssignVariableOp(resource=handle, value=value),
                )
            else:
                self._reads[weight.name] = handle
                self._assignments[weight.name] = value, tf.raw_ops.Assign(ref=handle, value=value).op
        self._outputs = [self._tensor(name) for name in captured.outputs]
        self._losses = [tf.reduce_sum(self._tensor(name)) for name in captured.losses]
        self._nudge = 0.0
        self._load(weights)

    def outputs(self, inputs: Sequence[Any]) -> list[Any]:
        """In inference. It raises an `OpError` if the graph doesn't take `inputs`."""
        return list(self.run(inputs, training=False).values())[: len(self._outputs)]

    def run(
        self, inputs: Sequence[Any], *, training: bool, gradients: bool = False, nudge: float = 0.0
    ) -> Results:
        """With `nudge`, the inputs and the weights are moved by about that share of their values."""
        if nudge != self._nudge:
            self._nudge = nudge
            self._load([weight for weight in self._weights if weight.trainable])
        captured, feeds = self._captured, self._feeds([nudged(x, nudge) for x in inputs], training)
        updates = captured.updates if training else captured.states
        with self._restoring() as before:
            operations = [self._session.graph.get_operation_by_name(name) for name in updates]
            outputs, losses, _ = self._session.run(
                (self._outputs, self._losses if training else [], operations), feeds
            )
            after = self._session.run({name: self._reads[name] for name in before})
        names = captured.endpoints.flat_outputs
        results: Results = {Quantity(Kind.OUTPUT, x): y for x, y in zip(names, outputs, strict=True)}
        compared = before.keys() if training else before.keys() & map(self._target, captured.states)
        results |= {Quantity(Kind.UPDATE, x): (before[x], after[x]) for x in sorted(compared - self._raced)}
        if training:
            results[LOSSES] = sum(losses, 0.0)
        if gradients:
            results |= self._run_gradients(feeds, outputs)
        return results

    def _run_gradients(self, feeds: dict[Any, Any], outputs: list[Any]) -> Results:
        with self._session.graph.as_default():
            weights, slopes = self._gradients
        feeds = feeds | {holder: cotangent(np.shape(outputs[index])) for index, holder in weights.items()}
        with self._restoring():
            return self._session.run(slopes, feeds)

    @functools.cached_property
    def _gradients(self) -> tuple[dict[int, Any], dict[Quantity, Any]]:
        """A placeholder for each float output's weights in the objective, and the objective's gradients."""
        tf.compat.v1.train.import_meta_graph(self._contexts)
        floats = {index: y for index, y in enumerate(self._outputs) if y.dtype.is_floating}
        weights = {index: tf.compat.v1.placeholder("float32") for index in floats}
        terms = [tf.reduce_sum(tf.cast(y, "float32") * weights[index]) for index, y in floats.items()]
        sources = {x.name: self._tensor(x.name) for x in self._weights if x.trainable}
        sources |= {x.name: self._tensor(fed(x.name)) for x in self._captured.inputs if "float" in x.dtype}
        slopes = tf.gradients(terms + self._losses, list(sources.values())) if terms and sources else []
        values = {name: self._reads.get(name, tensor) for name, tensor in sources.items()}
        return weights, {
            Quantity(Kind.GRADIENT, name): tf.zeros_like(values[name])
            if x is None
            else _dense(x, values[name])
            for name, x in zip(sources, slopes, strict=False)
        }

    @functools.cached_property
    def overwritten(self) -> str | None:
        """A reference variable that the outputs assign to, if there is one. Its reads are no copies."""
        graph = self._captured.graph
        needed = sorted(graph.needed(self._captured.outputs, ()))
        return next((self._target(name) for name in needed if graph.nodes[name].op == "Assign"), None)

    @functools.cached_property
    def _raced(self) -> set[str]:
        """The variables that several updates assign to, in an order that TF1 leaves open."""
        counts = Counter(map(self._target, self._captured.updates))
        return {name for name, count in counts.items() if count > 1}

    def _target(self, assignment: str) -> str:
        nodes, name = self._captured.graph.nodes, assignment
        while nodes[name].op not in VARIABLES and nodes[name].input:
            name = producer(nodes[name].input[0].lstrip("^"))
        return name

    @contextlib.contextmanager
    def _restoring(self) -> Iterator[dict[str, Any]]:
        """Yields the values of the variables that aren't trained, and puts them back afterwards."""
        reads = {x.name: self._reads[x.name] for x in self._weights if not x.trainable}
        before = {name: np.array(value) for name, value in self._session.run(reads).items()}
        try:
            yield before
        finally:
            self._assign(before)

    def _load(self, weights: list[Weight]) -> None:
        read = self._captured.source.open(weights) if weights else None
        for share in range(min(_SHARES, len(weights))):
            assert read is not None
            self._assign({x.name: nudged(read(x), self._nudge) for x in weights[share::_SHARES]})

    def _assign(self, values: dict[str, Any]) -> None:
        pairs = [self._assignments[name] for name in values]
        feeds = {holder: value for (holder, _), value in zip(pairs, values.values(), strict=True)}
        self._session.run([assignment for _, assignment in pairs], feeds)

    def _feeds(self, inputs: Sequence[Any], training: bool) -> dict[Any, Any]:
        ends = self._captured.endpoints
        values = {name: pair[not training] for name, pair in ends.feeds.items()}
        values |= dict(zip(ends.flat_inputs, inputs, strict=True))
        return {self._tensor(fed(name)): value for name, value in values.items()}

    def _tensor(self, name: str) -> Any:
        return self._session.graph.get_tensor_by_name(full_name(name))


def _dense(gradient: Any, like: Any) -> Any:
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, tf.shape(like)[0])
