"""Finds weights that were trained on the order of an unsorted top k, as in some k-max pooling.

TF1 leaves that order open, and its kernels give that of their heap. A converted model sorts, which is
right for whatever takes the k values as a set.
"""

from tf1_compat.convert.errors import Flaw
from tf1_compat.convert.ops.network import ACTIVATIONS
from tf1_compat.convert.passes.graph import Graph

_PASS_IT_ON = frozenset(
    {*ACTIVATIONS, "Concat", "ExpandDims", "Mul", "Pack", "RealDiv", "Reshape", "Squeeze", "Transpose"}
)
_PRODUCTS = ("Conv2D", "MatMul")
_REASON = "with sorted=False, a layer takes its values in an order that only TF1's kernel gives"


def refuse_unsorted_features(graph: Graph) -> None:
    origins: dict[str, str] = {}  # for each tensor whose order is open, the node that left it so
    for name, node in graph.nodes.items():
        origin = next((origins[x] for x in graph.inputs(node) if x in origins), None)
        if node.op == "TopKV2" and not node.attrs.get("sorted", True) and graph.constant(node.inputs[1]) != 1:
            origins[name] = name
        elif origin and node.op in _PASS_IT_ON:
            origins[graph.resolve(name)] = origin
        elif origin and node.op in _PRODUCTS:
            graph.flaws[name] = Flaw("TopKV2", origin, _REASON)
