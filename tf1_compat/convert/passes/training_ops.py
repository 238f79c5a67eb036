"""Finds dropout and batch normalization in a flat graph by what they compute, whatever they are called."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.passes.patterns import match
from tf1_compat.convert.program import Node, Ref, origin

DROPOUT, BATCH_NORM = "drops units", "uses the batch's statistics"

# A low and a high draw of each kind, which are followed through the ops that make a mask of them.
_DRAWS = {"RandomUniform": (1e-7, 1 - 1e-7), "RandomStandardNormal": (-1.0, 1.0)}
_ARITHMETIC: dict[str, Any] = {
    "Add": np.add,
    "AddV2": np.add,
    "Div": np.divide,
    "DivNoNan": np.divide,
    "LogicalNot": np.logical_not,
    "Mul": np.multiply,
    "Neg": np.negative,
    "RealDiv": np.divide,
    "Relu": lambda x: np.maximum(x, 0),
    "Select": np.where,
    "SelectV2": np.where,
    "Sub": np.subtract,
}
_THRESHOLDS: dict[str, Any] = {
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Round": np.round,
    "Sign": np.sign,
}
_SHAPE_ONLY = frozenset({"OnesLike", "Rank", "Shape", "ShapeN", "Size", "ZerosLike"})
_REDUCTIONS = frozenset({"All", "Any", "Max", "Mean", "Min", "Prod", "Sum"})
_SCALINGS = frozenset({"Div", "DivNoNan", "Mul", "RealDiv"})
_DEVIATION = ("Sub as deviation", "_value", "_mean")
_SQUARED_DEVIATION = [
    ("SquaredDifference", "_value", "_mean"),
    ("Square", _DEVIATION),
    ("Mul", _DEVIATION, "deviation"),
    ("Pow", _DEVIATION, 2),
]
_SQUARE = [("Square", "x"), ("Mul", "x", "x"), ("Pow", "x", 2)]
_ONE_EXAMPLE = -1  # in place of the batch's axis, where a loop has taken an example out of it


class Survey(NamedTuple):
    """What one mode of a graph does."""

    ops: dict[str, str]  # DROPOUT or BATCH_NORM, by the TF1 node that does it
    variables: set[str]  # those that it reads

    @property
    def batch_norms(self) -> int:
        return list(self.ops.values()).count(BATCH_NORM)


def survey(graph: Graph, results: Iterable[Ref]) -> Survey:
    """`graph` is neither fused nor nested yet."""
    sources = _sources(graph, results)
    dropout, batch_norm = _Dropout(graph), _BatchNorm(graph)
    ops = {}
    for name, inputs in sources.items():
        node = graph.nodes[name]
        if dropout.is_at(node, inputs):
            ops[origin(node)] = DROPOUT
        if batch_norm.is_at(node, inputs):
            ops[origin(node)] = BATCH_NORM
    return Survey(ops, {name for name in sources if graph.nodes[name].op == "Variable"})


def _sources(graph: Graph, results: Iterable[Ref]) -> dict[str, list[str]]:
    """The nodes whose values reach `results`, in order, each with the nodes that it takes values from."""
    carries = [carry for loop in graph.loops.values() for carry in loop.carries]
    carried = {
        x: [carry.initial, carry.following] for carry in carries for x in (carry.parameter, carry.exit)
    }

    def parents(name: str) -> list[str]:
        node = graph.nodes[name]
        constants = [graph.constant(source) for source in node.inputs]
        inputs = carried.get(name, node.inputs)
        if node.op in _SHAPE_ONLY or (node.op == "Mul" and any(_is_all(x, 0) for x in constants)):
            inputs = []
        elif node.op in ("Select", "SelectV2") and (_is_all(constants[0], 0) or _is_all(constants[0], 1)):
            inputs = [inputs[1 if constants[0].all() else 2]]
        return [graph.node(source).name for source in inputs if source]

    reached = ancestors((graph.node(result).name for result in results), parents)
    return {name: parents(name) for name in graph.nodes if name in reached}


def _is_all(constant: Any, value: int) -> bool:
    return constant is not None and bool((constant == value).all())


class _Noise(NamedTuple):
    values: Any  # for the low and the high draw, or None if they are not known before the graph runs
    is_mask: bool = False
    is_normal: bool = False

    @property
    def drops(self) -> bool:
        """Whether a product with it is dropout. The Gaussian kind has a mean of 1, unlike a VAE's noise."""
        if self.values is None:
            return self.is_mask
        low, high = self.values
        if self.is_mask:
            return bool(low != high or not 0 < abs(low) < np.inf)
        return self.is_normal and bool(low != high and np.isclose(low + high, 2))


class _Dropout:
    """Dropout applies a random mask whose odds don't depend on the data, as those of a sampled unit do."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._noise: dict[str, _Noise] = {}
        self._signal: set[str] = set()  # what depends on the data or on a weight

    def is_at(self, node: Node, inputs: list[str]) -> bool:
        noise = [self._noise[name] for name in inputs if name in self._noise]
        if self._is_signal(node) or not self._signal.isdisjoint(inputs):
            self._signal.add(node.name)
            return bool(noise) and self._applies(node, inputs, noise[0])
        if node.op in _DRAWS:
            self._noise[node.name] = _Noise(np.array(_DRAWS[node.op]), is_normal="Normal" in node.op)
        elif noise:
            is_mask = node.op in _THRESHOLDS or any(x.is_mask for x in noise)
            self._noise[node.name] = _Noise(self._values(node, inputs), is_mask, noise[0].is_normal)
        return False

    def _is_signal(self, node: Node) -> bool:
        """A scalar variable is a setting, such as a rate, or the step that a schedule follows."""
        return node.op in ("Input", "Parameter") or (
            node.op == "Variable" and bool(self._graph.shape(node.name))
        )

    def _applies(self, node: Node, inputs: list[str], noise: _Noise) -> bool:
        if node.op == "Mul":
            return noise.drops
        spec = self._graph.specs.get(node.name)
        is_choice = node.op in ("Merge", "Select", "SelectV2") and inputs[0] in self._noise
        if not is_choice or (spec and "float" not in spec.dtype):
            return False
        if any(name in self._noise for name in inputs[1:]):
            return False  # It explores, as an epsilon-greedy policy does.
        if noise.values is None or noise.values[0] != noise.values[1]:
            return True
        first_is_taken = bool(noise.values[0]) == (node.op != "Merge")
        return inputs[1 if first_is_taken else 2] not in self._signal

    def _values(self, node: Node, inputs: list[str]) -> Any:
        function = _ARITHMETIC.get(node.op) or _THRESHOLDS.get(node.op)
        if function is None:  # It casts the noise, or rearranges it.
            return next(self._noise[name].values for name in inputs if name in self._noise)
        operands = [self._noise[x].values if x in self._noise else self._number(x) for x in inputs]
        if len(operands) < len(node.inputs) or any(operand is None for operand in operands):
            return None
        with np.errstate(all="ignore"):
            return function(*operands).astype("float64")

    def _number(self, name: str) -> float | None:
        """The one value that a tensor holds throughout, if that is known."""
        node = self._graph.nodes[name]
        if node.op in ("OnesLike", "ZerosLike"):
            return float(node.op == "OnesLike")
        value = self._graph.constant(node.inputs[1] if node.op == "Fill" else name)
        return (
            float(value.flat[0])
            if value is not None and value.size and _is_all(value, value.flat[0])
            else None
        )


class _BatchNorm:
    """Batch normalization scales examples by a variance that was taken over the batch's axis."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._axes: dict[str, int] = {}  # where each tensor that has examples has them
        self._squares: set[str] = set()  # what follows from a mean square over the batch
        self._variances: set[str] = set()

    def is_at(self, node: Node, inputs: list[str]) -> bool:
        axis = 0 if node.op == "Input" else next((self._axes[x] for x in inputs if x in self._axes), None)
        has_variance = not self._variances.isdisjoint(inputs)
        if axis is None:
            has_square = not self._squares.isdisjoint(inputs)
            if has_variance or (has_square and node.op == "Sub"):
                self._variances.add(node.name)
            elif has_square:
                self._squares.add(node.name)
            return False
        if node.op in _REDUCTIONS and axis in self._reduced(node):
            self._note_moment(node)
            return False
        self._axes[node.name] = self._moved(node, axis)
        if node.op.startswith("FusedBatchNorm"):
            return (
                axis != _ONE_EXAMPLE and self._is_over_batch(node)
                if node.attrs["is_training"]
                else has_variance
            )
        return has_variance and node.op in _SCALINGS

    def _is_over_batch(self, node: Node) -> bool:
        """Layer and group norm borrow the fused kernel, and pass it their examples as channels."""
        source = self._graph.node(node.inputs[0])
        is_folded = source.op == "Reshape" and (self._graph.shape(source.name) or [None])[0] == 1
        return not (is_folded and node.attrs["data_format"].startswith("NC"))

    def _note_moment(self, node: Node) -> None:
        rank = len(self._graph.shape(node.inputs[0]) or ())
        if rank in (1, 3) and len(self._reduced(node)) == rank:
            return  # It standardizes a signal or an image that came without a batch.
        if match(self._graph, node.inputs[0], _SQUARED_DEVIATION):
            self._variances.add(node.name)
        elif match(self._graph, node.inputs[0], _SQUARE):
            self._squares.add(node.name)

    def _reduced(self, node: Node) -> set[int]:
        axes, shape = self._graph.constant(node.inputs[1]), self._graph.shape(node.inputs[0])
        return (
            set()
            if axes is None
            else {axis % len(shape) if shape else axis for axis in axes.ravel().tolist()}
        )

    def _moved(self, node: Node, axis: int) -> int:
        """Where `node` puts the batch, which its input has at `axis`."""
        graph = self._graph
        second = graph.constant(node.inputs[1]) if len(node.inputs) > 1 else None
        if node.op in ("ListGather", "ListScatter") and not graph.shape(node.inputs[1]):
            return max(axis - 1, _ONE_EXAMPLE) if node.op == "ListGather" else axis + 1
        if node.op == "Pack" and node.attrs["axis"] == 0:
            return axis + 1
        if node.op == "Unpack" and node.attrs["axis"] == 0:
            return max(axis - 1, _ONE_EXAMPLE)
        if node.op == "StridedSlice" and node.attrs["shrink_axis_mask"] & 1:
            return max(axis - 1, _ONE_EXAMPLE)
        if axis <= 0 and node.op != "Transpose":
            return axis
        if node.op == "Transpose" and second is not None and axis in second:
            return second.tolist().index(axis)
        if node.op in _REDUCTIONS and not node.attrs["keep_dims"]:
            return axis - sum(other < axis for other in self._reduced(node))
        if node.op == "Reshape":
            before, after = (graph.shape(x) or [] for x in (node.inputs[0], node.name))
            return axis if before[:axis] == after[:axis] and len(after) > 2 else 0
        return axis
