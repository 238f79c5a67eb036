"""Takes a graph's sums of losses apart, and tells which of their terms are copies of one another."""

import re
from collections import defaultdict
from collections.abc import Callable

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.surroundings import SUMS, Surroundings
from tf1_compat.convert.ordering import parents_first
from tf1_compat.convert.program import Ref, producer

Terms = dict[Ref, float]  # the weight of each tensor in a sum
_DIFFERENTIATED = re.compile(r"(?:^|/)gradients(?:_\d+)?/(.*?)_grad(?:_\d+)?/")


class Sums:
    def __init__(self, around: Surroundings) -> None:
        self._around, self._nodes = around, around.graph.nodes
        self._terms: dict[Ref, Terms] = {}

    def terms(self, tensor: Ref) -> Terms:
        """A tensor that is no sum is its own only term."""

        def pending(parent: Ref) -> list[Ref]:
            return [] if parent in self._terms else [x for x, _ in self._parts(parent)]

        for current in parents_first([tensor], pending):
            if current not in self._terms:
                parts = self._parts(current)
                terms: Terms = defaultdict(float, {} if parts else {current: 1.0})
                for part, factor in parts:
                    for term, weight in self._terms[part].items():
                        terms[term] += factor * weight
                self._terms[current] = dict(terms)
        return self._terms[tensor]

    def totals(self, is_loss: Callable[[Ref], bool]) -> dict[str, Terms]:
        """The sums and differences outside the model, with those that the graph differentiates first.

        A difference counts as a sum: programs minimize `penalty - likelihood`, or maximize its opposite.
        """
        around = self._around
        differentiated = {found[1] for name in around.training if (found := _DIFFERENTIATED.search(name))}
        names = [x for x, node in self._nodes.items() if node.op in (*SUMS, "Mean", "Sub")]
        names = [x for x in names if x not in around.model and is_loss(x)]
        totals = {}
        for name in sorted(names, key=lambda x: x not in differentiated):
            sides = around.inputs[name] if self._nodes[name].op == "Sub" else [name]
            totals[name] = {x: weight for side in sides for x, weight in self.terms(side).items()}
        return totals

    def _parts(self, tensor: Ref) -> list[tuple[Ref, float]]:
        """What `tensor` is a weighted sum of, if it is one."""
        around, node = self._around, self._nodes[producer(tensor)]
        inputs = around.inputs[node.name]
        if tensor in around.endpoints.cuts or node.name in around.model or around.graph.spec(tensor).shape:
            return []
        numbers = [around.graph.number(x) for x in inputs]
        if node.op == "Identity" or (node.op in SUMS and not any(numbers)):
            return [(x, 1.0) for x, number in zip(inputs, numbers, strict=True) if number is None]
        if node.op == "Cast" and "float" in around.graph.spec(inputs[0]).dtype:
            return [(inputs[0], 1.0)]
        if node.op == "Mul" and numbers.count(None) == 1:
            return [(inputs[numbers.index(None)], next(x for x in numbers if x is not None))]
        if node.op == "RealDiv" and numbers[0] is None and numbers[1]:
            return [(inputs[0], 1 / numbers[1])]
        if node.op in ("Mean", "Sum") and self._nodes[producer(inputs[0])].op == "Pack":
            packed = around.inputs[producer(inputs[0])]
            weight = 1 / len(packed) if node.op == "Mean" else 1.0
            return [(x, weight) for x in packed] if all(map(self._is_scalar, packed)) else []
        return self._parts_of_mean(inputs[0]) if node.op == "Mean" else []

    def _parts_of_mean(self, tensor: Ref) -> list[tuple[Ref, float]]:
        """In `reduce_mean(losses + penalty)`, the examples' losses stand for their mean."""
        around, parts = self._around, []
        pending = [tensor]
        while pending:
            name = producer(part := pending.pop())
            if self._nodes[name].op in SUMS and name in around.foreign and not self._is_scalar(part):
                pending += around.inputs[name]
            elif around.graph.number(part) is None:
                parts.append(part)
        per_example = [x for x in parts if not self._is_scalar(x)]
        is_penalized = 0 < len(per_example) < len(parts)
        is_task = all(producer(x) in around.foreign for x in per_example)
        return [(x, 1.0) for x in parts] if is_penalized and is_task else []

    def _is_scalar(self, tensor: Ref) -> bool:
        return self._around.graph.spec(tensor).shape == []

    def form(self, tensor: Ref) -> object:
        """The same for two tensors that are computed alike from the same variables and activations."""
        around, extra = self._around, self._around.reach([tensor]).extra
        if any(self._nodes[name].op.endswith("NextIteration") for name in extra):
            return tensor
        forms: dict[str, object] = {}

        def form_of(source: Ref) -> object:
            return around.variable_of(source) or (
                forms.get(producer(source), producer(source)),
                source.partition(":")[2],
            )

        for name in parents_first(
            [producer(tensor)], lambda x: extra.intersection(map(producer, around.inputs[x]))
        ):
            node = self._nodes[name]
            if node.op == "Const":
                forms[name] = tf.make_ndarray(node.attr["value"].tensor).tobytes()
            elif name in extra and around.inputs[name]:
                forms[name] = hash((node.op.removesuffix("V2"), *map(form_of, around.inputs[name])))
        return form_of(tensor)
