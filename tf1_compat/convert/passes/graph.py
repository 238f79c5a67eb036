"""The graph that passes work on. It folds constants as it grows, and notes what can't be lowered."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tf1_compat.convert import limits
from tf1_compat.convert.errors import Flaw
from tf1_compat.convert.ops import LOWERINGS, Host, values
from tf1_compat.convert.ops.pooling import can_pool
from tf1_compat.convert.ops.shapes import HOST_LIMIT
from tf1_compat.convert.ordering import ancestors, parents_first
from tf1_compat.convert.program import Block, Emit, Node, Ref, Shape, Spec, producer, ref

_SMALL = 1024  # Folding may grow a constant up to this many elements.
# The op, and the value of its second input, that leave its first as it is.
_NEUTRAL = {"Add": 0, "AddV2": 0, "Sub": 0, "Mul": 1, "RealDiv": 1}


class Guard(NamedTuple):
    """One side of a condition, or with no `side`, the body of the loop called `key`."""

    key: Ref
    side: bool | None = None


Context = tuple[Guard, ...]


@dataclass(slots=True)
class Carry:
    parameter: Ref
    initial: Ref
    following: Ref = ""
    exit: Ref = ""  # if its last value is used


@dataclass(slots=True)
class Loop:
    test: Ref = ""
    carries: list[Carry] = field(default_factory=list)


class Graph:
    """Until they are nested, conditions and loops lie flat, and each node's context says where it runs."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.contexts: dict[str, Context] = {}
        self.ranks: dict[str, int] = {}  # the order in which TF1 code made them
        self.specs: dict[Ref, Spec] = {}
        self.loops: dict[Context, Loop] = {}
        self.flaws: dict[str, Flaw] = {}  # They count only if their node turns out to be needed.
        self.hosted: set[str] = set()  # nodes that don't depend on the data
        self.projections: set[str] = set()  # products that were taken out of a scan, and belong to its layer
        self.shared: set[Ref] = set()  # tensors that had several uses before fusion
        self._forwards: dict[Ref, Ref] = {}

    def add(
        self, op: str, *inputs: Any, scope: str, context: Context = (), rank: int | None = None, **attrs: Any
    ) -> Ref:
        """An input is a tensor, or the value of a constant."""
        sources = [self.resolve(x) if isinstance(x, str) else self.add_constant(x, scope) for x in inputs]
        name = f"{scope}..{len(self.nodes)}" if scope in self.nodes else scope
        node = self.nodes[name] = Node(name, op, sources, attrs)
        self.contexts[name] = () if op == "Const" else context
        self.ranks[name] = len(self.ranks) if rank is None else rank
        if op == "Const":
            self.hosted.add(name)
        elif op in LOWERINGS:
            self._classify(node)
            self._simplify(node)
        return self.resolve(name)

    def emitter(self, scope: str, context: Context, rank: int | None = None) -> Emit:
        return lambda op, *inputs, **attrs: self.add(
            op, *inputs, scope=scope, context=context, rank=rank, **attrs
        )

    def add_constant(self, value: Any, scope: str) -> Ref:
        array = np.asarray(value, "int32" if type(value) in (int, list) else None)
        return self.add("Const", scope=f"{scope}..constant", value=array)

    def forward(self, old: Ref, new: Ref) -> None:
        """From now on, `new` stands for `old`."""
        self._forwards[old] = new = self.resolve(new)
        if old in self.specs:
            self.specs.setdefault(new, self.specs[old])

    def resolve(self, reference: Ref) -> Ref:
        while reference in self._forwards:
            reference = self._forwards[reference]
        return reference

    def node(self, reference: Ref) -> Node:
        return self.nodes[producer(self.resolve(reference))]

    def inputs(self, node: Node) -> list[Ref]:
        return [self.resolve(source) for source in node.inputs]

    def constant(self, reference: Ref) -> Any:
        node = self.node(reference)
        return node.attrs["value"] if node.op == "Const" else None

    def shape(self, reference: Ref) -> Shape:
        spec = self.specs.get(self.resolve(reference))
        return spec.shape if spec else None

    def uses(self, results: Iterable[Ref]) -> Counter[Ref]:
        """How often each tensor is an input of a node that still counts, or is among `results`."""
        live = (node for name, node in self.nodes.items() if name not in self._forwards)
        return Counter(map(self.resolve, [*results, *(source for node in live for source in node.inputs)]))

    def is_hosted(self, reference: Ref) -> bool:
        return self.node(reference).name in self.hosted

    def needed(
        self, results: Iterable[Ref], inside: Callable[[Node], bool] = lambda node: True
    ) -> list[Node]:
        """Copies of the nodes `inside` that `results` need, in an order in which they can run."""

        def among(references: Iterable[Ref]) -> list[str]:
            return [node.name for node in map(self.node, references) if inside(node)]

        def parents(name: str) -> list[str]:
            return among(self.nodes[name].inputs)

        names = sorted(ancestors(among(results), parents), key=lambda name: (self.ranks[name], name))
        nodes = map(self.nodes.__getitem__, parents_first(names, parents))
        return [replace(node, inputs=self.inputs(node)) for node in nodes]

    def block(self, parameters: list[Ref], results: list[Ref], inside: Callable[[Node], bool]) -> Block:
        """What it takes from outside follows `parameters`."""
        own = set(parameters)
        nodes = self.needed(results, lambda n: n.name not in own and (inside(n) or n.op == "Const"))
        results = [self.resolve(result) for result in results]
        own.update(node.name for node in nodes)
        used = [source for node in nodes for source in node.inputs] + results
        captured = [source for source in dict.fromkeys(used) if producer(source) not in own]
        return Block(parameters + captured, nodes, results)

    def _classify(self, node: Node) -> None:
        lowering, hosted = LOWERINGS[node.op], [self.is_hosted(source) for source in node.inputs]
        if lowering.host is Host.ALWAYS or (lowering.host is not Host.NEVER and all(hosted)):
            self.hosted.add(node.name)
        if reason := _limit_of(node, hosted):
            self.flaws[node.name] = Flaw(node.op, node.name, reason)

    def _simplify(self, node: Node) -> None:
        lowering, constants = LOWERINGS[node.op], [self.constant(source) for source in node.inputs]
        if lowering.runs_on_host(constants):
            # An op that fails may lie in a branch that is never taken.
            with contextlib.suppress(ValueError, IndexError, TypeError):
                self._fold(node, constants)
        elif node.op in _NEUTRAL:
            for kept in (0, 1) if node.op in ("Add", "AddV2", "Mul") else (0,):
                if np.ndim(other := constants[1 - kept]) == 0 and other == _NEUTRAL[node.op]:
                    self.forward(node.name, node.inputs[kept])
        elif node.op == "Select" and constants[0] is not None and constants[0].size == 1:
            self.forward(node.name, node.inputs[1 if constants[0].all() else 2])

    def _fold(self, node: Node, constants: list[Any]) -> None:
        if node.op in ("Fill", "BroadcastTo") and np.prod(constants[node.op != "Fill"]) > HOST_LIMIT:
            return  # It would be made on the backend.
        limit = max(_SMALL, *(constant.size for constant in constants))
        if limits.elements(self.shape(node.name)) > limit:
            return
        results = LOWERINGS[node.op].on_host(constants, node.attrs)
        if all(values.is_host(result) and result.size <= limit for result in results):
            for index, result in enumerate(results):
                self.forward(ref(node.name, index), self.add_constant(result, node.name))


def _limit_of(node: Node, hosted: list[bool]) -> str:
    """Why `node` can't be lowered though its op can, if it can't."""
    lowering, attrs = LOWERINGS[node.op], node.attrs
    if any(values.KNOWN in lowering.form(index) for index, known in enumerate(hosted) if not known):
        return "a size or an axis depends on the data"
    if node.op == "StridedSlice" and not all(hosted[1:3]):
        whole = attrs["begin_mask"] & attrs["end_mask"] | attrs["ellipsis_mask"] | attrs["new_axis_mask"]
        fixed = whole | attrs["shrink_axis_mask"]
        if (
            not attrs["shrink_axis_mask"]
            or fixed & (fixed + 1)
            or (attrs["begin_mask"] ^ attrs["end_mask"]) & ~fixed
        ):
            return "its length depends on the data"
    if "ksize" in attrs and not can_pool(node.op, attrs["ksize"], attrs["strides"], attrs["data_format"]):
        return "it pools over the batch, or over channels but for whole groups"
    return ""
