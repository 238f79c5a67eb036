"""Replaces what TF1 spelled out in small ops with the one op that Keras has for it."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from tf1_compat.convert.ops.stochastic import SEEDS
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.passes.patterns import Found, match, scalar
from tf1_compat.convert.program import Emit, Ref

Rule = Callable[[Graph, Emit, Found], Ref | None]

_NOISE = ("RandomUniform as noise", "sizes")
_KEPT = ("GreaterEqual as level", _NOISE, "rate")
_MASK = [("Cast as mask", _KEPT), ("Floor as mask", ("Add as level", _NOISE, "keep"))]
_DROPOUT = [("Mul", _MASK, "scaled"), ("SelectV2", _KEPT, "scaled", 0)]

_MEAN = ("Mean as mean", "x", "mean_axes")
_CENTRED = ("Sub", "x", _MEAN)
_SHIFTED = ("Sub", "x", ("StopGradient", _MEAN))
_SQUARES = [("SquaredDifference", "x", [("StopGradient", _MEAN), _MEAN]), ("Square", _CENTRED)]
_DRIFT = ("Square", ("Mean as drift", _SHIFTED, "drift_axes"))  # TensorFlow 2 corrects for rounding.
_MOMENT = [
    ("Mean as variance", _SQUARES, "variance_axes"),
    ("Maximum", ("Sub", ("Mean as variance", ("Square", _SHIFTED), "variance_axes"), _DRIFT), 0),
]
_VARIANCE = ("Add", ("Variance as variance", "x", "variance_axes"), "epsilon")
_GAIN = ("Mul", ("Rsqrt", _VARIANCE), "scale")
_NORMAL = [
    ("Mul", _CENTRED, ("Rsqrt", _VARIANCE)),
    ("RealDiv", _CENTRED, [("Sqrt", _VARIANCE), ("Pow", _VARIANCE, 0.5)]),
]
_LAYER_NORM = [
    ("Add", ("Mul", "x", _GAIN), ("Sub", "offset", ("Mul", _MEAN, _GAIN))),
    ("Add", ("Mul", _NORMAL, "scale"), "offset"),
]

_PRODUCT = ("BatchMatMul as product", "query", "key")
_LOGITS = [("Mul", _PRODUCT, "factor"), ("RealDiv", _PRODUCT, "divisor"), _PRODUCT]
_ATTENTION = ("BatchMatMul", ("Softmax", [("Add", _LOGITS, "bias"), _LOGITS]), "value")


def _gelu(curve: Any) -> Any:
    gate = ("Add", curve, 1)
    return [("Mul", ("Mul", gate, 0.5), "x"), ("Mul", ("Mul", "x", 0.5), gate)]


_CUBIC = ("Add", ("Mul", ("Pow", "x", 3), 0.044715), "x")
_GELU_TANH = _gelu(("Tanh", ("Mul", _CUBIC, math.sqrt(2 / math.pi))))
_GELU = _gelu(("Erf", [("RealDiv", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5))]))


def _dropout(graph: Graph, emit: Emit, found: Found) -> Ref | None:
    if (given := scalar(graph, found.get("rate") or found["keep"])) is None:
        return None
    keep = given if "keep" in found else 1 - given
    if not 0 < keep <= 1:
        return None
    scaled = [("Mul", "x", 1 / keep), ("RealDiv", "x", keep)] if keep < 1 else "x"
    if not (source := match(graph, found["scaled"], scaled)):
        return None
    x, sizes = source["x"], graph.constant(found["sizes"])
    same_shape = match(graph, found["sizes"], ("Shape", "x"), x=x) or (
        sizes is not None and sizes.tolist() == graph.shape(x)
    )
    if keep == 1:
        # A mask of ones could still broadcast x to a larger shape.
        return x if same_shape or graph.shape(x) == graph.shape(found["root"]) != None else None  # noqa: E711
    if not (same_shape and _owns_mask(graph, found)):
        return None
    noise = graph.node(found["noise"])
    return emit("Dropout", x, rate=1 - keep, **{key: noise.attrs.pop(key, 0) for key in SEEDS})


def _owns_mask(graph: Graph, found: Found) -> bool:
    """A mask that other ops use too, or every step of a loop, can't be drawn afresh."""
    is_inside = graph.contexts[found["noise"]] == graph.contexts[found["root"]]
    return is_inside and graph.shared.isdisjoint(found[x] for x in ("noise", "level", "mask") if x in found)


def _common_axes(graph: Graph, found: Found) -> list[int] | None:
    """The axes of the moments that were found, if they agree, and can be subtracted from their input."""
    moments = [name for name in ("mean", "drift", "variance") if name in found]
    axes = [graph.constant(found[f"{name}_axes"]) for name in moments]
    if not graph.node(found["mean"]).attrs["keep_dims"] or any(axis is None for axis in axes):
        return None
    first, *others = (axis.ravel().tolist() for axis in axes)
    return first if all(other == first for other in others) else None


def _variance(graph: Graph, emit: Emit, found: Found) -> Ref | None:
    attrs = graph.node(found["variance"]).attrs
    if (
        not (axes := _common_axes(graph, found))
        or graph.node(found.get("drift", found["variance"])).attrs != attrs
    ):
        return None
    return (
        emit("Variance", found["x"], axes, **attrs) if "float" in graph.specs[found["mean"]].dtype else None
    )


def _layer_norm(graph: Graph, emit: Emit, found: Found) -> Ref | None:
    shape, epsilon = graph.shape(found["x"]), scalar(graph, found["epsilon"])
    if not shape or epsilon is None or any(graph.shape(found[x]) != shape[-1:] for x in ("scale", "offset")):
        return None
    if (
        _common_axes(graph, found) not in ([-1], [len(shape) - 1])
        or not graph.node(found["variance"]).attrs["keep_dims"]
    ):
        return None
    return emit("LayerNorm", found["x"], found["scale"], found["offset"], epsilon=epsilon)


def _attention(graph: Graph, emit: Emit, found: Found) -> Ref | None:
    factor, divisor = (scalar(graph, found[x]) if x in found else 1.0 for x in ("factor", "divisor"))
    first, second = (graph.node(found[x]).attrs for x in ("product", "root"))
    if not (factor and divisor) or first != {"adj_x": False, "adj_y": True} or any(second.values()):
        return None
    inputs = [found[x] for x in ("query", "key", "value", "bias") if x in found]
    return emit("Attention", *inputs, scale=factor / divisor)


_RULES: list[tuple[Any, Rule]] = [
    (_DROPOUT, _dropout),
    (_MOMENT, _variance),
    (_LAYER_NORM, _layer_norm),
    (_ATTENTION, _attention),
    (_GELU, lambda graph, emit, found: emit("Gelu", found["x"])),
    (_GELU_TANH, lambda graph, emit, found: emit("GeluTanh", found["x"])),
]


def fuse(graph: Graph, results: Iterable[Ref]) -> None:
    graph.shared = {tensor for tensor, count in graph.uses(results).items() if count > 1}
    for name, node in list(graph.nodes.items()):
        if node.inputs and graph.resolve(name) == name:
            emit = graph.emitter(name, graph.contexts[name], graph.ranks[name])
            for pattern, rule in _RULES:
                if (found := match(graph, name, pattern, root=name)) and (fused := rule(graph, emit, found)):
                    graph.forward(name, fused)
                    break
