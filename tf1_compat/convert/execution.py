"""Runs nodes. TensorFlow and JAX come here once for each trace, and torch at every step."""

import contextlib
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat._tensorflow import eager_mode, tf
from tf1_compat.convert.ops import LOWERINGS, Host, bounds, values
from tf1_compat.convert.ops.checks import Alarm
from tf1_compat.convert.program import Block, Node, Ref, producer, ref

Environment = dict[Ref, Any]

_TABLE_SIZE = 1024
_PRODUCTS = frozenset(
    {
        "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Conv2D", "Conv2DBackpropInput", "Conv3D",
        "Conv3DBackpropInputV2", "DepthwiseConv2dNative", "Einsum", "MatMul",
    }
)  # fmt: skip


@contextlib.contextmanager
def outside_graph() -> Iterator[None]:
    """Keras 3 on TensorFlow needs eager execution, which a TF1 program has switched off."""
    in_graph = (
        keras.backend.backend() == "tensorflow" and not tf.compat.v1.executing_eagerly_outside_functions()
    )
    with eager_mode() if in_graph else contextlib.nullcontext():
        yield


def _value_of(variable: Any) -> Any:
    """On TensorFlow, Keras would pass a variable on as it is, and not every op takes one."""
    return (tf if keras.backend.backend() == "tensorflow" else ops).convert_to_tensor(variable)


class _Stream(keras.random.SeedGenerator):
    """Seeds that follow from one tensor. A traced body may not update the model's generator."""

    def __init__(self, start: Any) -> None:
        self._start, self._drawn = start, 0

    def next(self, ordered: bool = True) -> Any:
        self._drawn += 1
        return self._start + self._drawn


@dataclass(frozen=True, slots=True)
class Run:
    """What the nodes of one call share."""

    variables: Mapping[str, Any] = field(default_factory=dict)
    assigned: Collection[str] = ()
    seed: Any = None
    training: bool = False
    product_dtype: str | None = None  # what a mixed-precision policy multiplies in
    watch: "Watch | None" = None
    alarm: Alarm = field(default_factory=Alarm)

    def read(self, name: str) -> Any:
        value = _value_of(self.variables[name].value)
        return ops.copy(value) if name in self.assigned else value  # Assignments are made in place.

    def seeds(self, count: Any) -> Any:
        drawn = keras.random.randint((count, 2), 0, 2**30, seed=self.seed)
        return ops.cast(drawn, "uint32" if keras.backend.backend() == "jax" else "int64")

    def seeded(self, seed: Any) -> "Run":
        return self if keras.backend.backend() == "torch" else replace(self, seed=_Stream(seed))


class Step:
    __slots__ = ("attrs", "direct", "forms", "last", "lowering", "node", "spent")

    def __init__(self, node: Node) -> None:
        if node.op not in LOWERINGS:
            raise ValueError(f"Node {node.name!r} has the op {node.op!r}, which this release doesn't know.")
        self.node, self.lowering = node, LOWERINGS[node.op]
        function = _MaskedFunction if _has_idle_steps(node) else Function
        self.attrs = {key: function(x) if isinstance(x, Block) else x for key, x in node.attrs.items()}
        self.forms = [self.lowering.form(index)[0] for index in range(len(node.inputs))]
        # Whether tensors can go straight in.
        self.direct = all(map(self.lowering.is_data, range(len(node.inputs)))) and not (
            self.lowering.takes_run or self.lowering.host is Host.ALWAYS
        )
        self.spent: list[Ref] = []
        self.last: tuple[Sequence[Any], list[Any]] | None = None

    def __call__(self, inputs: list[Any], run: Run) -> Any:
        lowering = self.lowering
        if run.product_dtype and self.node.op in _PRODUCTS and values.dtype_of(inputs[-1]) == "float32":
            return self._in_low_precision(inputs, run.product_dtype)
        if self.direct and np.ndarray not in map(type, inputs):
            return lowering.function(*inputs, **self.attrs)
        if lowering.host is Host.ALWAYS:
            return self._reuse(lowering.function(*inputs, **self.attrs))
        # Shape arithmetic gets the very same arrays from step to step, and needn't be done again.
        if (last := self.last) and all(map(operator.is_, inputs, last[0])):
            return last[1]
        if inputs and isinstance(inputs[0], np.ndarray) and lowering.runs_on_host(inputs):
            results = lowering.on_host(inputs, self.attrs)
            self.last = (inputs, results) if all(map(_is_plain, (*inputs, *results))) else None
            return results
        arguments = [form(value) for form, value in zip(self.forms, inputs, strict=True)]
        if lowering.takes_run:
            return lowering.function(*arguments, **self.attrs, run=run)
        return lowering.function(*arguments, **self.attrs)

    def _in_low_precision(self, inputs: list[Any], dtype: str) -> Any:
        """The result is widened again, as the graph's constants and epsilons were chosen for float32."""
        return ops.cast(self.with_data(lambda x: ops.cast(x, dtype), inputs), "float32")

    def with_data(self, convert: Callable[[Any], Any], inputs: list[Any], skipped: int = -1) -> Any:
        """The result if `convert` is first applied to each input but sizes, axes and the `skipped` one."""
        arguments = [
            convert(form(value)) if self.lowering.is_data(index) and index != skipped else form(value)
            for index, (form, value) in enumerate(zip(self.forms, inputs, strict=True))
        ]
        return self.lowering.function(*arguments, **self.attrs)

    def _reuse(self, shape: Any) -> Any:
        if not _is_plain(shape):
            return shape
        if not (last := self.last) or last[1][0].tobytes() != shape.tobytes():
            last = self.last = ((), [shape])
        return last[1]


Watch = Callable[[Step, list[Any], Run], Any]  # stands in for each call of a step, and makes it


def _is_plain(value: Any) -> bool:
    return values.is_host(value) and value.dtype != object


def _constant(value: Any) -> Any:
    """torch would copy an array at every step, so a table of floats becomes a tensor once."""
    is_table = keras.backend.backend() == "torch" and value.dtype.kind == "f" and value.size > _TABLE_SIZE
    return values.as_tensor(value) if is_table else value


class Routine:
    """Runs `nodes` in an environment, from which it drops each result that isn't `kept` once it is spent."""

    def __init__(self, nodes: Sequence[Node], kept: Collection[Ref]) -> None:
        self._constants = {node.name: _constant(node.attrs["value"]) for node in nodes if node.op == "Const"}
        self._steps = [Step(node) for node in nodes if node.op != "Const"]
        own = {step.node.name for step in self._steps}
        last_uses = {source: step for step in self._steps for source in step.node.inputs}
        for source, step in last_uses.items():
            if producer(source) in own and source not in kept:
                step.spent.append(source)

    def __call__(self, environment: Environment, run: Run) -> None:
        environment.update(self._constants)
        for step in self._steps:
            node = step.node
            try:
                inputs = [environment[source] for source in node.inputs]
                results = run.watch(step, inputs, run) if run.watch else step(inputs, run)
            except Exception as error:
                raise ValueError(f"The {node.op} node {node.name!r} failed: {error}") from error
            if isinstance(results, list):
                for index, result in enumerate(results):
                    environment[ref(node.name, index)] = result
            else:
                environment[node.name] = results
            for source in step.spent:
                del environment[source]


class Function:
    """A block, as a function of a `Run` and its parameters."""

    def __init__(self, block: Block) -> None:
        self._block, self._routine = block, Routine(block.nodes, set(block.results))

    def __call__(self, run: Run, *arguments: Any) -> list[Any]:
        environment = dict(zip(self._block.parameters, arguments, strict=True))
        self._routine(environment, run)
        return [environment[result] for result in self._block.results]


class _MaskedFunction(Function):
    """The body of a loop that idles after TF1's would have ended, when its indices may be out of range."""

    def __call__(self, run: Run, *arguments: Any) -> list[Any]:
        with bounds.without_errors():
            return super().__call__(run, *arguments)


def _has_idle_steps(node: Node) -> bool:
    if node.op != "Scan":
        return False
    body = node.attrs["body"]
    return any(inner.op == "SelectV2" and inner.name in body.results for inner in body.nodes)


def function_of_weight(block: Block) -> Callable[[Any], Any]:
    function = Function(block)
    return lambda weight: values.as_tensor(function(Run(), _value_of(weight))[0])
