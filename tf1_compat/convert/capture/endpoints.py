"""Which part of a graph is the model: its inputs, its outputs and its feeds."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from keras_initkit._arguments import invalid
from tf1_compat.convert.capture.candidates import plain_inputs, plain_output
from tf1_compat.convert.capture.graph_def import PLACEHOLDERS, GraphDef, normal_ref
from tf1_compat.convert.capture.modes import find_modes
from tf1_compat.convert.capture.source import Source
from tf1_compat.convert.program import Ref

_TRAINING_FLAG = re.compile(
    r"(?<!not_)(?<!no_)(?<!pre)(?<!cons)(train(?!ed)|learning_phase)[^/]*$", re.IGNORECASE
)


@dataclass
class Endpoints:
    inputs: Any  # nests of tensors' names
    outputs: Any
    feeds: dict[Ref, tuple[Any, Any]]  # in training, and in inference
    flags: list[Ref] = field(default_factory=list)  # the feeds that are known to be the training flag

    @property
    def flat_inputs(self) -> list[Ref]:
        return keras.tree.flatten(self.inputs)

    @property
    def flat_outputs(self) -> list[Ref]:
        return keras.tree.flatten(self.outputs)

    @property
    def cuts(self) -> dict[Ref, None]:
        return dict.fromkeys([*self.flat_inputs, *self.feeds])


def find(
    source: Source, inputs: Any, outputs: Any, training: Any, feeds: Mapping[Any, Any] | None
) -> Endpoints:
    graph, (named_inputs, named_outputs) = source.graph, source.signature

    def resolve(argument: str, nest: Any, aliases: Mapping[str, Ref] | None) -> Any:
        if isinstance(nest, Mapping):
            return {key: resolve(argument, item, aliases) for key, item in nest.items()}
        if isinstance(nest, list | tuple):
            return [resolve(argument, item, aliases) for item in nest]
        return _tensor(graph, argument, (aliases or {}).get(nest, nest) if isinstance(nest, str) else nest)

    given = {resolve("feeds", key, named_inputs): value for key, value in (feeds or {}).items()}
    for name, mode in find_modes(graph).items():
        if name in given:
            given |= mode.feeds(*_words(name, given.pop(name)))
    flags = [] if training is None else keras.tree.flatten(resolve("training", training, named_inputs))
    given |= dict.fromkeys(flags, (True, False))
    if outputs is None:
        outputs = named_outputs or plain_output(graph)
    outputs = resolve("outputs", outputs, named_outputs)
    chosen = [] if inputs is None else keras.tree.flatten(inputs := resolve("inputs", inputs, named_inputs))
    named = [name for name, node in graph.nodes.items() if _is_training_flag(graph, node)]
    flags += [name for name in named if name not in chosen and name not in given]
    given = dict.fromkeys(flags, (True, False)) | given
    if inputs is None:
        needed = graph.needed(keras.tree.flatten(outputs), given)
        inputs = plain_inputs(graph, needed, named_inputs or {})
    if not keras.tree.flatten(inputs) or not keras.tree.flatten(outputs):
        raise ValueError("A Keras model needs an input and an output. Name tensors of the graph for both.")
    if len(set(chosen) - set(given)) < len(chosen):
        raise invalid("inputs", chosen, "Name each tensor once, and not in `feeds` or `training` as well.")
    values = {key: _feed(graph, key, value) for key, value in given.items()}
    return Endpoints(inputs, outputs, values, flags)


def _tensor(graph: GraphDef, argument: str, tensor: Any) -> Ref:
    name = tensor if isinstance(tensor, str) else getattr(tensor, "name", None)
    if not isinstance(name, str):
        raise invalid(argument, tensor, "Pass tensors of the graph, or their names, such as 'logits:0'.")
    node, _, index = name.partition(":")
    if node not in graph.nodes:
        ending = [other for other in graph.nodes if other.endswith(f"/{node}")]
        near = ending[:3] or difflib.get_close_matches(node, graph.nodes)
        guess = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise invalid(argument, name, f"The graph has no such tensor.{guess}")
    count = len(graph.outputs(graph.nodes[node]))
    if graph.op_def(graph.nodes[node].op) and (index or "0") not in map(str, range(count)):
        raise invalid(argument, name, f"That node is a {graph.nodes[node].op} with {count} output(s).")
    return normal_ref(name)


def _is_training_flag(graph: GraphDef, node: Any) -> bool:
    if node.op not in PLACEHOLDERS or not _TRAINING_FLAG.search(node.name):
        return False
    spec = graph.spec(node.name)
    return spec.dtype == "bool" and not spec.shape


def _words(tensor: Ref, value: Any) -> tuple[str, str]:
    pair = value if isinstance(value, list | tuple) else (value, value)
    if len(pair) != 2 or not all(isinstance(word, str) for word in pair):
        raise invalid("feeds", {tensor: value}, "Pass one string, or a pair (in training, in inference).")
    return pair[0], pair[1]


def _feed(graph: GraphDef, tensor: Ref, value: Any) -> tuple[Any, Any]:
    spec = graph.spec(tensor)
    paired = isinstance(value, tuple) or (isinstance(value, list) and not spec.shape)
    arrays = [np.asarray(item) for item in (value if paired else (value, value))]
    fits = all(
        array.dtype.kind in "biuf"
        and (spec.shape is None or len(spec.shape) == array.ndim)
        and ("float" in spec.dtype or np.array_equal(array, array.astype(spec.dtype)))
        for array in arrays
    )
    if len(arrays) != 2 or not fits:
        remedy = f"{graph.describe(tensor)} takes one value, or a pair (in training, in inference)."
        raise invalid("feeds", {tensor: value}, remedy)
    return arrays[0].astype(spec.dtype), arrays[1].astype(spec.dtype)
