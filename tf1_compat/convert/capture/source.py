"""What every kind of TF1 source comes down to: a graph, its collections, and its variables' values."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tf1_compat._tensorflow import tf, variable_def
from tf1_compat.convert import limits
from tf1_compat.convert.capture.gradient_stops import mark_gradient_stops
from tf1_compat.convert.capture.graph_def import VARIABLES, GraphDef, normal_ref, require_modest_constants
from tf1_compat.convert.capture.keras_layers import KerasLayers
from tf1_compat.convert.capture.statistics import stored_statistics
from tf1_compat.convert.program import Reader, Ref, Weight, producer

REGULARIZATION_LOSSES, UPDATE_OPS = "regularization_losses", "update_ops"
LAYER_LOSSES, LAYER_UPDATES = "tf.keras losses", "tf.keras updates"  # as if they were collections
CONTEXTS = ("cond_context", "while_context")
STATISTIC = re.compile("moving|running|pop_(mean|var)|ExponentialMovingAverage", re.IGNORECASE)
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
    collections: dict[str, list[Ref]] = field(default_factory=dict)  # those of tensors and ops
    initializers: set[str] = field(default_factory=set)
    frozen: set[str] = field(default_factory=set)  # the variables of Keras layers that aren't trainable
    metrics: set[str] = field(default_factory=set)  # the variables of `tf.metrics`
    contexts: dict[str, list[bytes]] = field(default_factory=dict)  # for the gradients of loops and branches
    parts: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    signature: tuple[Any, Any] = (None, None)  # the inputs and outputs, if the source names them
    has_shapes: bool = True
    thawed_statistics: set[str] = field(default_factory=set)  # Freezing has cut off their updates.
    constraints: dict[str, Callable[[Any], Any]] = field(default_factory=dict)  # of live variables

    def infer_shapes(self, targets: Iterable[Ref], cuts: Collection[Ref]) -> None:
        if not self.has_shapes:
            self.graph.add_shapes(cuts, ())
            self.graph.add_shapes(targets, cuts)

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
        entries = {key: collection(key) for key in graph.get_all_collection_keys() if isinstance(key, str)}
        collections = {key: _names(items) for key, items in entries.items()}
        collections[REGULARIZATION_LOSSES] = _names(
            map(tf.convert_to_tensor, collection(REGULARIZATION_LOSSES))
        )
        collections[UPDATE_OPS] = [getattr(update, "op", update).name for update in collection(UPDATE_OPS)]
        known = [variable.to_proto() for variable in collection(keys.GLOBAL_VARIABLES)]
    trainable = {variable.op.name: variable for variable in collection(keys.TRAINABLE_VARIABLES)}
    proto, layers = graph.as_graph_def(add_shapes=True), KerasLayers(graph)
    collections |= {LAYER_LOSSES: layers.losses(proto), LAYER_UPDATES: layers.updates()}
    source = Source(GraphDef(proto), open, set(trainable), collections, frozen=layers.frozen())
    source.initializers, source.parts = _initializers(source.graph, known), _parts(known)
    source.metrics = {variable.op.name for variable in collection(keys.METRIC_VARIABLES)}
    source.contexts = {
        key: [context.to_proto().SerializeToString() for context in collection(key)] for key in CONTEXTS
    }
    mark_gradient_stops(source.graph, source.contexts)
    source.constraints = {
        name: variable.constraint for name, variable in trainable.items() if variable.constraint
    }
    return source


def _names(items: Iterable[Any]) -> list[Ref]:
    """Those of the tensors and ops among `items`. To assign to a resource variable gives a variable."""
    graph = tf.compat.v1.get_default_graph()
    items = [x.op if isinstance(x, tf.Variable) and x.op.type not in VARIABLES else x for x in items]
    return [normal_ref(x.name) for x in items if isinstance(x, tf.Tensor | tf.Operation) and x.graph is graph]


def _initializers(graph: GraphDef, variables: Iterable[Any]) -> set[str]:
    usual = {f"{name}/Assign" for name, node in graph.nodes.items() if node.op in VARIABLES}
    return usual | {variable.initializer_name for variable in variables}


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
    collections = {key: names for key in list(meta.collection_def) if (names := tensors(key))}
    source = Source(graph, open, trainable, collections, _initializers(graph, known), parts=_parts(known))
    source.metrics = {producer(variable.variable_name) for variable in variables(keys.METRIC_VARIABLES)}
    source.metrics.update(map(producer, tensors(keys.METRIC_VARIABLES)))  # Earlier versions stored names.
    source.contexts = {key: list(meta.collection_def[key].bytes_list.value) for key in CONTEXTS}
    mark_gradient_stops(graph, source.contexts)
    return source


def _parts(variables: Iterable[Any]) -> dict[str, tuple[str, list[int]]]:
    sliced = {producer(v.variable_name): v.save_slice_info_def for v in variables}
    return {name: (part.full_name, list(part.var_offset)) for name, part in sliced.items() if part.full_name}


def _learned(names: Iterable[str]) -> set[str]:
    return {name for name in names if not STATISTIC.search(name)}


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
    statistics = stored_statistics(source.graph, names)
    require_modest_constants(nodes[name] for name in sorted(names))
    tensors = {}
    for name in names:
        node = nodes[name]
        tensors[name] = node.attr["value"].tensor
        node.op = "VariableV2"
        node.attr["shape"].shape.CopyFrom(tensors[name].tensor_shape)
        del node.attr["value"]
    source.trainable = _learned(names - statistics)
    source.thawed_statistics = names - source.trainable
    source.open = lambda weights: lambda weight: tf.make_ndarray(tensors[weight.name])
    return source
