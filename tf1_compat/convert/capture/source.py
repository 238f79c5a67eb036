"""What every kind of TF1 source comes down to: a graph, its collections, and its variables' values."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tf1_compat._tensorflow import tf, variable_def
from tf1_compat.convert import limits
from tf1_compat.convert.capture.graph_def import VARIABLES, GraphDef, normal_ref, require_modest_constants
from tf1_compat.convert.program import Reader, Ref, Weight, producer

_STATISTIC = re.compile("moving|running|pop_(mean|var)|ExponentialMovingAverage", re.IGNORECASE)
_READ = re.compile(r"/(read|ReadVariableOp)(_\d+)?$")
# Where a graph has lost its reads: the inputs at which each op takes weights.
_WEIGHT_INPUTS = {
    **dict.fromkeys(
        ("BiasAdd", "Conv2D", "Conv2DBackpropInput", "Conv3D", "DepthwiseConv2dNative", "MatMul"), (1,)
    ),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), (1, 2, 3, 4)),
    **dict.fromkeys(("Gather", "GatherV2"), (0,)),
}


@dataclass
class Source:
    graph: GraphDef
    # Given the variables that are needed, checks that all can be had, and gives a way to read each once.
    open: Callable[[Sequence[Weight]], Reader]
    trainable: set[str]
    losses: list[Ref] = field(default_factory=list)
    updates: list[str] = field(default_factory=list)
    parts: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    signature: tuple[Any, Any] = (None, None)  # the inputs and outputs, if the source names them
    has_shapes: bool = True
    constraints: dict[str, Callable[[Any], Any]] = field(default_factory=dict)  # Files don't keep these.

    def weight(self, name: str) -> Weight:
        spec = self.graph.spec(name)
        if spec.shape is None or None in spec.shape:
            raise ValueError(f"The variable {name!r} has no fixed shape, which a Keras weight needs.")
        limits.require_tensor(name, spec.shape)
        trainable = name in self.trainable and "float" in spec.dtype
        sizes = [size or 0 for size in spec.shape]
        return Weight(name, sizes, spec.dtype, trainable, part_of=self.parts.get(name))


def from_graph(graph: Any, open: Callable[[Sequence[Weight]], Reader]) -> Source:
    """A live `tf.Graph`."""
    keys, collection = tf.compat.v1.GraphKeys, graph.get_collection
    with graph.as_default():
        losses = [
            normal_ref(tf.convert_to_tensor(loss).name) for loss in collection(keys.REGULARIZATION_LOSSES)
        ]
        updates = [getattr(update, "op", update).name for update in collection(keys.UPDATE_OPS)]
        known = [variable.to_proto() for variable in collection(keys.GLOBAL_VARIABLES)]
    trainable = {variable.op.name: variable for variable in collection(keys.TRAINABLE_VARIABLES)}
    source = Source(
        GraphDef(graph.as_graph_def(add_shapes=True)), open, set(trainable), losses, updates, _parts(known)
    )
    source.constraints = {
        name: variable.constraint for name, variable in trainable.items() if variable.constraint
    }
    return source


def from_meta_graph(meta: Any, open: Callable[[Sequence[Weight]], Reader]) -> Source:
    keys, graph = tf.compat.v1.GraphKeys, GraphDef(meta.graph_def)

    def variables(key: str) -> list[Any]:
        return [variable_def().FromString(item) for item in meta.collection_def[key].bytes_list.value]

    def tensors(key: str) -> list[Ref]:
        names = [normal_ref(name) for name in meta.collection_def[key].node_list.value]
        return [name for name in names if producer(name) in graph.nodes]

    known = variables(keys.GLOBAL_VARIABLES)
    trainable = {producer(variable.variable_name) for variable in variables(keys.TRAINABLE_VARIABLES)}
    if not known:
        trainable = _learned(name for name, node in graph.nodes.items() if node.op in VARIABLES)
    updates = [producer(name) for name in tensors(keys.UPDATE_OPS)]
    return Source(graph, open, trainable, tensors(keys.REGULARIZATION_LOSSES), updates, _parts(known))


def _parts(variables: Iterable[Any]) -> dict[str, tuple[str, list[int]]]:
    sliced = {producer(v.variable_name): v.save_slice_info_def for v in variables}
    return {name: (part.full_name, list(part.var_offset)) for name, part in sliced.items() if part.full_name}


def _learned(names: Iterable[str]) -> set[str]:
    return {name for name in names if not _STATISTIC.search(name)}


def thawed(source: Source, *, guess: bool = True) -> Source:
    """If `source` is frozen, the constants that were variables become variables again.

    Their reads mark them. With `guess`, if no read is left, they are told by the ops that take them.
    """
    nodes = source.graph.nodes
    if any(node.op in VARIABLES for node in nodes.values()):
        return source

    def weights(references: Iterable[str]) -> set[str]:
        constants = [node for x in references if (node := nodes.get(producer(x))) and node.op == "Const"]
        return {node.name for node in constants if "float" in source.graph.spec(node.name).dtype}

    names = weights(
        node.input[0] for node in nodes.values() if node.op == "Identity" and _READ.search(node.name)
    )
    if guess and not names:
        names = weights(node.input[i] for node in nodes.values() for i in _WEIGHT_INPUTS.get(node.op, ()))
    statistics = {
        producer(x)
        for node in nodes.values()
        if node.op.startswith("FusedBatchNorm")
        for x in node.input[3:5]
    }
    require_modest_constants(nodes[name] for name in sorted(names))
    tensors = {}
    for name in names:
        node = nodes[name]
        tensors[name] = node.attr["value"].tensor
        node.op = "VariableV2"
        node.attr["shape"].shape.CopyFrom(tensors[name].tensor_shape)
        del node.attr["value"]
    source.trainable = _learned(names - statistics)
    source.open = lambda weights: lambda weight: tf.make_ndarray(tensors[weight.name])
    return source
