"""Gives TF1's dataflow a meaning without side effects.

A condition that is known, as the training flag is, kills one side. An assignment makes a new value,
which the nodes that depend on it read. Other control dependencies have no meaning left, and go.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tf1_compat.convert import limits
from tf1_compat.convert.capture.flattening import Flattened, Operation
from tf1_compat.convert.capture.graph_def import OWN_GRADIENT, VARIABLES, registered_op
from tf1_compat.convert.capture.spellings import ASSIGNMENTS, COPIES, SPELLINGS
from tf1_compat.convert.errors import Flaw
from tf1_compat.convert.ops import LOWERINGS
from tf1_compat.convert.ops.attributes import unread_attributes
from tf1_compat.convert.ordering import ancestors, parents_first
from tf1_compat.convert.passes.graph import Carry, Context, Graph, Guard, Loop
from tf1_compat.convert.passes.patterns import match
from tf1_compat.convert.program import Ref, producer, ref

DTYPES = frozenset({"bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8"})
_OUTPUTS_OF_UNKNOWN_OP = 64
_SWISH = ("Mul", "x", ("Sigmoid", ["x", ("Mul", "x", "beta")]))


class _Flow(NamedTuple):
    """A live tensor, or a live node's control output."""

    value: Ref = ""
    context: Context = ()
    after: int = 0  # a bit for each assignment that came before
    aliased: bool = False  # `value` is a variable, which is read only where it is used


class _Assignment(NamedTuple):
    bit: int
    value: Ref


class Dataflow:
    """Builds `graph` on demand. `given` maps each placeholder to its constant, or to None for an input."""

    def __init__(self, flattened: Flattened, given: Mapping[str, Any]) -> None:
        self.graph = Graph()
        self.flaws: list[Flaw] = []
        self._flattened, self._operations, self._given = flattened, flattened.operations, given
        self._position = {name: position for position, name in enumerate(self._operations)}
        self._flows: dict[str, _Flow] = {}  # by tensor, and by "^node"
        self._seen: set[str] = set()
        self._history: dict[str, list[_Assignment]] = defaultdict(list)
        self._assignments = 0
        self._carries: dict[str, Carry] = {}  # by its parameter, and by its NextIteration

    def tensors(self, references: Iterable[Ref]) -> list[Ref | None]:
        """The value of each tensor, or None if it lies on the side of a condition that is not taken."""
        resolved = [self._flattened.resolve(reference) for reference in references]
        self._visit(map(producer, resolved), settled=0)
        return [(flow := self._flows.get(source)) and self._read(flow, flow.after) for source in resolved]

    def update(self, name: str) -> None:
        """Run the node `name` for its assignments, after all that ran before."""
        self._visit([name], settled=(1 << self._assignments) - 1)

    def assigned(self) -> list[tuple[str, Ref]]:
        return [(variable, history[-1].value) for variable, history in self._history.items() if history]

    def _parents(self, name: str) -> Iterator[str]:
        operation = self._operations[name]
        return (x for x in (*map(producer, operation.inputs), *operation.controls) if x not in self._seen)

    def _visit(self, roots: Iterable[str], settled: int) -> None:
        def earlier(name: str) -> Iterator[str]:
            return (x for x in self._parents(name) if not self._operations[x].op.endswith("NextIteration"))

        names = sorted(ancestors(roots, self._parents) - self._seen, key=self._position.__getitem__)
        for name in parents_first(names, earlier):
            self._step(self._operations[name], settled)
        for name in names:
            if self._operations[name].op.endswith("NextIteration") and name in self._carries:
                flow = self._flows[self._operations[name].inputs[0]]
                self._carries[name].following = self._read(flow, flow.after)
        self._seen.update(names)

    def _step(self, operation: Operation, settled: int) -> None:
        op = operation.op if operation.op in COPIES else operation.op.removeprefix("Ref")
        inputs = [self._flows[source] for source in operation.inputs if source in self._flows]
        controls = [self._flows[f"^{name}"] for name in operation.controls if f"^{name}" in self._flows]
        if len(inputs) < (1 if op == "Merge" else len(operation.inputs)):
            return
        if op != "Merge" and len(controls) < len(operation.controls):
            return
        context = max((flow.context for flow in inputs + controls), key=len, default=())
        after = functools.reduce(operator.or_, (flow.after for flow in inputs + controls), settled)
        here = _Flow("", context, after)
        limits.require_nesting(operation.name, len(context))
        for spec in operation.specs:
            limits.require_tensor(operation.name, spec.shape)
        if op in ("Enter", "Exit", "LoopCond", "Merge", "Switch"):
            outputs = getattr(self, f"_{op.lower()}")(operation, inputs, here)
            here = next(filter(None, outputs))._replace(context=context) if op == "Switch" else outputs[0]
        elif op in ASSIGNMENTS:
            outputs = [here := self._assign(operation, inputs, here)]
        elif op == "IdentityN" or (op in COPIES and op != "ReadVariableOp"):
            outputs = [flow._replace(context=context, after=after) for flow in inputs]
        elif op in VARIABLES:
            outputs = [
                here._replace(value=self._source(operation, "Variable", name=operation.name), aliased=True)
            ]
        else:
            values = self._compute(operation, [self._read(flow, after) for flow in inputs], context)
            outputs = [here._replace(value=value) for value in values]
        if OWN_GRADIENT in operation.attrs and inputs:
            outputs = [self._with_own_gradient(operation, inputs[0], flow) for flow in outputs]
        self._flows[f"^{operation.name}"] = here
        self._flows.update({ref(operation.name, i): flow for i, flow in enumerate(outputs) if flow})

    def _with_own_gradient(self, operation: Operation, first: _Flow, flow: _Flow) -> _Flow:
        """A graph names its own gradient function, and doesn't hold it. The common ones are known."""
        graph, name = self.graph, operation.attr(OWN_GRADIENT)
        emit, value = graph.emitter(operation.name, flow.context), self._read(flow, flow.after)
        if name == "Identity":  # the straight-through estimator
            result = emit("StraightThrough", value, self._read(first, flow.after))
        elif name == "StopGradient":
            result = emit("StopGradient", value)
        elif match(graph, value, _SWISH):  # Its own gradient only saves memory.
            return flow
        elif match(graph, value, ("Tanh", "x")) and graph.specs[value].dtype == "float64":
            return flow  # Today's TensorFlow gives this one the true gradient, in a more precise form.
        else:
            result = emit("OwnGradient", value)
        if value in graph.specs:
            graph.specs[result] = graph.specs[value]
        return flow._replace(value=result, aliased=False)

    def _read(self, flow: _Flow, after: int) -> Ref:
        history = self._history.get(flow.value, []) if flow.aliased else []
        return next((value for bit, value in reversed(history) if bit & after), flow.value)

    def _source(
        self, operation: Operation, op: str, *inputs: Ref, context: Context = (), **attrs: Any
    ) -> Ref:
        value = self.graph.add(op, *inputs, scope=operation.name, context=context, **attrs)
        return self._described(operation, value)[0]

    def _described(self, operation: Operation, first: Ref) -> list[Ref]:
        """All the outputs of the node just added for `operation`, with the specs that TF1 had for them."""
        values = [
            first,
            *(self.graph.resolve(ref(operation.name, i)) for i in range(1, len(operation.specs))),
        ]
        for value, spec in zip(values, operation.specs, strict=False):
            self.graph.specs.setdefault(value, spec)
        return values

    def _compute(self, operation: Operation, inputs: list[Ref], context: Context) -> list[Ref]:
        op, emit = operation.op, self.graph.emitter(operation.name, context)
        if op == "ReadVariableOp":
            return inputs
        if op == "NoOp" or op.endswith("NextIteration"):
            return []
        if op == "Placeholder" and operation.name in self._given:
            value = self._given[operation.name]
            return self._described(operation, emit("Input") if value is None else emit("Const", value=value))
        if op == "TensorArrayV3" and not operation.attr("dynamic_size"):
            return inputs * 2
        if op in SPELLINGS:
            value = SPELLINGS[op](emit, operation.attr, *inputs)
            is_list = op == "TensorListReserve" or self.graph.node(value).op == "ListScatter"
            return [value] if is_list else self._described(operation, value)
        if op not in LOWERINGS and op != "Const":
            return self._unsupported(operation, "it grows as it is written" if op == "TensorArrayV3" else "")
        if foreign := {spec.dtype for spec in operation.specs} - DTYPES:
            return self._unsupported(operation, f"of type {min(foreign)}", only_if_needed=True)
        if op != "Const" and (unread := next(unread_attributes(registered_op(op), operation.attrs), None)):
            return self._unsupported(
                operation, f"with {unread}={operation.attr(unread)!r}", only_if_needed=True
            )
        names = LOWERINGS[op].attributes & operation.attrs.keys() if op in LOWERINGS else ["value"]
        if operation.specs:  # Folding asks how large the result is.
            self.graph.specs.setdefault(operation.name, operation.specs[0])
        return self._described(operation, emit(op, *inputs, **{x: operation.attr(x) for x in sorted(names)}))

    def _unsupported(self, operation: Operation, reason: str, *, only_if_needed: bool = False) -> list[Ref]:
        value = self.graph.add("Unsupported", scope=operation.name)
        self.graph.hosted.add(value)  # Its users are not to blame.
        self.graph.flaws[value] = Flaw(operation.op, operation.name, reason)
        if not only_if_needed:
            self.flaws.append(self.graph.flaws[value])
        return [value] * (len(operation.specs) or _OUTPUTS_OF_UNKNOWN_OP)

    def _assign(self, operation: Operation, inputs: list[_Flow], here: _Flow) -> _Flow:
        target, *arguments = inputs
        if not target.aliased or any(guard.side is None for guard in here.context):
            reason = "it is in a loop" if target.aliased else "its target is no variable"
            return here._replace(value=self._unsupported(operation, reason)[0])
        old, emit = self._read(target, after=-1), self.graph.emitter(operation.name, here.context)
        values = [self._read(flow, here.after) for flow in arguments]
        new = emit("StopGradient", ASSIGNMENTS[operation.op](emit, operation.attr, old, *values))
        if "float" in self.graph.specs[target.value].dtype:  # A later read's gradient goes to the variable.
            new = emit("StraightThrough", new, old)
        merged = new
        for depth, (condition, side) in reversed(list(enumerate(here.context))):
            sides = (old, merged) if side else (merged, old)
            merged = self.graph.add(
                "Merge", condition, *sides, scope=operation.name, context=here.context[:depth]
            )
        bit, self._assignments = 1 << self._assignments, self._assignments + 1
        self._history[target.value].append(_Assignment(bit, merged))
        return _Flow(new if here.context else target.value, here.context, here.after | bit, not here.context)

    def _switch(self, operation: Operation, inputs: list[_Flow], here: _Flow) -> list[_Flow | None]:
        data = inputs[0]._replace(context=here.context, after=here.after)
        if self._operations[producer(operation.inputs[1])].op == "LoopCond":
            return [data, data]
        condition = self.graph.resolve(self._read(inputs[1], here.after))
        known = self.graph.constant(condition)
        side = dict(here.context).get(condition) if known is None else bool(known)
        if side is not None:
            return [None, data] if side else [data, None]
        return [data._replace(context=(*here.context, Guard(condition, side))) for side in (False, True)]

    def _merge(self, operation: Operation, inputs: list[_Flow], here: _Flow) -> list[_Flow]:
        values = [self._read(flow, flow.after) for flow in inputs]
        for name in map(producer, operation.inputs):
            if self._operations[name].op.endswith("NextIteration"):
                carry = Carry(self._source(operation, "Parameter", context=here.context), values[0])
                self._carries[name] = self._carries[carry.parameter] = carry
                self.graph.loops[here.context].carries.append(carry)
                return [here._replace(value=carry.parameter)]
        if len(inputs) == 1:
            return [inputs[0]._replace(after=here.after)]
        guards = [flow.context[-1:] for flow in inputs]
        if len(inputs) > 2 or not all(guards) or guards[0] == guards[1]:
            return [here._replace(value=self._unsupported(operation, "tf.cond did not make it")[0])]
        ((condition, first_is_true),), outer = guards[0], here.context[:-1]
        sides = values[::-1] if first_is_true else values
        return [_Flow(self._source(operation, "Merge", condition, *sides, context=outer), outer, here.after)]

    def _enter(self, operation: Operation, inputs: list[_Flow], here: _Flow) -> list[_Flow]:
        context = (*here.context, Guard(operation.attr("frame_name")))
        self.graph.loops.setdefault(context, Loop())
        return [inputs[0]._replace(context=context, after=here.after)]

    def _loopcond(self, operation: Operation, inputs: list[_Flow], here: _Flow) -> list[_Flow]:
        self.graph.loops[here.context].test = inputs[0].value
        return inputs

    def _exit(self, operation: Operation, inputs: list[_Flow], here: _Flow) -> list[_Flow]:
        carry, outer = self._carries[inputs[0].value], here.context[:-1]
        carry.exit = carry.exit or self._source(operation, "Exit", context=outer)
        return [_Flow(carry.exit, outer, here.after)]
