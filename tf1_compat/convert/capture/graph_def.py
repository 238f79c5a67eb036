"""Reads and prunes a `GraphDef`, and refuses one that could reach outside the process."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from tf1_compat._tensorflow import tf
from tf1_compat.convert import limits
from tf1_compat.convert.errors import Flaw, UnsupportedOpError
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import Ref, Shape, Spec, producer

SHAPES = "_output_shapes"
OWN_GRADIENT = "_gradient_op_type"
VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2", "PlaceholderWithDefault"})

_KNOWS_SCALARS = 22  # Graphs before this version wrote an unknown shape as a scalar's.
# Ops that check or print, and how many inputs each passes on.
_SILENCED = {"Assert": 0, "PrintV2": 0, "Print": 1}
_UNSAFE = re.compile(
    r"PyFunc|File|Reader|Dataset|Summary(Writer)?$|^(Write|Save|Restore|Debug|Remote|Rpc|TryRpc|Abort)"
    r"|^(MergeV2Checkpoints|ImmutableConst|LoadAndRemapMatrix|GenerateVocabRemapping|ImportEvent|_?Send|_?Recv)$"
)


@functools.cache
def registered_op(op: str) -> Any:
    try:
        return tf.Graph().op_def_for_type(op)
    except (tf.errors.NotFoundError, RuntimeError):
        return None


def normal_ref(name: str) -> Ref:
    return name.removesuffix(":0")


def full_name(tensor: Ref) -> str:
    return tensor if ":" in tensor else f"{tensor}:0"


def to_shape(proto: Any) -> Shape:
    return None if proto.unknown_rank else [None if dim.size < 0 else dim.size for dim in proto.dim]


def dtype_name(number: int) -> str:
    return tf.as_dtype(number).base_dtype.name


class GraphDef:
    def __init__(self, proto: Any) -> None:
        self.proto = proto
        self.nodes = {node.name: node for node in proto.node}
        self.functions = {function.signature.name: function for function in proto.library.function}

    def op_def(self, op: str) -> Any:
        return self.functions[op].signature if op in self.functions else registered_op(op)

    def attributes(self, node: Any) -> dict[str, Any]:
        """With the defaults that an export may have stripped, or that came after it."""
        declared = getattr(self.op_def(node.op), "attr", ())
        return {a.name: a.default_value for a in declared if a.HasField("default_value")} | dict(node.attr)

    def outputs(self, node: Any) -> list[tuple[str, str]]:
        """The argument's name and the dtype of each output."""
        attributes, found = self.attributes(node), []
        for argument in getattr(self.op_def(node.op), "output_arg", ()):
            if argument.type_list_attr:
                types = list(attributes[argument.type_list_attr].list.type)
            else:
                count = attributes[argument.number_attr].i if argument.number_attr else 1
                types = [attributes[argument.type_attr].type if argument.type_attr else argument.type] * count
            found += [(argument.name, dtype_name(number)) for number in types]
        return found

    def specs(self, node: Any) -> list[Spec]:
        """A variable's spec is that of its value."""
        if node.op in VARIABLES:
            return [Spec(node.name, to_shape(node.attr["shape"].shape), dtype_name(node.attr["dtype"].type))]
        shapes = dict(enumerate(map(to_shape, node.attr[SHAPES].list.shape))) if SHAPES in node.attr else {}
        if node.op in PLACEHOLDERS and not shapes and "shape" in node.attr:
            shape = to_shape(node.attr["shape"].shape)
            shapes[0] = shape if shape or self.proto.versions.producer >= _KNOWS_SCALARS else None
        return [Spec(node.name, shapes.get(i), dtype) for i, (_, dtype) in enumerate(self.outputs(node))]

    def spec(self, reference: Ref) -> Spec:
        name, _, index = reference.partition(":")
        specs = dict(enumerate(self.specs(self.nodes[name])))
        found = specs.get(int(index or 0), Spec(name, None, "float32"))  # An unknown op is reported later.
        return Spec(reference, found.shape, found.dtype)

    def describe(self, tensor: Ref) -> str:
        return f"'{full_name(tensor)}' ({self.spec(tensor)})"

    def needed(self, targets: Iterable[Ref], cuts: Collection[Ref], stops: Collection[str] = ()) -> set[str]:
        """The nodes that `targets` depend on, short of the tensors in `cuts`, and not past `stops`."""
        cut_nodes = {f"^{producer(cut)}" for cut in cuts}

        def parents(name: str) -> Iterator[str]:
            if name not in self.nodes:
                raise ValueError(f"The graph is incomplete: it refers to a node {name!r} that it lacks.")
            for source in () if name in stops else live_inputs(self.nodes[name]):
                if normal_ref(source) not in cuts and source not in cut_nodes:
                    yield producer(source.lstrip("^"))

        return ancestors({producer(target) for target in targets if target not in cuts}, parents)

    def pruned(self, targets: Iterable[Ref], cuts: Collection[Ref]) -> "GraphDef":
        """A copy that computes only `targets`, with a placeholder named `fed(cut)` for each cut."""
        needed = self.needed(targets, cuts)
        gradients = {entry.function_name: entry.gradient_func for entry in self.proto.library.gradient}
        proto = type(self.proto)(versions=self.proto.versions)
        for cut in cuts:
            spec = self.spec(cut)
            placeholder = proto.node.add(name=fed(cut), op="Placeholder")
            placeholder.attr["dtype"].type = tf.as_dtype(spec.dtype).as_datatype_enum
            placeholder.attr["shape"].shape.CopyFrom(tf.TensorShape(spec.shape).as_proto())
        proto.node.extend(node for node in self.proto.node if node.name in needed)
        for node in proto.node:
            self._normalize(node)
            if node.op == "ReadVariableOp" and node.input[0] in cuts:
                _make_identity(node)
            if node.op in gradients:
                node.attr[OWN_GRADIENT].s = gradients[node.op].encode()
            sources = [fed(normal_ref(x)) if normal_ref(x) in cuts else x for x in node.input]
            node.input[:] = [x for x in sources if x[0] != "^" or x[1:] in needed]
        called = ancestors(self.calls(proto.node), lambda name: self.calls(self.functions[name].node_def))
        proto.library.function.extend(self.functions[name] for name in sorted(called))
        for function in proto.library.function:
            for node in function.node_def:
                self._normalize(node)
        return GraphDef(proto)

    def _normalize(self, node: Any) -> None:
        """Give `node` back the default attributes that an export stripped, and make it safe to run."""
        for attribute in getattr(self.op_def(node.op), "attr", ()):
            if attribute.name not in node.attr and attribute.HasField("default_value"):
                node.attr[attribute.name].CopyFrom(attribute.default_value)
        _silence(node)

    def number(self, tensor: Ref) -> float | None:
        """The value of `tensor`, if it is a constant float with no axes."""
        node, spec = self.nodes[producer(tensor)], self.spec(tensor)
        if node.op != "Const" or "float" not in spec.dtype or node.attr["value"].tensor.tensor_shape.dim:
            return None
        return float(tf.make_ndarray(node.attr["value"].tensor))

    def scaled(self, tensor: Ref, factor: float) -> Ref:
        """Add the product of `tensor` and `factor` to the graph."""
        if factor == 1:
            return tensor
        spec, name = self.spec(tensor), f"{producer(tensor)}/weighted_{len(self.nodes)}"
        value = tf.make_tensor_proto(factor, spec.dtype)
        constant = self.proto.node.add(name=f"{name}/factor", op="Const")
        constant.attr["value"].tensor.CopyFrom(value)
        product = self.proto.node.add(name=name, op="Mul", input=[tensor, constant.name])
        constant.attr["dtype"].type = product.attr["T"].type = value.dtype
        constant.attr[SHAPES].list.shape.add()
        product.attr[SHAPES].list.shape.append(tf.TensorShape(spec.shape).as_proto())
        self.nodes |= {constant.name: constant, name: product}
        return name

    def calls(self, nodes: Iterable[Any]) -> Iterator[str]:
        """The function that each call among `nodes` names."""
        for node in nodes if self.functions else ():
            named = [f.name for value in node.attr.values() for f in (value.func, *value.list.func)]
            yield from (name for name in (node.op, *named) if name in self.functions)

    def primitives(self) -> list[Any]:
        """The nodes of the graph and of its functions, but for direct calls."""
        bodies = [self.proto.node, *(function.node_def for function in self.functions.values())]
        return [node for body in bodies for node in body if node.op not in self.functions]

    def refuse_if_unsafe(self) -> None:
        if flaws := [Flaw(node.op, node.name) for node in self.primitives() if _UNSAFE.search(node.op)]:
            remedy = (
                "Nothing was run. Name the tensors after them as inputs, or those before them as outputs."
            )
            raise UnsupportedOpError("Refused: these ops run code or touch files", flaws, remedy)

    def add_shapes(self, targets: Iterable[Ref], cuts: Collection[Ref]) -> None:
        """Infer the shapes that freezing dropped. A graph that doesn't import is reported later."""
        part = self.pruned(targets, cuts)
        if any(_UNSAFE.search(node.op) or part.op_def(node.op) is None for node in part.primitives()):
            return
        require_modest_constants(part.primitives())
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(part.proto, name="")
        for operation in graph.get_operations():
            if operation.name in self.nodes and operation.outputs:
                shapes = self.nodes[operation.name].attr[SHAPES].list.shape
                del shapes[:]
                shapes.extend(output.shape.as_proto() for output in operation.outputs)


def require_modest_constants(nodes: Iterable[Any]) -> None:
    """A constant may state a few values for a shape of any size, and is filled in when it is read."""
    repeated = 0
    for node in (node for node in nodes if node.op == "Const"):
        tensor = node.attr["value"].tensor
        declared = limits.elements(to_shape(tensor.tensor_shape))
        if declared > tensor.ByteSize():
            repeated += declared * tf.as_dtype(tensor.dtype).size
            what = f"Up to {node.name!r}, constants that repeat one value fill {{}} bytes"
            limits.require(repeated, limits.REPEATED_BYTES, what, "Make them with tf.fill or tf.zeros.")


def fed(cut: Ref) -> str:
    return "fed.." + cut.replace(":", "..")


def live_inputs(node: Any) -> list[str]:
    passed = _SILENCED.get(node.op, len(node.input))
    return [source for index, source in enumerate(node.input) if index < passed or source[0] == "^"]


def _make_identity(read: Any) -> None:
    """The variable that it read is fed as a tensor."""
    read.op, read.attr["T"].type = "Identity", read.attr["dtype"].type
    del read.attr["dtype"]


def _silence(node: Any) -> None:
    """Free `node` of devices and colocation, and disarm it if it only checks or prints."""
    node.device = ""
    if "_class" in node.attr:
        del node.attr["_class"]
    if node.op in _SILENCED:
        node.input[:] = live_inputs(node)
        node.op, kept = ("Identity", {"T", SHAPES}) if _SILENCED[node.op] else ("NoOp", set())
        for name in set(node.attr) - kept:
            del node.attr[name]
