"""Finds where a program's 64-bit values could come out differently in 32 bits.

Most can't: an `argmax`, a shape or a step counter is small, and an id that only picks a row needs no high
bits. `narrowing` checks the rest as they are computed. Types are inferred, since a program stores few.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from tf1_compat.convert.ops import LOWERINGS, Host
from tf1_compat.convert.ops.network import ACTIVATIONS
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import (
    Node,
    Program,
    Ref,
    Spec,
    Weight,
    block_links,
    blocks_of,
    producer,
    walk,
)

# A number below this has room to be added up in int32, and float32 resolves a hundredth of a unit in it.
SMALL = 2**16

SUMS = frozenset({"Add", "AddN", "AddV2", "BiasAdd", "Cumsum", "Neg", "Sub", "Sum"})
PRODUCTS = frozenset(
    {
        "BatchMatMul", "BatchMatMulV2", "Cumprod", "Einsum", "LeftShift", "MatMul", "Mul", "Pow", "Prod",
        "Square", "SquaredDifference",
    }
)  # fmt: skip
PERIODIC = frozenset({"Cos", "FloorMod", "Mod", "Sin", "Tan", "TruncateMod"})
_OTHER_SUMS = frozenset({"Mean", "ScatterNd", "TensorScatterAdd", "TensorScatterSub", "UnsortedSegmentSum"})
_ROUNDINGS = frozenset({"Ceil", "Floor", "FloorDiv", "Rint", "Round", "TruncateDiv"})
_HASHES = PERIODIC | _ROUNDINGS | {"BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "RightShift"}
_COMPARISONS = frozenset({"Equal", "Greater", "GreaterEqual", "Less", "LessEqual", "NotEqual"})
_PREDICATES = _COMPARISONS | {"ApproximateEqual", "Bucketize", "InTopKV2", "IsFinite", "IsInf", "IsNan"}
_BOUNDED = _PREDICATES | {*ACTIVATIONS, "ArgMax", "ArgMin", "Cos", "Log", "Log1p", "Sign", "Sin"}
_MOVES = frozenset(
    {
        "BroadcastTo", "Concat", "ExpandDims", "Fill", "Gather", "GatherNd", "GatherV2", "ListGather",
        "ListScatter", "Pack", "Pad", "PadV2", "Reshape", "ReverseSequence", "ReverseV2", "Select",
        "SelectV2", "Slice", "Split", "SplitV", "Squeeze", "StopGradient", "StraightThrough", "StridedSlice",
        "Tile", "Transpose", "Unpack",
    }
)  # fmt: skip
# The input that holds indices.
INDICES = {
    "Gather": 1, "GatherNd": 1, "GatherV2": 1, "InTopKV2": 1, "ListGather": 1, "ListScatter": 1, "OneHot": 0,
    "ReverseSequence": 1, "ScatterNd": 0, "SparseSoftmaxCrossEntropyWithLogits": 1, "SparseToDense": 0,
    "TensorScatterAdd": 1, "TensorScatterSub": 1, "TensorScatterUpdate": 1, "UnsortedSegmentSum": 1,
}  # fmt: skip
_TYPE_ATTRIBUTES = ("DstT", "Tidx", "dtype", "out_type", "output_dtype", "output_type")

Test = Callable[[Node], bool]


class _Flow:
    """Which nodes take which others' values, across blocks too. Indices and shapes are no values."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.name: node for node in walk(nodes)}
        self.sources: dict[Ref, list[Ref]] = defaultdict(list)
        self.users: dict[Ref, list[Ref]] = defaultdict(list)
        for node in self.nodes.values():
            for source, user in _links(node):
                self.sources[self.key(user)].append(self.key(source))
                self.users[self.key(source)].append(self.key(user))

    def key(self, tensor: Ref) -> Ref:
        """A node stands for all its outputs, unless it has blocks, whose results have little in common."""
        node = self.nodes.get(producer(tensor))
        return node.name if node and not blocks_of(node) else tensor

    def where(self, test: Test) -> set[Ref]:
        return {name for name, node in self.nodes.items() if not blocks_of(node) and test(node)}

    def _passes(self, key: Ref, test: Test) -> bool:
        return key not in self.nodes or bool(blocks_of(self.nodes[key])) or test(self.nodes[key])

    def after(self, starts: Iterable[Ref], through: Test) -> set[Ref]:
        return ancestors(starts, lambda key: (x for x in self.users[key] if self._passes(x, through)))

    def before(self, ends: Iterable[Ref], through: Test) -> set[Ref]:
        return ancestors(ends, lambda key: self.sources[key] if self._passes(key, through) else ())

    def inputs_of(self, keys: Iterable[Ref]) -> set[Ref]:
        return {source for key in keys for source in self.sources[key]}


def _links(node: Node) -> Iterator[tuple[Ref, Ref]]:
    yield from block_links(node)
    lowering = LOWERINGS.get(node.op)
    if lowering and not blocks_of(node) and lowering.host is not Host.ALWAYS:
        for index, source in enumerate(node.inputs):
            if lowering.is_data(index) and index != INDICES.get(node.op):
                yield source, node.name


class Widths:
    """What needs watching if `program` runs in 32 bits.

    Attributes:
        integers: The int64 nodes whose result may not fit in int32, where that would matter.
        floats: The float64 nodes and inputs that may be as large as a timestamp, where rounding would matter.
        unbounded: The int64 inputs whose high bits matter, and which no table's size bounds.
        hashed: Those of them that are divided or taken apart, as if they were expected to be large.
    """

    def __init__(self, program: Program, inputs: Sequence[Spec], weights: Collection[Weight]) -> None:
        self.program = program
        self._flow = flow = _Flow(program.nodes)
        self._inputs = {x: spec.dtype for x, spec in zip(program.inputs, inputs, strict=True)}
        self._weights = {weight.name: weight for weight in weights}
        results = [*program.outputs, *(value for _, value in program.updates)]
        self._results = set(map(flow.key, results))
        self.integers, self.unbounded, self.hashed = self._integers()
        self.floats = self._floats()

    def _stated_type(self, node: Node) -> str | None:
        if node.op == "Const":
            return node.attrs["value"].dtype.name
        if node.op == "Variable":
            return self._weights[node.attrs["name"]].dtype
        if node.op in _PREDICATES:
            return "bool"
        return next((node.attrs[key] for key in _TYPE_ATTRIBUTES if key in node.attrs), None)

    def _of_type(self, dtype: str) -> set[Ref]:
        starts = self._flow.where(lambda node: self._stated_type(node) == dtype)
        starts.update(x for x, stated in self._inputs.items() if stated == dtype)
        return self._flow.after(starts, lambda node: self._stated_type(node) is None)

    def _large(self) -> set[Ref]:
        return {*self._inputs, *self._flow.where(self._starts_large)}

    def _starts_large(self, node: Node) -> bool:
        if node.op == "Variable":
            weight = self._weights[node.attrs["name"]]
            return abs(weight.mean) + weight.std >= SMALL
        return node.op == "Const" and bool(np.any(np.abs(node.attrs["value"]) >= np.float32(SMALL)))

    def _integers(self) -> tuple[set[Ref], set[Ref], set[Ref]]:
        flow, wide = self._flow, self._of_type("int64")
        if not wide:
            return set(), set(), set()

        def keeps_low_bits(node: Node) -> bool:
            """Whether the low 32 bits of its result follow from those of its inputs."""
            is_cast = node.op == "Cast" and "int" in node.attrs["DstT"]
            return is_cast or node.op in _MOVES or node.op in SUMS or node.op == "Mul"

        def carries_high_bits(node: Node) -> bool:
            return node.name in wide and keeps_low_bits(node)

        readers = flow.where(lambda node: not keeps_low_bits(node))
        exposed = wide & flow.before(flow.inputs_of(readers) | self._results, carries_high_bits)
        products = wide & flow.where(lambda node: node.op in PRODUCTS)
        large = flow.after(self._large() | products, lambda node: node.op not in _BOUNDED)
        growing = products | flow.where(lambda node: node.op in SUMS | _OTHER_SUMS or node.op == "Cast")

        indices = {flow.key(x.inputs[INDICES[x.op]]) for x in flow.nodes.values() if x.op in INDICES}
        bounded = flow.before(indices, lambda node: node.op in _MOVES or node.op == "Cast")
        hashes = wide & flow.where(lambda node: node.op in _HASHES)
        hashed = flow.before(flow.inputs_of(hashes), carries_high_bits) & exposed & self._inputs.keys()
        return exposed & large & growing, (exposed - bounded) & self._inputs.keys() | hashed, hashed

    def _floats(self) -> set[Ref]:
        flow, wide = self._flow, self._of_type("float64")
        if not wide:
            return set()

        def keeps_scale(node: Node) -> bool:
            scales = node.op in ("Cast", "Div", "Max", "Maximum", "Mean", "Min", "Minimum", "Mul", "RealDiv")
            return scales or node.op in _MOVES or node.op in SUMS

        def reads_low_digits(node: Node) -> bool:
            rounds = node.op in _ROUNDINGS or (node.op == "Cast" and "int" in node.attrs["DstT"])
            return rounds or node.op in SUMS | PERIODIC | _COMPARISONS or node.op == "SquaredDifference"

        readers = flow.where(reads_low_digits)
        exposed = flow.before(
            flow.inputs_of(readers) | self._results, lambda node: node.name in wide and keeps_scale(node)
        )
        large = flow.after(self._large(), keeps_scale)
        growing = flow.where(lambda node: node.op in SUMS or node.op in ("Cast", "Mul", "Variable"))
        periodic = flow.where(lambda x: x.op in PERIODIC and not large.isdisjoint(flow.sources[x.name]))
        return wide & (exposed & large & (growing | self._inputs.keys()) | periodic)
