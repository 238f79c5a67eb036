"""Turns a TF1 loop into scans, which every backend can differentiate.

The loop's counters give the number of steps. A test that depends on the data masks the steps that
TF1 would have skipped. Reads of a `TensorArray` at a counter become the scan's sequences, and writes
its outputs. Stacked cells then get a scan each, with their input's product taken outside it.
"""

from collections import Counter
from dataclasses import replace

from tf1_compat.convert.errors import Flaw
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.passes.graph import Carry, Context, Graph
from tf1_compat.convert.passes.patterns import match
from tf1_compat.convert.program import Node, Ref, Spec, producer, ref

# For each test of a counter against a limit: the direction in which it ends, and if it takes the limit.
_TESTS = {"Less": (1, 0), "LessEqual": (1, 1), "Greater": (-1, 0), "GreaterEqual": (-1, 1)}
_PRODUCTS = ("MatMul", "Conv2D", "LSTMBlockCell")


def nest_loop(graph: Graph, context: Context) -> None:
    if any(carry.exit for carry in graph.loops[context].carries):
        _LoopBuilder(graph, context).build()


class _LoopBuilder:
    def __init__(self, graph: Graph, context: Context) -> None:
        self.graph, self.context, self.loop = graph, context, graph.loops[context]
        self.carries = {carry.parameter: carry for carry in self.loop.carries}
        self.name = self.loop.carries[0].parameter.rpartition("/")[0] or "while"
        rank = min(graph.ranks[carry.exit] for carry in self.loop.carries if carry.exit)
        self.outer = graph.emitter(self.name, context[:-1], rank)
        self.inner = graph.emitter(self.name, context)
        self.sequences: dict[Ref, Ref] = {}  # for each parameter that is scanned
        self.steps: Ref = ""

    def inside(self, node: Node) -> bool:
        return self.graph.contexts[node.name] == self.context

    def body(self, *results: Ref) -> list[Node]:
        return self.graph.needed(results or self._all_results(), self.inside)

    def _all_results(self) -> list[Ref]:
        return [self.loop.test, *(carry.following for carry in self.carries.values())]

    def build(self) -> None:
        graph = self.graph
        for node in self.body():  # What is the same at every step is computed once, before them.
            if node.inputs and not draws([node]) and not any(self.inside(graph.node(x)) for x in node.inputs):
                graph.contexts[node.name] = self.context[:-1]
        tests = self._count_steps()
        if not self.steps:
            return self._build_unbounded()
        for node in self.body():
            reads_outside = node.op == "ListGather" and not self.inside(graph.node(node.inputs[0]))
            if reads_outside and (indices := self._indices(node.inputs[1])):
                graph.forward(node.name, self._item_of(self.outer("ListGather", node.inputs[0], indices)))
        writes = self._take_writes()
        stacked = [value for _, _, value in writes]
        if tests:
            stacked = self._mask(tests, stacked)
        for (carry, indices, _), values in zip(writes, self._scans(stacked), strict=True):
            graph.forward(carry.exit, self.outer("ListScatter", carry.initial, indices, values))

    def _stride(self, parameter: Ref) -> int:
        """What a counter gains at each step. It is 0 for anything else."""
        carry = self.carries.get(parameter)
        if carry and self.graph.is_hosted(carry.initial):
            for op, sign in (("Add", 1), ("Sub", -1)):
                found = match(self.graph, carry.following, (op, "counter", "stride"), counter=parameter)
                stride = self.graph.constant(found["stride"]) if found else None
                if stride is not None and stride.shape == () and stride.dtype.kind == "i":
                    return sign * int(stride)
        return 0

    def _count_steps(self) -> list[Ref]:
        """Sets `steps` from the tests that bound the loop, and returns the others."""
        graph, pending, others = self.graph, [self.loop.test], []
        while pending:
            node = graph.node(test := pending.pop())
            left, right = graph.inputs(node) if node.op in (*_TESTS, "LogicalAnd") else ("", "")
            direction, inclusive = _TESTS.get(node.op, (0, 0))
            if node.op == "LogicalAnd":
                pending += [x for x in (left, right) if not graph.constant(x)]  # maximum_iterations alone
            elif (stride := self._stride(left) * direction) <= 0 or self.inside(limit := graph.node(right)):
                others.append(test)
            elif graph.is_hosted(right):
                start, end = (self.outer("Cast", x, DstT="int32") if self._is_wide(left) else x
                              for x in (self.carries[left].initial, right))  # fmt: skip
                span = self.outer("Sub", *(end, start)[::direction])
                steps = self.outer("FloorDiv", self.outer("Add", span, stride - 1 + inclusive), stride)
                self.steps = self.outer("Minimum", self.steps, steps) if self.steps else steps
            elif limit.op == "Minimum" and direction > 0:
                pending += [self._typed("bool", node.op, left, bound) for bound in limit.inputs]
            else:
                others.append(test)
        self.steps = self.steps and self.outer("Maximum", self.steps, 0)
        return others

    def _is_wide(self, counter: Ref) -> bool:
        return self._dtype(counter) != "int32"

    def _dtype(self, value: Ref) -> str:
        return self.graph.specs[self.graph.resolve(value)].dtype

    def _typed(self, dtype: str, op: str, *inputs: Ref) -> Ref:
        value = self.inner(op, *inputs)
        self.graph.specs.setdefault(value, Spec(value, None, dtype))
        return value

    def _indices(self, counter: Ref) -> Ref:
        """The values that `counter` takes, or "" if it is no counter."""
        if not (stride := self._stride(counter)):
            return ""
        start = self.carries[counter].initial
        end = self.outer("Add", start, self.outer("Mul", self.steps, stride))
        return self.outer("Range", start, end, stride, Tidx="int32")

    def _item_of(self, sequence: Ref) -> Ref:
        parameter = self.inner("Parameter")
        self.sequences[parameter] = sequence
        return parameter

    def _take_writes(self) -> list[tuple[Carry, Ref, Ref]]:
        """Each list that is only written, at a counter, with the indices and the value."""
        graph, writes = self.graph, []
        uses = Counter(source for node in self.body() for source in node.inputs)
        for carry in list(self.carries.values()):
            found = match(graph, carry.following, ("ListScatter", "list", "at", "x"), list=carry.parameter)
            if not found:
                continue
            if uses[carry.parameter] == 1 and (indices := self._indices(found["at"])):
                writes += [(carry, indices, found["x"])] if carry.exit else []
                del self.carries[carry.parameter]
            else:
                self._refuse(carry, "TensorArrayWrite", "a loop reads it back, or writes it out of step")
        return writes

    def _refuse(self, carry: Carry, op: str, reason: str) -> None:
        name = self.graph.node(carry.following).name
        self.graph.flaws[name] = Flaw(op, name, reason)

    def _grows(self, carry: Carry) -> bool:
        node = self.graph.node(carry.following)
        return node.op == "Concat" and carry.parameter in self.graph.inputs(node)

    def _mask(self, tests: list[Ref], stacked: list[Ref]) -> list[Ref]:
        """Once a test fails, the state stands still, so the test goes on failing."""
        active = tests[0]
        for test in tests[1:]:
            active = self._typed("bool", "LogicalAnd", active, test)
        for name, carry in self.carries.items():
            if self._grows(carry):
                self._refuse(carry, "ConcatV2", "it grows the state of a loop whose end depends on the data")
            kept = self._typed(self._dtype(name), "SelectV2", active, carry.following, name)
            self.carries[name] = replace(carry, following=kept)
        return [
            self._typed(self._dtype(x), "SelectV2", active, x, self.inner("ZerosLike", x)) for x in stacked
        ]

    def _read_by(self, *results: Ref) -> list[Ref]:
        return [node.name for node in self.body(*results) if node.name in self.carries] if results else []

    def _recurrences(self, stacked: list[Ref]) -> list[list[Carry]]:
        """The needed state, in groups that each depend only on themselves and on earlier ones."""
        reads = {name: self._read_by(carry.following) for name, carry in self.carries.items()}
        wanted = [name for name, carry in self.carries.items() if carry.exit] + self._read_by(*stacked)
        needed = ancestors(wanted, reads.__getitem__)
        reach = {name: ancestors([name], reads.__getitem__) for name in self.carries if name in needed}
        if any(map(self._grows, self.carries.values())):  # What changes its shape can't be stacked.
            return [[self.carries[name] for name in reach]]
        groups: list[list[Carry]] = [[]]
        done: set[str] = set()
        for name in sorted(reach, key=lambda name: len(reach[name])):
            if fresh := [self.carries[x] for x in reach if x in reach[name] and x not in done]:
                body = {node.name: node.op for node in self.body(*(carry.following for carry in fresh))}
                multiplies = any(op in _PRODUCTS for key, op in body.items() if key not in done)
                if multiplies and any(self.graph.nodes[key].op in _PRODUCTS for key in done):
                    groups.append([])
                groups[-1] += fresh
                done.update(body, reach[name])
        return groups

    def _scans(self, stacked: list[Ref]) -> list[Ref]:
        graph, (group, *later) = self.graph, self._recurrences(stacked)
        for position, following in enumerate(later):
            results = [carry.following for carries in later[position:] for carry in carries] + stacked
            own = {node.name for node in self.body(*(carry.following for carry in group))} - set(
                self.sequences
            )
            own.update(carry.parameter for carry in group)
            rest = self._beyond(own, results)
            used = [source for node in rest for source in node.inputs] + [graph.resolve(x) for x in results]
            shared = [source for source in dict.fromkeys(used) if producer(source) in own]
            if any(graph.is_hosted(source) or source not in graph.specs for source in shared):
                group = group + following  # A shape must not become a tensor.
                continue
            for source, sequence in zip(shared, self._scan(group, shared), strict=True):
                graph.forward(source, self._item_of(sequence))
            group = following
        return self._scan(group, stacked)

    def _beyond(self, done: set[str], results: list[Ref]) -> list[Node]:
        return self.graph.needed(results, lambda node: self.inside(node) and node.name not in done)

    def _scan(self, carries: list[Carry], stacked: list[Ref]) -> list[Ref]:
        graph, results = self.graph, [carry.following for carry in carries] + stacked
        for node in self.body(*results):
            self._multiply_inputs_outside(node)
        items = [node.name for node in self.body(*results) if node.name in self.sequences]
        parameters = [carry.parameter for carry in carries] + items
        body = graph.block(parameters, results, self.inside)
        scan = self.outer(
            "Scan",
            self.steps,
            *(carry.initial for carry in carries),
            *(self.sequences[item] for item in items),
            *body.parameters[len(parameters) :],
            carried=len(carries),
            scanned=len(items),
            stacked=[self._dtype(value) for value in stacked],
            body=body,
            draws=draws(body.nodes),
        )
        self._finish(scan, carries)
        outputs = [ref(scan, len(carries) + index) for index in range(len(stacked))]
        length = graph.constant(self.steps)
        for output, value in zip(outputs, stacked, strict=True):
            item = graph.shape(value)
            shape = None if item is None else [None if length is None else int(length), *item]
            graph.specs[output] = Spec(output, shape, self._dtype(value))
        return outputs

    def _multiply_inputs_outside(self, node: Node) -> None:
        """`concat([x, h]) @ kernel` is `x @ top + h @ bottom`, and all steps can share the first product."""
        graph = self.graph
        found = match(graph, node.name, ("MatMul", ("Concat", "axis", "x", "h"), "kernel"))
        if not found or found["x"] not in self.sequences or any(node.attrs.values()):
            return
        width = (graph.shape(found["x"]) or [None])[-1]
        if (
            width
            and graph.constant(found["axis"]) in (1, -1)
            and not self.inside(graph.node(found["kernel"]))
        ):
            halves = self.outer("SplitV", found["kernel"], [width, -1], 0)
            product = self.outer("MatMul", self.sequences[found["x"]], halves, **node.attrs)
            graph.projections.add(product)
            recurrent = self.inner("MatMul", found["h"], ref(halves, 1), **node.attrs)
            graph.forward(node.name, self.inner("Add", self._item_of(product), recurrent))

    def _finish(self, node: Ref, carries: list[Carry]) -> None:
        for index, carry in enumerate(carries):
            if carry.exit:
                self.graph.forward(carry.exit, ref(node, index))

    def _build_unbounded(self) -> None:
        graph, carries, parameters = self.graph, list(self.carries.values()), list(self.carries)
        for carry in carries:
            if graph.node(carry.following).op == "ListScatter":
                self._refuse(carry, "TensorArrayWrite", "its loop has no bound; pass maximum_iterations")
        test = graph.block(parameters, [self.loop.test], self.inside)
        body = graph.block(test.parameters, [carry.following for carry in carries], self.inside)
        test.parameters = body.parameters
        inputs = [carry.initial for carry in carries] + body.parameters[len(carries) :]
        node = self.outer("While", *inputs, carried=len(carries), test=test, body=body)
        if draws(test.nodes + body.nodes):
            graph.flaws[node] = Flaw("While", node, "it is random and has no bound; pass maximum_iterations")
        self._finish(node, carries)
