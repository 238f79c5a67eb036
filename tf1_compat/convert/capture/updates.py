"""Finds the assignments that belong to a model, by what they do. A file holds no Keras layers to ask."""

import enum
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from tf1_compat.convert.capture.source import LAYER_UPDATES, STATISTIC, UPDATE_OPS
from tf1_compat.convert.capture.surroundings import Choices, Reach, Surroundings, is_gradient
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import Ref, producer

_OVERWRITES = ("Assign", "AssignVariableOp")
_STEPS = ("Add", "AddV2", "Sub")
_ARITHMETIC = frozenset({"Add", "AddV2", "Mean", "Mul", "RealDiv", "Sub", "Sum"})


class _Role(enum.Enum):
    UPDATE = enum.auto()  # It runs in training.
    STATE = enum.auto()  # It runs at every call, as a stateful RNN's does.
    CONSTRAINT = enum.auto()  # It follows each step of the optimizer.
    OTHER = enum.auto()  # an initializer, a restore, the optimizer, a metric, or another tower's


@dataclass
class Updates:
    in_training: list[str] = field(default_factory=list)
    states: list[str] = field(default_factory=list)  # those of them that run in inference too
    constraints: dict[str, tuple[Ref, Ref]] = field(default_factory=dict)  # each function's two ends
    doubts: dict[str, str] = field(default_factory=dict)  # what may belong, and why it isn't carried over


def find_updates(around: Surroundings, choices: Choices, read: Collection[str], *, whole: bool) -> Updates:
    """Marks the variables that turn out to be statistics or states as not trainable.

    Args:
        around: The graph.
        choices: The user's word.
        read: The variables that the model or its losses read, in either mode.
        whole: The graph holds nothing but the model, as one that a function built does.
    """
    found, judge, source = Updates(), _Judge(around, choices, read, whole), around.source
    for name, targets in around.assignments.items():
        role = judge.role(name, targets)
        if name not in choices.exclude and targets[0] in read and (ends := _constraint_in_step(around, name)):
            found.constraints[targets[0]] = ends
        elif isinstance(role, str):
            found.doubts[name] = f"assigns to {targets[0]!r}, {role}"
        elif role is _Role.CONSTRAINT:
            found.constraints[targets[0]] = targets[0], around.inputs[name][1]
        elif role is not _Role.OTHER:
            found.in_training.append(name)
            found.states += [name] if role is _Role.STATE else []
    for name in found.in_training:
        around.stop_waiting(around.reach([name]).extra)
        source.trainable -= {
            x for x in around.assignments[name] if name in found.states or STATISTIC.search(x)
        }
    return found


def _constraint_in_step(around: Surroundings, name: str) -> tuple[Ref, Ref] | None:
    """Keras 2's optimizers assign `constraint(weight - step)`. Returns the argument and the result."""
    nodes, target = around.graph.nodes, around.assignments[name][0]
    if (
        name not in around.training
        or nodes[name].op not in _OVERWRITES
        or target not in around.source.trainable
    ):
        return None

    def is_stepped(node: str) -> bool:
        inputs = around.inputs[node]
        return nodes[node].op in _STEPS and any(around.variable_of(x) == target for x in inputs)

    def parents(node: str) -> Iterable[str]:
        is_end = is_stepped(node) or node not in around.training or is_gradient(node)
        return () if is_end else map(producer, around.inputs[node])

    value = around.inputs[name][1]
    way = ancestors([producer(value)], parents)
    stepped = [node for node in way if is_stepped(node)]
    others = way - around.training
    is_function = len(stepped) == 1 and not any(map(is_gradient, way)) and not around.variables(others)
    return (stepped[0], value) if is_function and stepped[0] != producer(value) else None


class _Judge:
    def __init__(self, around: Surroundings, choices: Choices, read: Collection[str], whole: bool) -> None:
        self._around, self._read, self._whole = around, read, whole
        collections = around.source.collections
        self._declared = self._run_by([*collections.get(UPDATE_OPS, ()), *collections.get(LAYER_UPDATES, ())])
        # A collection may as well hold initializers, or an op that the program runs once an epoch.
        self._collected = {producer(x) for entries in collections.values() for x in entries}
        self._called_updates = self._run_by(
            x for key, xs in collections.items() if "update" in key.lower() for x in xs
        )
        self._included, self._excluded = self._run_by(choices.include), self._run_by(choices.exclude)
        self._for_training = self._run_by(collections.get(UPDATE_OPS, ()))

    def _run_by(self, entries: Iterable[Ref]) -> set[str]:
        """The assignments among `entries`, and those that they group. What a train op runs doesn't count."""
        around = self._around
        names = [x for x in map(producer, entries) if x in around.graph.nodes]
        groups = [name for name in names if name not in around.after_step]
        needed = around.graph.needed(groups, around.endpoints.cuts, stops=around.model)
        return around.assignments.keys() & {*names, *needed}

    def role(self, name: str, targets: list[str]) -> _Role | str:
        """A string says why it can't be told, or why the assignment can't be carried over."""
        around = self._around
        if name in self._excluded or name in around.training or name in around.source.initializers:
            return _Role.OTHER
        if name in self._included:
            return self._role_of_own(name, targets[0])
        is_declared, is_read = name in self._declared, any(x in self._read for x in targets)
        is_metric = not is_read and around.source.metrics.issuperset(targets)
        if is_metric or around.source.frozen.issuperset(targets):
            return _Role.OTHER
        if not (is_read or is_declared or name in self._collected or STATISTIC.search(targets[0])):
            return _Role.OTHER
        reach = around.reach(self._values(name))
        is_surely_own = self._whole and is_declared and name not in around.foreign
        if not is_surely_own and self._is_another_s(name, reach):
            return _Role.OTHER
        if name in around.foreign:
            matters = is_declared or is_read
            return "and needs a tensor that is no input of the model" if matters else _Role.OTHER
        if is_declared:
            if not (is_read or self._whole or self._is_no_weight(targets[0])):
                return _Role.OTHER  # It follows the model, as a target network does.
            return self._role_of_own(name, targets[0])
        if reach.takes_activations:
            return self._role_of_measurement(name, targets[0], reach)
        return self._role_without_data(name, targets[0]) if is_read else _Role.OTHER

    def _values(self, name: str) -> list[Ref]:
        """The inputs of an assignment, but for its target."""
        around = self._around
        is_call = any(around.graph.calls([around.graph.nodes[name]]))
        return around.inputs[name][0 if is_call else 1 :]

    def _is_another_s(self, name: str, reach: Reach) -> bool:
        """Whether it belongs to another tower, or to a part of the graph that was cut off."""
        around = self._around
        weights = {x for x in reach.extra & around.source.trainable if not STATISTIC.search(x)}
        if weights.difference(around.assignments[name]) or not around.towers.isdisjoint(reach.extra):
            return True
        return name in around.foreign and not reach.takes_activations

    def _role_of_own(self, name: str, target: str) -> _Role:
        if self._is_constraint(name, target):
            return _Role.CONSTRAINT
        is_state = name not in self._for_training and self._is_state(name, target)
        return _Role.STATE if is_state else _Role.UPDATE

    def _role_of_measurement(self, name: str, target: str, reach: Reach) -> _Role | str:
        """It follows from the model's activations."""
        around, is_read = self._around, target in self._read
        if is_read and self._is_state(name, target):
            return _Role.STATE
        if not is_read and not (STATISTIC.search(target) and around.graph.spec(target).shape):
            return "which the model doesn't read" if name in self._collected else _Role.OTHER  # a metric
        if name in self._called_updates or (
            self._accumulates(name, target, reach) and self._is_no_weight(target)
        ):
            return _Role.UPDATE
        return "from the data, which may be an update or an initialization" if is_read else _Role.OTHER

    def _is_no_weight(self, variable: str) -> bool:
        """Keras 2 marks moving statistics as trainable too."""
        return variable not in self._around.source.trainable or bool(STATISTIC.search(variable))

    def _role_without_data(self, name: str, target: str) -> _Role | str:
        around = self._around
        variables = around.variables(self._values(name))
        if around.graph.nodes[name].op in _OVERWRITES and target not in variables:
            return _Role.OTHER  # It sets the variable, or copies another.
        if target in around.source.trainable:
            if not self._is_constraint(name, target):
                return _Role.OTHER  # An optimizer decays its weights, or averages them.
            return _Role.CONSTRAINT if name in around.after_step else "and nothing says when it runs"
        follows_weights = not around.source.trainable.isdisjoint(variables)  # as a power iteration does
        if follows_weights or name in around.after_step or name in self._called_updates:
            return _Role.UPDATE
        return "and nothing says when it runs"

    def _accumulates(self, name: str, target: str, reach: Reach) -> bool:
        around = self._around
        reads = map(around.variable_of, reach.own | reach.extra)
        # An average that corrects its bias is overwritten, from others that accumulate.
        helpers = self._run_by([name])
        return target in reads or any(around.graph.nodes[x].op not in _OVERWRITES for x in helpers)

    def _is_constraint(self, name: str, target: str) -> bool:
        """Whether it replaces a weight by a function of that weight alone."""
        around = self._around
        return (
            target in around.source.trainable
            and around.graph.nodes[name].op in _OVERWRITES
            and name not in around.activations
            and around.variables(self._values(name)) == {target}
        )

    def _is_state(self, name: str, target: str) -> bool:
        """Whether it stores a row for each example as it is, which the model reads at its next call."""
        around, values = self._around, self._values(name)
        shape = around.graph.spec(target).shape or []
        batch_sizes = [(around.graph.spec(x).shape or [None])[0] for x in around.endpoints.flat_inputs]
        if around.graph.nodes[name].op not in _OVERWRITES or name not in around.activations:
            return False
        if len(shape) < 2 or shape[0] not in batch_sizes or STATISTIC.search(target):
            return False
        loops = {x for x in around.reach(values).extra if around.graph.nodes[x].op == "Exit"}
        is_stored = loops or not any(
            around.graph.nodes[x].op in _ARITHMETIC for x in around.reach(values).extra
        )
        return bool(is_stored) and target in around.variables(values)
