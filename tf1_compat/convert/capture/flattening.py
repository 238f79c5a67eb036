"""Turns a `GraphDef` into plain operations.

Function calls are inlined, and TensorFlow 2's `If` and `While` are spelled out with TF1's `Switch` and
`Merge`, so that later steps meet one kind of control flow.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tf1_compat._tensorflow import tf
from tf1_compat.convert import limits
from tf1_compat.convert.capture.graph_def import OWN_GRADIENT, GraphDef, dtype_name, normal_ref, to_shape
from tf1_compat.convert.ordering import parents_first
from tf1_compat.convert.program import Ref, Spec, ref


@dataclass(slots=True)
class Operation:
    name: str
    op: str
    inputs: list[Ref]
    controls: list[str] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)  # AttrValue protos
    specs: Sequence[Spec] = ()

    def attr(self, name: str) -> Any:
        return _decode(self.attrs[name])


def _decode(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "s":
            return value.s.decode()
        case "type":
            return dtype_name(value.type)
        case "shape":
            return to_shape(value.shape)
        case "tensor":
            return tf.make_ndarray(value.tensor)
        case "func":
            return value.func.name
        case "list" | None:
            return [*value.list.i, *value.list.f]
        case kind:
            return getattr(value, kind)


class Flattened:
    def __init__(self, graph: GraphDef) -> None:
        self.operations: dict[str, Operation] = {}
        _require_modest_calls(graph)
        self._graph = graph
        self._results: dict[Ref, Ref] = {}  # from an output of a call to the tensor that it became
        for node in graph.proto.node:
            self._add(node, "", normal_ref, [])
        for operation in self.operations.values():
            operation.inputs = [self.resolve(source) for source in operation.inputs]

    def resolve(self, reference: Ref) -> Ref:
        return self._results.get(reference, reference)

    def _new(self, name: str, op: str, *inputs: Ref, controls: Sequence[str] = ()) -> str:
        self.operations[name] = Operation(name, op, list(inputs), list(controls))
        return name

    def _add(self, node: Any, prefix: str, rename: Callable[[str], Ref], pivot: list[str]) -> None:
        inputs = [rename(source) for source in node.input if source[0] != "^"]
        controls = [prefix + source[1:] for source in node.input if source[0] == "^"]
        attrs, specs = self._graph.attributes(node), self._graph.specs(node)
        call = Operation(
            prefix + node.name, node.op, inputs, controls if inputs else controls + pivot, attrs, specs
        )
        if node.op in self._graph.functions:
            results, effects = self._inline(node.op, call.name, call.inputs, call.controls)
        elif node.op in ("PartitionedCall", "StatefulPartitionedCall"):
            results, effects = self._inline(call.attr("f"), call.name, call.inputs, call.controls)
        elif node.op in ("If", "StatelessIf"):
            results, effects = self._if(call)
        elif node.op in ("While", "StatelessWhile"):
            results, effects = self._while(call)
        else:
            self.operations[call.name] = call
            return
        self._new(call.name, "NoOp", controls=[*effects, *call.controls])
        for index, result in enumerate(results):
            output = self._new(f"{call.name}/..{index}", "Identity", result, controls=[call.name])
            self._results[ref(call.name, index)] = output
            if node.op in self._graph.functions and OWN_GRADIENT in attrs:
                self.operations[output].attrs[OWN_GRADIENT] = attrs[OWN_GRADIENT]

    def _inline(
        self, name: str, scope: str, arguments: Sequence[Ref], pivot: list[str]
    ) -> tuple[list[Ref], list[str]]:
        """Returns the function's results, and the nodes that it runs for their effects."""
        function, prefix = self._graph.functions[name], f"{scope}/"
        tensors = {
            parameter.name: self._new(prefix + parameter.name, "Identity", argument, controls=pivot)
            for parameter, argument in zip(function.signature.input_arg, arguments, strict=True)
        }
        for node in function.node_def:
            counts: Counter[str] = Counter()
            for index, (argument, _) in enumerate(self._graph.outputs(node)):
                tensors[f"{node.name}:{argument}:{counts[argument]}"] = ref(prefix + node.name, index)
                counts[argument] += 1

        def rename(source: str) -> Ref:
            return tensors.get(source, prefix + source.partition(":")[0])  # An unknown op has no names.

        for node in function.node_def:
            self._add(node, prefix, rename, pivot)
        results = [rename(function.ret[result.name]) for result in function.signature.output_arg]
        return results, sorted(prefix + effect for effect in function.control_ret.values())

    def _if(self, call: Operation) -> tuple[list[Ref], list[str]]:
        switches = [
            self._new(
                f"{call.name}/..switch_{index}", "Switch", source, call.inputs[0], controls=call.controls
            )
            for index, source in enumerate(call.inputs)
        ]
        sides = []
        for port, branch in enumerate(("else", "then")):
            scope = f"{call.name}/{branch}"
            condition, *arguments = (ref(switch, port) for switch in switches)
            pivot = self._new(f"{scope}/..pivot", "Identity", condition)
            results, effects = self._inline(call.attr(f"{branch}_branch"), scope, arguments, [pivot])
            sides.append([*results, self._new(f"{scope}/..done", "Identity", pivot, controls=effects)])
        merges = [
            self._new(f"{call.name}/..merge_{index}", "Merge", *pair)
            for index, pair in enumerate(zip(*sides, strict=True))
        ]
        for merge, spec in zip(merges, call.specs, strict=False):
            self.operations[merge].specs = [spec]
        return merges[:-1], merges[-1:]

    def _while(self, call: Operation) -> tuple[list[Ref], list[str]]:
        def new(op: str, index: int, *inputs: Ref, controls: Sequence[str] = ()) -> str:
            return self._new(f"{call.name}/..{op}_{index}", op, *inputs, controls=controls)

        state = [new("Enter", i, source, controls=call.controls) for i, source in enumerate(call.inputs)]
        for enter in state:
            self.operations[enter].attrs["frame_name"] = tf.compat.v1.AttrValue(s=call.name.encode())
        carried = _changed_by(self._graph.functions[call.attr("body")])
        for i in carried:
            state[i] = new("Merge", i, state[i], f"{call.name}/..NextIteration_{i}")
            self.operations[state[i]].specs = call.specs[i : i + 1]
        (test,), _ = self._inline(call.attr("cond"), f"{call.name}/test", state, state[:1])
        test, results = new("LoopCond", 0, test), list(call.inputs)
        for i in carried:
            switch = new("Switch", i, state[i], test)
            state[i], results[i] = new("Identity", i, ref(switch, 1)), new("Exit", i, switch)
            self.operations[results[i]].specs = call.specs[i : i + 1]
        following, effects = self._inline(call.attr("body"), f"{call.name}/body", state, state[:1])
        for i in carried:
            new("NextIteration", i, following[i], controls=() if i else effects)
        return results, results[:1]


def _require_modest_calls(graph: GraphDef) -> None:
    """Counts before anything is inlined, since a few small functions can multiply without end."""
    calls = {name: list(graph.calls(function.node_def)) for name, function in graph.functions.items()}
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    for name in parents_first(calls, calls.__getitem__):
        sizes[name] = len(graph.functions[name].node_def) + sum(sizes[callee] for callee in calls[name])
        depths[name] = 1 + max((depths[callee] for callee in calls[name]), default=0)
        limits.require(depths[name], limits.CALL_DEPTH, f"The function {name!r} nests {{}} calls")
    total = len(graph.nodes) + sum(sizes[name] for name in graph.calls(graph.proto.node))
    limits.require(total, limits.OPERATIONS, "With its functions inlined, the graph has {} ops")


def _changed_by(body: Any) -> list[int]:
    """The loop variables that `body` doesn't just hand back. The first, a counter, always counts."""
    copies = {f"{node.name}:output:0": node.input[0] for node in body.node_def if node.op == "Identity"}
    pairs = zip(body.signature.input_arg, body.signature.output_arg, strict=True)
    returned = [(parameter.name, body.ret[result.name]) for parameter, result in pairs]
    return [i for i, (name, result) in enumerate(returned) if not i or copies.get(result, result) != name]
