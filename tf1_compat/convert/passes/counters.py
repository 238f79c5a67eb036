"""Reads a TF1 loop's counters, which tell how many steps it has at most."""

import functools
from typing import Any

from tf1_compat.convert.passes.graph import Context, Graph
from tf1_compat.convert.passes.patterns import match
from tf1_compat.convert.program import Node, Ref, Spec

# For each test of a counter against a limit: the direction in which it ends, and if it takes the limit.
_TESTS = {"Less": (1, 0), "LessEqual": (1, 1), "Greater": (-1, 0), "GreaterEqual": (-1, 1)}


class CountedLoop:
    """A loop that still lies flat in `graph`. `inner` adds a node to its body, and `outer` one before it."""

    def __init__(self, graph: Graph, context: Context) -> None:
        self.graph, self.context, self.loop = graph, context, graph.loops[context]
        self.carries = {carry.parameter: carry for carry in self.loop.carries}
        self.name = self.loop.carries[0].parameter.rpartition("/")[0] or "while"
        rank = min(graph.ranks[carry.exit] for carry in self.loop.carries if carry.exit)
        self.outer = graph.emitter(self.name, context[:-1], rank)
        self.inner = graph.emitter(self.name, context)
        self.steps: Ref = ""

    def inside(self, node: Node) -> bool:
        return self.graph.contexts[node.name] == self.context

    def body(self, *results: Ref) -> list[Node]:
        return self.graph.needed(results or self._all_results(), self.inside)

    def _all_results(self) -> list[Ref]:
        return [self.loop.test, *(carry.following for carry in self.carries.values())]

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

    def _typed(self, dtype: str, op: str, *inputs: Ref, **attrs: Any) -> Ref:
        value = self.inner(op, *inputs, **attrs)
        self.graph.specs.setdefault(value, Spec(value, None, dtype))
        return value

    def _indices(self, counter: Ref) -> Ref:
        """The values that `counter` takes, or "" if it is no counter."""
        if not (stride := self._stride(counter)):
            return ""
        start = self.carries[counter].initial
        end = self.outer("Add", start, self.outer("Mul", self.steps, stride))
        return self.outer("Range", start, end, stride, Tidx="int32")

    def _steps_that_run(self, tests: list[Ref]) -> Ref:
        """A boolean for each step, or "" unless all `tests` compare a counter with a limit from outside."""
        passed = []
        for node in map(self.graph.node, tests):
            if node.op not in _TESTS:
                return ""
            counter, limit = self.graph.inputs(node)
            if self._stride(counter) * _TESTS[node.op][0] <= 0 or self.inside(self.graph.node(limit)):
                return ""
            counts = self.outer("Cast", self._indices(counter), DstT=self._dtype(counter))
            passed.append(self.outer(node.op, counts, limit))
        return functools.reduce(functools.partial(self.outer, "LogicalAnd"), passed)
