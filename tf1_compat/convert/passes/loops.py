"""Turns a TF1 loop into scans, which every backend can differentiate.

The loop's counters give the number of steps, and a test that depends on the data skips those that TF1
would not have run. Reads of a `TensorArray` at a counter become the scan's sequences, and writes its
outputs. Stacked cells then get a scan each, with their input's product taken outside it.
"""

import functools
from collections import Counter
from dataclasses import replace

import numpy as np

from tf1_compat.convert.errors import Flaw
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.passes.counters import CountedLoop
from tf1_compat.convert.passes.graph import Carry, Context, Graph
from tf1_compat.convert.passes.patterns import match
from tf1_compat.convert.program import Block, Node, Ref, Spec, producer, ref

_PRODUCTS = ("MatMul", "Conv2D", "LSTMBlockCell")
# What recurrent cells are made of. These can't fail, and have a finite slope at any finite input.
_HARMLESS = frozenset(
    {
        *_PRODUCTS, "Add", "AddN", "AddV2", "Attention", "BatchMatMul", "BatchMatMulV2", "BiasAdd", "Cast",
        "Concat", "Dropout", "Elu", "Equal", "ExpandDims", "Floor", "Greater", "GreaterEqual", "LayerNorm",
        "Less", "LessEqual", "LogicalAnd", "LogicalNot", "Maximum", "Mean", "Minimum", "Mul", "Neg", "Pack",
        "Parameter", "RandomUniform", "Relu", "Reshape", "Seed", "Seeded", "Select", "SelectV2", "Sigmoid",
        "Softmax", "Split", "SplitV", "Squeeze", "Sub", "Sum", "Tanh", "Tile", "Transpose", "Unpack",
        "ZerosLike",
    }
)  # fmt: skip


def nest_loop(graph: Graph, context: Context) -> None:
    if any(carry.exit for carry in graph.loops[context].carries):
        _LoopBuilder(graph, context).build()


class _LoopBuilder(CountedLoop):
    def __init__(self, graph: Graph, context: Context) -> None:
        super().__init__(graph, context)
        self.sequences: dict[Ref, Ref] = {}  # for each parameter that is scanned
        self.test: Ref = ""  # if the scan must ask before each step whether to run it

    def build(self) -> None:
        hoisted = self._hoist_invariants()
        tests = self._count_steps()
        if not self.steps:
            self._put_back(hoisted)
            return self._build_unbounded()
        running = self._steps_that_run(tests) if tests else ""
        if running or not tests:
            self._take_reads(running)
        writes = self._take_writes()
        stacked = [value for _, _, value in writes]
        overwrites = bool(tests) and any(self._is_filled(carry.initial) for carry, _, _ in writes)
        if overwrites:
            stacked.append(self._typed("bool", "Const", value=np.array(True)))
        if tests:
            stacked = self._end_early(tests, stacked, hoisted, may_mask=bool(running))
        sequences = self._scans(stacked)
        for (carry, indices, _), values in zip(writes, sequences, strict=False):
            if overwrites and self._is_filled(carry.initial):  # A skipped step leaves what was there.
                values = self.outer(
                    "Select", sequences[-1], values, self.outer("ListGather", carry.initial, indices)
                )
            self.graph.forward(carry.exit, self.outer("ListScatter", carry.initial, indices, values))

    def _hoist_invariants(self) -> list[Node]:
        """What is the same at every step is computed once, before them."""
        graph, hoisted = self.graph, []
        for node in self.body():
            if node.inputs and not draws([node]) and not any(self.inside(graph.node(x)) for x in node.inputs):
                graph.contexts[node.name] = self.context[:-1]
                hoisted.append(node)
        return hoisted

    def _put_back(self, hoisted: list[Node]) -> None:
        """A loop's test may guard what its body computes, so that must not run if no step does."""
        graph = self.graph
        wanted = [
            self.loop.test,
            *self.sequences.values(),
            *(x.name for x in hoisted if graph.is_hosted(x.name)),
        ]
        outside = {node.name for node in graph.needed(wanted)}
        graph.contexts.update({node.name: self.context for node in hoisted if node.name not in outside})

    def _is_filled(self, items: Ref) -> bool:
        """Until its first write, a list is a scalar: its length."""
        return self.graph.shape(items) != [] or "int" not in self._dtype(items)

    def _take_reads(self, running: Ref) -> None:
        """A step that is not `running` reads the first item again, as its own may be missing or NaN."""
        graph = self.graph
        for node in self.body():
            reads_outside = node.op == "ListGather" and not self.inside(graph.node(node.inputs[0]))
            if reads_outside and (indices := self._indices(node.inputs[1])):
                if running:
                    indices = self.outer("SelectV2", running, indices, self.carries[node.inputs[1]].initial)
                graph.forward(node.name, self._item_of(self.outer("ListGather", node.inputs[0], indices)))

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

    def _end_early(
        self, tests: list[Ref], stacked: list[Ref], hoisted: list[Node], *, may_mask: bool
    ) -> list[Ref]:
        """A plain recurrent cell runs its idle steps and discards them, which is quicker than a branch.

        Any other body might fail in such a step, or put NaN into the gradient, so the scan skips it.
        """
        for carry in filter(self._grows, self.carries.values()):
            self._refuse(carry, "ConcatV2", "it grows the state of a loop whose end depends on the data")
        active = functools.reduce(functools.partial(self._typed, "bool", "LogicalAnd"), tests)
        if may_mask and self._is_plain_cell(stacked):
            return self._mask(active, stacked)
        self._put_back(hoisted)
        self.test = active
        return stacked

    def _is_plain_cell(self, stacked: list[Ref]) -> bool:
        graph = self.graph
        body = self.body(*stacked, *(carry.following for carry in self.carries.values()))
        return any(node.op in _PRODUCTS for node in body) and all(
            node.op in _HARMLESS
            or graph.is_hosted(node.name)
            or (node.op == "RealDiv" and not self.inside(graph.node(node.inputs[1])))
            for node in body
        )

    def _mask(self, active: Ref, stacked: list[Ref]) -> list[Ref]:
        """Once the test fails, the state stands still, so the test goes on failing."""
        for name, carry in self.carries.items():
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
        wanted += self._read_by(self.test) if self.test else []
        needed = ancestors(wanted, reads.__getitem__)
        reach = {name: ancestors([name], reads.__getitem__) for name in self.carries if name in needed}
        # What changes its shape can't be stacked, and one test can't end several scans.
        if self.test or any(map(self._grows, self.carries.values())):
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
        tests = [self.test] if self.test else []
        items = [node.name for node in self.body(*results, *tests) if node.name in self.sequences]
        parameters = [carry.parameter for carry in carries] + items
        blocks = self._blocks(parameters, self.test, results)
        body = blocks["body"]
        scan = self.outer(
            "Scan",
            self.steps,
            *(carry.initial for carry in carries),
            *(self.sequences[item] for item in items),
            *body.parameters[len(parameters) :],
            carried=len(carries),
            scanned=len(items),
            stacked=[self._dtype(value) for value in stacked],
            **blocks,
            draws=any(draws(block.nodes) for block in blocks.values()),
        )
        self._finish(scan, carries)
        outputs = [ref(scan, len(carries) + index) for index in range(len(stacked))]
        length = graph.constant(self.steps)
        for output, value in zip(outputs, stacked, strict=True):
            item = graph.shape(value)
            shape = None if item is None else [None if length is None else int(length), *item]
            graph.specs[output] = Spec(output, shape, self._dtype(value))
        return outputs

    def _blocks(self, parameters: list[Ref], test: Ref, results: list[Ref]) -> dict[str, Block]:
        """The body and any test, which take the same arguments."""
        if not test:
            return {"body": self.graph.block(parameters, results, self.inside)}
        tester = self.graph.block(parameters, [test], self.inside)
        body = self.graph.block(tester.parameters, results, self.inside)
        tester.parameters = body.parameters
        return {"test": tester, "body": body}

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
        blocks = self._blocks(parameters, self.loop.test, [carry.following for carry in carries])
        inputs = [carry.initial for carry in carries] + blocks["body"].parameters[len(carries) :]
        node = self.outer("While", *inputs, carried=len(carries), **blocks)
        if any(draws(block.nodes) for block in blocks.values()):
            graph.flaws[node] = Flaw("While", node, "it is random and has no bound; pass maximum_iterations")
        self._finish(node, carries)
