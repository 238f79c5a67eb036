"""A converted model as plain data, and that data as JSON. docs/converted-model.md has the stored form."""

import base64
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tf1_compat.convert import limits

FORMAT = 1

Ref = str  # "node" for a node's first output, and "node:1" for its second
Shape = list[int | None] | None
Emit = Callable[
    ..., Ref
]  # Adds a node, from (op, *inputs, **attributes). An input is a tensor or a constant.


def ref(node: str, index: int) -> Ref:
    return f"{node}:{index}" if index else node


def producer(reference: Ref) -> str:
    return reference.partition(":")[0]


@dataclass(slots=True)
class Node:
    name: str
    op: str
    inputs: list[Ref]
    attrs: dict[str, Any] = field(default_factory=dict)


def origin(node: Node) -> str:
    """The name of the TF1 node that `node` was made for."""
    return node.name.partition("..")[0]


@dataclass(slots=True)
class Block:
    """The body of a branch, a loop, a regularizer or a constraint. It sees nothing but its parameters."""

    parameters: list[Ref]
    nodes: list[Node]
    results: list[Ref]


@dataclass(slots=True)
class Spec:
    name: str
    shape: Shape
    dtype: str

    def __str__(self) -> str:
        return f"{self.dtype} {'of any shape' if self.shape is None else tuple(self.shape)}"


@dataclass(slots=True)
class Stage:
    """A run of nodes. If it names a layer, it is one call of that layer, from `input` to `output`."""

    nodes: list[Node]
    layer: str | None = None
    input: Ref = ""
    output: Ref = ""


@dataclass(slots=True)
class Program:
    """What a call does in training, or in inference."""

    inputs: list[Ref]
    stages: list[Stage]
    outputs: list[Ref]
    losses: list[Ref]
    updates: list[tuple[str, Ref]]  # each assigned variable, and its new value

    @property
    def nodes(self) -> list[Node]:
        return [node for stage in self.stages for node in stage.nodes]


@dataclass(slots=True)
class Weight:
    name: str  # TF1's
    shape: list[int]
    dtype: str
    trainable: bool
    mean: float = 0.0  # With `std`, of the values at conversion. A clone starts from these.
    std: float = 0.0
    regularizer: Block | None = None
    constraint: Block | None = None
    part_of: tuple[str, list[int]] | None = None  # a partitioned variable's name, and this part's offset

    @property
    def whole_name(self) -> str:
        return self.part_of[0] if self.part_of else self.name


Reader = Callable[[Weight], Any]  # gives a weight's value, as an array


@dataclass(slots=True)
class Scope:
    name: str
    weights: list[Weight]
    output: Spec | None  # None if it is never called


@dataclass(slots=True)
class Blueprint:
    inputs: list[Spec]
    outputs: list[Spec]
    input_nest: Any  # lists and dicts of positions in `inputs`
    output_nest: Any
    scopes: list[Scope]
    inference: Program
    training: Program | None  # None if it is the same


def blocks_of(node: Node) -> list[Block]:
    return [value for value in node.attrs.values() if isinstance(value, Block)]


def block_links(node: Node) -> Iterator[tuple[Ref, Ref]]:
    """Each tensor that enters a block of `node`, goes round it or leaves it, with the one that it becomes."""
    for block in blocks_of(node):
        yield from zip(node.inputs[len(node.inputs) - len(block.parameters) :], block.parameters, strict=True)
        if block is not node.attrs.get("test"):
            yield from zip(block.results[: node.attrs.get("carried", 0)], block.parameters, strict=False)
            yield from ((result, ref(node.name, index)) for index, result in enumerate(block.results))


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """`nodes`, and those in their blocks."""
    for node in nodes:
        yield node
        for block in blocks_of(node):
            yield from walk(block.nodes)


def equal(a: Any, b: Any) -> bool:
    """Whether two records hold the same. `==` can't tell, as they may hold arrays."""
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray):
        return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True)
    if dataclasses.is_dataclass(a):
        return all(equal(getattr(a, f.name), getattr(b, f.name)) for f in dataclasses.fields(a))
    if isinstance(a, dict):
        return equal(list(a.items()), list(b.items()))
    return len(a) == len(b) and all(map(equal, a, b)) if isinstance(a, list | tuple) else a == b


_RECORDS = {cls.__name__: cls for cls in (Node, Block, Spec, Stage, Program, Weight, Scope, Blueprint)}


def to_json(value: Any) -> Any:
    """Lists and scalars stand for themselves. Anything else is an object whose one key says what it is."""
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.astype(value.dtype.newbyteorder("<")).tobytes()).decode()
        return {"array": [value.dtype.name, list(value.shape), data]}
    if dataclasses.is_dataclass(value):
        return {type(value).__name__: [to_json(getattr(value, f.name)) for f in dataclasses.fields(value)]}
    if isinstance(value, dict):
        return {"dict": [[key, to_json(item)] for key, item in value.items()]}
    return [to_json(item) for item in value] if isinstance(value, list | tuple) else value


def from_json(value: Any, depth: int = 0) -> Any:
    """`depth` counts the nodes that hold `value`."""
    if not isinstance(value, dict):
        return [from_json(item, depth) for item in value] if isinstance(value, list) else value
    ((kind, content),) = value.items()
    if kind == "array":
        dtype, shape, data = content
        stored = np.frombuffer(base64.b64decode(data), np.dtype(dtype).newbyteorder("<"))
        return stored.astype(dtype).reshape(shape)
    if kind == "dict":
        return {key: from_json(item, depth) for key, item in content}
    if kind == "Node":
        limits.require_nesting(content[0], depth)
        depth += 1
    record = _RECORDS[kind](*from_json(content, depth))
    if isinstance(record, Weight):
        limits.require_tensor(record.name, record.shape)
    return record
