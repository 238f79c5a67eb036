"""A frozen batch norm uses its stored statistics in training too, as Keras' own layer does.

A program has no batch norm as such. A batch's statistic is known by the moving average that follows it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import Node, Program, Ref, producer, ref

_AVERAGING = frozenset(
    {"Add", "AddV2", "Cast", "Mul", "RealDiv", "Reshape", "Squeeze", "StopGradient", "StraightThrough", "Sub"}
)  # what lies between a statistic and its moving average
_MOMENTS = ("Mean", "Variance")
_FUSED_STATISTICS = (1, 2)  # the outputs of a fused batch norm that hold the mean and the variance


def moving_averages(training: Program, inference: Program) -> dict[Ref, str]:
    """For each statistic that training normalizes with, the variable that inference reads in its place."""
    nodes = {node.name: node for node in training.nodes}
    in_training, in_inference = _behind_outputs(training), _behind_outputs(inference)
    found: dict[Ref, str] = {}
    for variable, value in training.updates:
        if variable in in_inference:
            used = (x for x in _statistics(nodes, value) if producer(x) in in_training)
            found |= dict.fromkeys(used, variable)
    return found


def _behind_outputs(program: Program) -> set[str]:
    inputs = {node.name: node.inputs for node in program.nodes}
    return ancestors(map(producer, program.outputs), lambda name: map(producer, inputs.get(name, ())))


def _statistics(nodes: Mapping[str, Node], average: Ref) -> Iterator[Ref]:
    def terms(tensor: Ref) -> list[Ref]:
        node = nodes.get(producer(tensor))
        return node.inputs if node and node.op in _AVERAGING else []

    for tensor in ancestors([average], terms):
        node = nodes.get(producer(tensor))
        if node and (node.op in _MOMENTS or (node.op.startswith("FusedBatchNorm") and tensor != node.name)):
            yield tensor


def with_frozen(program: Program, averages: Mapping[Ref, str], frozen: Collection[str]) -> Program:
    """`program`, reading the `frozen` variables in place of the statistics that they average."""
    stored = {statistic: variable for statistic, variable in averages.items() if variable in frozen}
    stages = [
        replace(stage, nodes=[new for node in stage.nodes for new in _replaced(node, stored)])
        for stage in program.stages
    ]
    return replace(program, stages=stages)


def _replaced(node: Node, stored: Mapping[Ref, str]) -> list[Node]:
    def read(statistic: Ref) -> Node:
        return Node(f"{statistic.replace(':', '..')}..stored", "Variable", [], {"name": stored[statistic]})

    if node.name in stored:
        batch, variable = replace(node, name=f"{node.name}..batch"), read(node.name)
        shape = Node(f"{node.name}..shape", "Shape", [batch.name], {"out_type": "int32"})
        return [batch, shape, variable, Node(node.name, "Reshape", [variable.name, shape.name])]
    statistics = [ref(node.name, index) for index in _FUSED_STATISTICS]
    if all(statistic in stored for statistic in statistics):
        mean, variance = map(read, statistics)
        inputs = [*node.inputs[:3], mean.name, variance.name]
        return [mean, variance, replace(node, inputs=inputs, attrs=node.attrs | {"is_training": False})]
    return [node]
