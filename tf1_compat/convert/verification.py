"""Runs a TF1 graph and its conversion on the same input, and compares what they give."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import keras
import numpy as np

from tf1_compat._tensorflow import tf
from tf1_compat.convert import limits
from tf1_compat.convert.capture.graph_def import VARIABLES, GraphDef, fed, full_name
from tf1_compat.convert.capture.layout import with_channels_last
from tf1_compat.convert.capture.live import session_of
from tf1_compat.convert.lowering import Capture
from tf1_compat.convert.model import ConvertedModel
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.program import Block, Node, Spec, origin

# Nothing says how large a free axis or an index may be, so these are tried until the original runs.
_FREE_SIZES = (32, 224, 8)
_INDEX_BOUNDS = (64, 8, 2, 1)
_BATCH = 2
_SHARES = 13


class Difference(NamedTuple):
    output: str
    largest: float
    scale: float  # the largest magnitude in the original's output

    def within(self, tolerance: float) -> bool:
        """`tolerance` is relative to the output's scale, where that exceeds 1."""
        return self.largest <= tolerance * max(self.scale, 1.0)


def compare(
    captured: Capture, model: ConvertedModel, inputs: Sequence[Any] | None = None
) -> list[Difference]:
    """In inference, on `inputs` or on random ones. `model` is left as it was."""
    random = [node for node in model.blueprint.inference.nodes if draws([node])]
    if hidden := [origin(node) for node in random if _is_hidden(node, captured.graph)]:
        raise ValueError(
            f"The graph is random in inference too, inside {hidden[0]!r}, so the conversion can't be "
            "checked. If that is dropout, feed its rate (--feed). --no-check converts without the check."
        )
    inputs, expected, noise = _run_original(captured, inputs, {x.name: origin(x) for x in random})
    # The conversion gets the very draws that the original made.
    source = model.blueprint.inference
    stages = [
        replace(stage, nodes=[x for node in stage.nodes for x in _replayed(node, noise)])
        for stage in source.stages
    ]
    actual = model.evaluate_program(replace(source, stages=stages), inputs)
    names = captured.endpoints.flat_outputs
    return [
        _difference(x, a, keras.ops.convert_to_numpy(b))
        for x, a, b in zip(names, expected, actual, strict=True)
    ]


def _is_hidden(node: Node, graph: GraphDef) -> bool:
    """A session can't fetch what is drawn inside a function, a branch or a loop."""
    return origin(node) not in graph.nodes or any(isinstance(x, Block) for x in node.attrs.values())


def _replayed(node: Node, noise: dict[str, Any]) -> list[Node]:
    if node.name not in noise:
        return [node]
    drawn = np.asarray(noise[node.name])
    if node.op != "Dropout":
        return [Node(node.name, "Const", [], {"value": drawn})]
    scales = np.asarray((drawn != 0) / (1 - node.attrs["rate"]), drawn.dtype)
    mask = Node(f"{node.name}..mask", "Const", [], {"value": scales})
    return [mask, Node(node.name, "Mul", [*node.inputs, mask.name])]


def _difference(name: str, expected: Any, actual: Any) -> Difference:
    expected, actual = np.asarray(expected, "float64"), np.asarray(actual, "float64")
    finite = np.isfinite(expected)
    if expected.size and not finite.any():
        raise ValueError(
            f"The original's {name!r} is not finite, so it can't be compared. Pass real inputs (--data)."
        )
    if actual.shape == (1, *expected.shape):  # The model keeps a batch of one that tf.squeeze drops.
        actual = actual[0, ...]
    if expected.shape != actual.shape or not np.array_equal(
        expected[~finite], actual[~finite], equal_nan=True
    ):
        return Difference(name, np.inf, 0.0)
    gaps = np.nan_to_num(abs(expected[finite] - actual[finite]), nan=np.inf, posinf=np.inf)
    return Difference(name, gaps.max(initial=0.0), abs(expected[finite]).max(initial=0.0))


def _run_original(captured: Capture, given: Sequence[Any] | None, random: dict[str, str]) -> tuple[Any, ...]:
    graph, endpoints = captured.graph.pruned(captured.outputs, ()), captured.endpoints
    fetches = list(map(full_name, captured.outputs)), {name: full_name(x) for name, x in random.items()}
    failure = None
    with session_of(with_channels_last(graph)) as session:
        _assign_variables(session, graph, captured)
        for inputs in _guesses(captured.inputs) if given is None else [given]:
            values = {x: pair[1] for x, pair in endpoints.feeds.items()} | dict(
                zip(endpoints.flat_inputs, inputs, strict=True)
            )
            try:
                return inputs, *session.run(
                    fetches, {f"{fed(x)}:0": v for x, v in values.items() if fed(x) in graph.nodes}
                )
            except tf.errors.OpError as error:
                failure = failure or error
    assert failure is not None
    reason = [line for line in failure.message.splitlines() if line.strip() and "[[" not in line][-1]
    source, remedy = ("random inputs", " Pass real ones (--data).") if given is None else ("these inputs", "")
    raise ValueError(f"The original graph fails on {source}: {reason[:300]}.{remedy}") from failure


def _assign_variables(session: Any, graph: GraphDef, captured: Capture) -> None:
    weights = [captured.source.weight(name) for name, node in graph.nodes.items() if node.op in VARIABLES]
    if not weights:
        return
    read, assignments = captured.source.open(weights), []
    holders = [tf.compat.v1.placeholder(weight.dtype, weight.shape) for weight in weights]
    for weight, value in zip(weights, holders, strict=True):
        handle = session.graph.get_tensor_by_name(f"{weight.name}:0")
        if handle.dtype == tf.resource:
            assignments.append(tf.raw_ops.AssignVariableOp(resource=handle, value=value))
        else:
            assignments.append(tf.raw_ops.Assign(ref=handle, value=value).op)
    # A share at a time, so that there is never a third copy of all the weights.
    for share in range(min(_SHARES, len(weights))):
        pairs = zip(holders[share::_SHARES], weights[share::_SHARES], strict=True)
        session.run(assignments[share::_SHARES], {holder: read(weight) for holder, weight in pairs})


def _guesses(specs: Sequence[Spec]) -> Iterator[list[Any]]:
    if shapeless := [spec.name for spec in specs if spec.shape is None]:
        raise ValueError(
            f"The graph doesn't give the shape of {shapeless[0]!r}. Pass inputs for the check (--data)."
        )
    rng = np.random.default_rng(0)

    def draw(spec: Spec, size: int, bound: int) -> Any:
        shape = [(size if axis else _BATCH) if x is None else x for axis, x in enumerate(spec.shape or ())]
        limits.require_tensor(spec.name, shape)
        values = (
            rng.random(shape)
            if "float" in spec.dtype
            else rng.integers(2 if spec.dtype == "bool" else bound, size=shape)
        )
        return np.asarray(values, spec.dtype)

    has_free_axis = any(None in (spec.shape or ())[1:] for spec in specs)
    has_indices = any("int" in spec.dtype for spec in specs)
    for size in _FREE_SIZES[: None if has_free_axis else 1]:
        for bound in _INDEX_BOUNDS[: None if has_indices else 1]:
            yield [draw(spec, size, bound) for spec in specs]
