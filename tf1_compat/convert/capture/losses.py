"""Finds the losses that belong to a model: in any collection, in Keras layers, and in the graph's total.

Sums are taken apart into their terms, so that a total is never counted beside its parts, and so that
each term gets the weight that it has in the graph's own objective.
"""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tf1_compat.convert.capture.graph_def import VARIABLES
from tf1_compat.convert.capture.source import LAYER_LOSSES, REGULARIZATION_LOSSES
from tf1_compat.convert.capture.sums import Sums
from tf1_compat.convert.capture.surroundings import SUMS, Choices, Reach, Surroundings
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import Ref, Shape, producer

_LOSS_COLLECTION = re.compile(
    r"loss|decay|regulari|penal|cost|(?<![a-z])(l1|l2|wd|regs?)(?![a-z])", re.IGNORECASE
)
_TERMS_COLLECTION = re.compile("losses|decay|penalt|regulariz", re.IGNORECASE)  # It is meant to be summed.
# The scopes in which tf.keras and Keras 2 call a regularizer.
_REGULARIZER = re.compile(r".*(/(Activity)?Regularizer|/(weight|activity)_regularizer)(_\d+)?(?=/)")
_KERAS_TOTAL = re.compile(r"loss(_\d+)?/(add|AddN)(_\d+)?")
_KERAS_TRAINING = re.compile(r"^training(_\d+)?/|_target(_\d+)?$|keras_learning_phase$")
_TASK = re.compile(r"CrossEntropy|logistic_loss|num_present")
_SCALAR: tuple[Shape, ...] = ([], [1], None)
_INCLUDED = "include="  # the origin of what the user named


@dataclass
class Losses:
    tensors: list[Ref] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # what may belong, and why it isn't carried over
    in_objective_only: list[Ref] = field(default_factory=list)  # penalties that are the loss's own


class _Term(NamedTuple):
    tensor: Ref
    weight: float
    origin: str  # a collection, or a regularizer's scope
    objective: Ref | None  # the task loss that the graph adds it to


class _Share(NamedTuple):
    """A term's place in an objective."""

    weight: float
    task: Ref
    total: str  # the node that adds them up


def find_losses(around: Surroundings, choices: Choices, *, whole: bool) -> Losses:
    """With `whole`, the graph holds nothing but the model, as one that a function built does."""
    finder, found = _Finder(around, whole), Losses()
    nodes = around.graph.nodes
    excluded = {
        term
        for name in choices.exclude
        if finder.is_loss(name, any_shape=True)
        for term in finder.sums.terms(name)
    }
    collected = {x for entries in around.source.collections.values() for x in entries}
    included = [x for x in nodes if x in choices.include and finder.is_loss(x, any_shape=x in collected)]
    entries = [(_INCLUDED, x) for x in finder.outermost(included)] + list(finder.entries())
    kept: dict[Ref, _Term] = {}
    for origin, entry in entries:
        for tensor, weight in finder.sums.terms(entry).items():
            if tensor in excluded:
                continue
            verdict = origin == _INCLUDED or finder.judge(origin, entry, tensor)
            if isinstance(verdict, str) and tensor not in kept:
                found.doubts[producer(entry)] = f"is a loss in {origin!r} that {verdict}"
            elif verdict is True:
                term = finder.weighed(tensor, weight, origin)
                earlier = kept.setdefault(term.tensor, term)
                is_listed_twice = earlier is not term and earlier.origin == origin == REGULARIZATION_LOSSES
                if is_listed_twice and not term.objective:
                    kept[term.tensor] = term._replace(weight=earlier.weight + weight)
    for term in finder.without_copies(list(kept.values())):
        around.stop_waiting(around.reach([term.tensor]).extra)
        found.tensors.append(around.graph.scaled(term.tensor, term.weight))
    found.in_objective_only = [
        x for x in finder.penalties_in_objective() if x not in kept and x not in excluded
    ]
    return found


class _Finder:
    def __init__(self, around: Surroundings, whole: bool) -> None:
        self._around, self._nodes, self._whole = around, around.graph.nodes, whole
        self.sums = Sums(around)

    def is_loss(self, tensor: Ref, *, any_shape: bool = False) -> bool:
        node = self._nodes.get(producer(tensor))
        if node is None or node.op in VARIABLES or not self._around.graph.outputs(node):
            return False
        spec = self._around.graph.spec(tensor)
        is_training = node.name in self._around.training or node.name in self._around.assignments
        return "float" in spec.dtype and not is_training and (any_shape or spec.shape in _SCALAR)

    def outermost(self, names: list[str]) -> list[str]:
        """Those of `names` that no other is computed from, and that are no constants."""
        inner = self._around.reach(x for name in names for x in self._around.inputs[name]).extra
        return [name for name in names if name not in inner and self._nodes[name].op != "Const"]

    def entries(self) -> Iterator[tuple[str, Ref]]:
        """What may be a loss of the model, each with its origin. The surest come first."""
        collections = self._around.source.collections
        for key in (REGULARIZATION_LOSSES, LAYER_LOSSES):
            # Programs also list there the weights that `apply_regularization` is to take.
            yield from ((key, x) for x in collections.get(key, ()) if not self._around.variable_of(x))
        for key in sorted(collections.keys() - {REGULARIZATION_LOSSES, LAYER_LOSSES}):
            any_shape = bool(_TERMS_COLLECTION.search(key))
            yield from ((key, x) for x in collections[key] if self.is_loss(x, any_shape=any_shape))
        last = {found[0]: name for name in self._nodes if (found := _REGULARIZER.match(name))}
        declared = self._around.reach(collections.get(REGULARIZATION_LOSSES, ())).extra
        for scope, name in last.items():
            if self.is_loss(name) and name not in declared:
                yield scope, name
        yield from ((LAYER_LOSSES, x) for x in self._objectives if self._was_added_by_a_layer(x))

    def judge(self, origin: str, entry: Ref, tensor: Ref) -> bool | str:
        """Whether a term of `entry` is the model's. A string says why the user must be asked."""
        around, reach = self._around, self._around.reach([tensor])
        is_foreign, is_near = producer(tensor) in around.foreign, bool(reach.own or reach.takes_activations)
        is_declared = origin in (REGULARIZATION_LOSSES, LAYER_LOSSES) or _REGULARIZER.match(f"{origin}/")
        if is_declared and self._whole and not is_foreign:
            return True
        if not (is_near or self._whole) or not around.towers.isdisjoint(reach.extra):
            return False
        if is_foreign:
            is_penalty = is_declared or (_LOSS_COLLECTION.search(origin) and not reach.takes_activations)
            return "needs a tensor that is no input of the model" if is_penalty and is_near else False
        return True if is_declared else self._judge_collected(origin, entry, tensor, reach)

    def _judge_collected(self, key: str, entry: Ref, tensor: Ref, reach: Reach) -> bool | str:
        """Programs also use collections to find a tensor again, such as their whole loss or a statistic."""
        around, is_added = self._around, self._enclosing(tensor) is not None
        if not self._has_gradient(tensor):
            return False  # a learning rate, a count, or a statistic of the inputs
        if any(around.source.metrics.intersection(around.assignments.get(x, ())) for x in reach.extra):
            return False  # a metric's update
        if around.graph.spec(tensor).shape not in _SCALAR:
            if producer(tensor) in around.model:
                return False  # one of its layers' outputs, or of its weights
            return "is no scalar" if reach.takes_activations else self._is_only_summed(tensor)
        if not is_added and self._is_a_task_without_labels(tensor):
            return False
        is_whole_objective = bool(around.training) and not is_added
        if reach.takes_activations and (is_whole_objective or self._is_like_a_task(reach)):
            return "needs no labels, and may be the task's own" if _TERMS_COLLECTION.search(key) else False
        if is_added or (_LOSS_COLLECTION.search(key) and producer(entry) not in around.foreign):
            return True
        is_used = any(self._nodes[x].op not in (*SUMS, "Pack") for x in around.users[producer(entry)])
        if is_used or around.training or producer(entry) in around.foreign | around.model:
            return False
        if not reach.takes_activations and self._is_a_norm(tensor):
            return True
        if around.graph.spec(tensor).shape != []:
            return False
        return "nothing adds up, and may be a penalty or a statistic"

    def _is_only_summed(self, tensor: Ref) -> bool:
        """A collection may hold the weights that are to be decayed, and not their decay."""
        users = set(self._around.users[producer(tensor)]) - self._around.training
        return all(self._nodes[x].op in (*SUMS, "Mean", "Pack", "Sum") for x in users)

    def _has_gradient(self, tensor: Ref) -> bool:
        """Whether a weight reaches it by some way that passes through no integer and no boolean."""
        around = self._around

        def parents(name: str) -> list[str]:
            dtypes = {producer(x): around.graph.spec(x).dtype for x in around.inputs[name]}
            return [x for x, dtype in dtypes.items() if "int" not in dtype and dtype != "bool"]

        return not around.source.trainable.isdisjoint(ancestors([producer(tensor)], parents))

    def _is_a_norm(self, tensor: Ref) -> bool:
        """Whether it is what weight decay is made of: a sum of squares, or of magnitudes."""
        node = self._nodes[producer(tensor)]
        summed = self._nodes[producer(node.input[0])].op if node.op in ("Mean", "Sum") else None
        return node.op == "L2Loss" or summed in ("Abs", "Square")

    def _is_like_a_task(self, reach: Reach) -> bool:
        """An autoencoder takes its inputs for labels, and a GAN takes constants."""
        is_labelled = any(_TASK.search(f"{self._nodes[x].op} {x}") for x in reach.extra)
        users = (
            x for x in reach.extra & self._around.input_users if self._nodes[x].op not in ("Shape", "Size")
        )
        return is_labelled or any(users)

    def _is_a_task_without_labels(self, tensor: Ref) -> bool:
        """Whether it looks like a task's loss, and the graph takes its gradient."""
        around = self._around
        if producer(tensor) not in around.activations:
            return False
        reach = around.reach([tensor])
        is_optimized = any(not around.training.isdisjoint(around.users[x]) for x in reach.extra)
        is_judged = not around.towers.isdisjoint(reach.extra)  # as a generator is, by a critic
        return is_optimized and (is_judged or self._is_like_a_task(reach))

    def _was_added_by_a_layer(self, tensor: Ref) -> bool:
        """Whether a term of the objective came from `add_loss`, which leaves no other trace in a file."""
        name, total = producer(tensor), self._objectives[tensor].total
        if name not in self._around.activations or _REGULARIZER.match(name):
            return False
        scope = posixpath.dirname(name)
        if scope and total.startswith(f"{scope}/"):
            return False
        return bool(_KERAS_TOTAL.fullmatch(total) and self._is_keras) or scope in self._layer_scopes

    @functools.cached_property
    def _is_keras(self) -> bool:
        return any(map(_KERAS_TRAINING.search, self._nodes))

    @functools.cached_property
    def _layer_scopes(self) -> set[str]:
        around = self._around
        return {posixpath.dirname(x) for x in around.model & around.activations} - {""}

    @functools.cached_property
    def _objectives(self) -> dict[Ref, _Share]:
        """The terms that are added to a task loss."""
        totals = self.sums.totals(self.is_loss)
        labelled = {x for terms in totals.values() if any(map(self._is_a_task, terms)) for x in terms}
        found: dict[Ref, _Share] = {}
        for name, terms in totals.items():
            tasks = [x for x in terms if self._is_a_task(x)]
            if not tasks and _KERAS_TOTAL.fullmatch(name) and self._is_keras:
                tasks = ["loss"]  # The model was compiled with no loss but those of its layers.
            if not tasks and labelled.isdisjoint(terms):
                tasks = [x for x in terms if self._is_a_task_without_labels(x)]
            others = [x for x in terms if x not in tasks] if tasks else []
            if self._nodes[name].op == "Sub":  # Only a penalty on weights is sure to be minimized.
                others = [x for x in others if producer(x) not in self._around.activations]
            for term in others:
                found.setdefault(term, _Share(terms[term], tasks[0], name))
        return found

    def _is_a_task(self, tensor: Ref) -> bool:
        """A penalty may need a placeholder too, for its rate, but it needs no examples."""
        around = self._around
        if producer(tensor) not in around.foreign:
            return False
        return producer(tensor) in around.activations or not around.towers.isdisjoint(
            around.reach([tensor]).extra
        )

    def penalties_in_objective(self) -> list[Ref]:
        """The terms of the objective that are functions of the model's weights."""
        around = self._around
        terms = (x for x in self._objectives if producer(x) not in around.activations)
        return [x for x in terms if around.reach([x]).own]

    def _enclosing(self, tensor: Ref) -> Ref | None:
        """The term of the objective that `tensor` is, or that scales it by a placeholder or a schedule."""
        if tensor in self._objectives:
            return tensor
        scalings = ("Identity", "Mul", "RealDiv", *SUMS)
        users = ancestors(
            [producer(tensor)],
            lambda name: [x for x in self._around.users[name] if self._nodes[x].op in scalings],
        )
        return next((x for x in self._objectives if x in users), None)

    def weighed(self, tensor: Ref, weight: float, origin: str) -> _Term:
        if (term := self._enclosing(tensor)) is None:
            return _Term(tensor, weight, origin, None)
        share = self._objectives[term]
        return _Term(term, share.weight, origin, share.task)

    def without_copies(self, terms: list[_Term]) -> list[_Term]:
        """Each tower builds the weight decay again, and so does each look at a Keras model's `losses`."""
        groups = defaultdict(list)
        for term in terms:
            groups[self.sums.form(term.tensor)].append(term)
        kept = set()
        for group in groups.values():
            first = next((term for term in group if term.objective), group[0])
            kept |= {
                x
                for x in group
                if x.objective == first.objective and (x.objective or x.origin == first.origin)
            }
        return [term for term in terms if term in kept]
