"""String placeholders such as `mode`. A model holds no strings, so each comparison gets its result."""

from dataclasses import dataclass, field

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.graph_def import PLACEHOLDERS, GraphDef
from tf1_compat.convert.program import Ref, producer

_INFERENCE_WORDS = ("infer", "predict", "test")


@dataclass
class Mode:
    default: str | None
    comparisons: dict[Ref, tuple[str, bool]] = field(default_factory=dict)  # its word, and the result for it

    @property
    def words(self) -> tuple[str, ...]:
        """The values worth trying. Those for inference come first, and the last is any other word."""
        words = dict.fromkeys(word for word, _ in self.comparisons.values())
        return (*sorted(words, key=lambda word: not word.lower().startswith(_INFERENCE_WORDS)), "")

    def results(self, value: str) -> dict[Ref, bool]:
        return {name: (value == word) == result for name, (word, result) in self.comparisons.items()}

    def feeds(self, in_training: str, in_inference: str) -> dict[Ref, tuple[bool, bool]]:
        first, second = self.results(in_training), self.results(in_inference)
        return {name: (first[name], second[name]) for name in self.comparisons}


def find_modes(graph: GraphDef) -> dict[str, Mode]:
    """The scalar string placeholders that the graph compares with constants."""
    modes: dict[str, Mode] = {}
    for node in (x for x in graph.nodes.values() if x.op in ("Equal", "NotEqual")):
        for name, other in (node.input[:2], node.input[1::-1]):
            placeholder, word = graph.nodes.get(producer(name)), _word(graph, other)
            if word is None or placeholder is None or placeholder.op not in PLACEHOLDERS:
                continue
            if not graph.spec(placeholder.name).shape:
                has_default = placeholder.op == "PlaceholderWithDefault"
                default = _word(graph, placeholder.input[0]) if has_default else None
                mode = modes.setdefault(placeholder.name, Mode(default))
                mode.comparisons[node.name] = word, node.op == "Equal"
    return modes


def _word(graph: GraphDef, tensor: Ref) -> str | None:
    """The value of `tensor`, if it is a constant string with no axes."""
    node = graph.nodes.get(producer(tensor))
    if node is None or node.op != "Const":
        return None
    value = node.attr["value"].tensor
    if value.dtype != tf.string.as_datatype_enum or value.tensor_shape.dim:
        return None
    return str(tf.make_ndarray(value).item().decode(errors="replace"))
