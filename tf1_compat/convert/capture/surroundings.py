"""What lies round a model in its graph: other towers, the labels' side of the loss, and the optimizer."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from keras_initkit._arguments import invalid
from tf1_compat.convert.capture.endpoints import Endpoints
from tf1_compat.convert.capture.graph_def import VARIABLES, live_inputs, normal_ref
from tf1_compat.convert.capture.source import Source
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import Ref, producer

# They hand a variable, or its value, on as it is.
READS = frozenset({"Enter", "Identity", "ReadVariableOp", "RefEnter", "RefIdentity", "RefSwitch", "Switch"})
SUMS = ("Add", "AddN", "AddV2")
_ASSIGNMENT = re.compile(r"Assign|^(Resource)?Scatter(Nd)?(Add|Div|Max|Min|Mul|Sub|Update)$")
_OPTIMIZER_STEP = re.compile(r"^(Resource)?(Sparse)?Apply")
_GRADIENT = re.compile(r"/[^/]*_grad(_\d+)?/|(^|/)gradients(_\d+)?/(Fill$|grad_ys)")
_RANDOM = re.compile("Random|TruncatedNormal")


def is_gradient(name: str) -> bool:
    return bool(_GRADIENT.search(name))


@dataclass
class Choices:
    """The user's word on losses and updates: tensors, ops, collections, or patterns of names."""

    include: set[str] = field(default_factory=set)
    exclude: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, sources: Sequence[Source], include: object, exclude: object) -> "Choices":
        return cls(_nodes(sources, "include", include), _nodes(sources, "exclude", exclude))


def _nodes(sources: Sequence[Source], argument: str, chosen: object) -> set[str]:
    found: set[str] = set()
    for item in chosen if isinstance(chosen, list | tuple | set) else [] if chosen is None else [chosen]:
        name = item if isinstance(item, str) else str(getattr(getattr(item, "op", item), "name", item))
        matches = [producer(x) for source in sources for x in source.collections.get(name, ())]
        matches = matches or [
            x for source in sources for x in fnmatch.filter(source.graph.nodes, producer(name))
        ]
        if not matches:
            remedy = "Name tensors, ops or collections of the graph, or patterns such as 'tower_1/*'."
            raise invalid(argument, name, remedy)
        found.update(matches)
    return found


@dataclass
class Reach:
    """What it takes to compute a tensor or to run an op, over and above the model."""

    own: set[str]  # the model's nodes that it takes values from
    extra: set[str]
    takes_activations: bool  # or the inputs themselves


class Surroundings:
    """Sets of a graph's nodes, by where their values come from.

    Attributes:
        model: What the outputs need.
        activations: What depends on the model's inputs.
        foreign: What needs other data, such as labels.
        training: The gradients and the optimizer's steps, and all that is computed from them.
        after_step: What waits for those.
        towers: Where weights are applied to data outside the model, and the way there.
        assignments: The variables that each op outside the model assigns to.
    """

    def __init__(self, source: Source, endpoints: Endpoints) -> None:
        self.source, self.graph, self.endpoints = source, source.graph, endpoints
        nodes, cuts = source.graph.nodes, endpoints.cuts
        self.model = source.graph.needed(endpoints.flat_outputs, cuts)
        self.inputs = {
            name: [normal_ref(x) for x in live_inputs(node) if x[0] != "^" and producer(x) in nodes]
            for name, node in nodes.items()
        }
        self._parents = {name: [producer(x) for x in xs if x not in cuts] for name, xs in self.inputs.items()}
        self.users: dict[str, list[str]] = defaultdict(list)
        self._waiting: dict[str, list[str]] = defaultdict(list)
        for name, node in nodes.items():
            for parent in self._parents[name]:
                self.users[parent].append(name)
            for control in (x[1:] for x in node.input if x[0] == "^"):
                self._waiting[control].append(name)

        outside = [name for name in nodes if name not in self.model]
        fed = set(endpoints.flat_inputs)
        self.input_users = {name for name, xs in self.inputs.items() if not fed.isdisjoint(xs)}
        self.activations = self.descendants(self.input_users)
        self.foreign = self.descendants(filter(self._brings_data, outside))
        self.training = self.descendants(
            name for name in outside if is_gradient(name) or _OPTIMIZER_STEP.match(nodes[name].op)
        )
        self.after_step = ancestors(self.training, lambda x: [*self.users[x], *self._waiting[x]])
        self.assignments = {name: targets for name in outside if (targets := self._targets(name))}
        self.towers = self._towers(outside)

    def descendants(self, roots: Iterable[str]) -> set[str]:
        return ancestors(roots, self.users.__getitem__)

    def reach(self, roots: Iterable[Ref]) -> Reach:
        roots, cuts = list(roots), self.endpoints.cuts
        starts = (producer(x) for x in roots if x not in cuts)
        found = ancestors(starts, lambda x: () if x in self.model else self._parents[x])
        is_input = not set(roots).isdisjoint(self.endpoints.flat_inputs)
        return Reach(
            found & self.model, found - self.model, is_input or not self.activations.isdisjoint(found)
        )

    def variables(self, roots: Iterable[Ref]) -> set[str]:
        """Those that `roots` are computed from."""
        found = ancestors(map(producer, roots), self._parents.__getitem__)
        return {name for name in found if self.graph.nodes[name].op in VARIABLES}

    def variable_of(self, tensor: Ref) -> str | None:
        """The variable that `tensor` is, or is a read of."""
        name = producer(tensor)
        while self.graph.nodes[name].op in READS and self.inputs[name]:
            name = producer(self.inputs[name][0])
        return name if self.graph.nodes[name].op in VARIABLES else None

    def stop_waiting(self, names: Collection[str]) -> None:
        """Free `names` of their waits for the optimizer and the labels, which Keras' own step replaces."""

        def is_left_behind(control: str) -> bool:
            waits = self.graph.needed([control], self.endpoints.cuts, stops=self.model)
            return not self.foreign.isdisjoint(waits)

        for node in (self.graph.nodes[name] for name in names):
            controls = [x[1:] for x in node.input if x[0] == "^"]
            if gone := {f"^{x}" for x in controls if x in self.after_step or is_left_behind(x)}:
                node.input[:] = [x for x in node.input if x not in gone]

    def _brings_data(self, name: str) -> bool:
        """A scalar placeholder is a setting. One that is needed is reported as a missing feed."""
        node = self.graph.nodes[name]
        if self.inputs[name] or node.op in (*VARIABLES, "Const", "NoOp") or name in self.endpoints.cuts:
            return False
        return node.op != "Placeholder" or self.graph.spec(name).shape != []

    def _targets(self, name: str) -> list[str]:
        node, functions = self.graph.nodes[name], self.graph.functions
        called = ancestors(self.graph.calls([node]), lambda x: self.graph.calls(functions[x].node_def))
        if any(_ASSIGNMENT.search(inner.op) for x in called for inner in functions[x].node_def):
            return [x for x in map(self.variable_of, self.inputs[name]) if x]
        target = _ASSIGNMENT.search(node.op) and self.inputs[name] and self.variable_of(self.inputs[name][0])
        return [target] if target else []

    def _towers(self, outside: list[str]) -> set[str]:
        nodes = self.graph.nodes
        varying = (
            self.activations
            | self.foreign
            | self.descendants(x for x in outside if _RANDOM.search(nodes[x].op))
        )
        # Keras 2 marks moving statistics as trainable too.
        measured = self.activations - self.training
        statistics = {x for name, targets in self.assignments.items() if name in measured for x in targets}
        weighted = self.descendants(self.source.trainable - statistics) - varying

        def applies_weights(name: str) -> bool:
            weights = (x for x in self.inputs[name] if producer(x) in weighted)
            shapes = [self.graph.spec(x).shape for x in weights]
            return any(shapes) or (None in shapes and nodes[name].op not in SUMS)

        ends = varying - self.model - self.training - self.assignments.keys()
        way = self.reach(filter(applies_weights, ends)).extra
        return {name for name in way if name in varying or (name in weighted and not self.variable_of(name))}
