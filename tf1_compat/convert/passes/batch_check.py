"""Checks a guess at where a graph holds its batch size, by tracing it at a prime size. Nothing is computed.

An axis whose size that prime divides holds the batch. It may hold more, as [batch * time, units] does,
so each tensor also has a stride: how far apart two examples lie on that axis.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit._keras_private import compute_output_spec
from tf1_compat.convert.execution import Function, Run, Step, outside_graph
from tf1_compat.convert.limits import elements
from tf1_compat.convert.ops import LOWERINGS, Host, bounds, values
from tf1_compat.convert.ordering import ancestors
from tf1_compat.convert.program import (
    Block,
    Node,
    Ref,
    Shape,
    Spec,
    Weight,
    block_links,
    blocks_of,
    ref,
    walk,
)

# What these give keeps its meaning when there are more examples.
_MOMENTS = frozenset({"Max", "Mean", "Min", "Variance"})
_STATISTICS = _MOMENTS | {"All", "Any", "Check"}

Sizes = list[int | None]


def probe_size(specs: Iterable[Spec], size: int) -> int:
    """A prime that divides none of the sizes in `specs`. It is over `size`, so that `x[:size]` cuts."""
    sizes = {size for spec in specs for size in spec.shape or () if size}
    primes = (n for n in count(max(101, size + 1)) if all(n % x for x in range(2, math.isqrt(n) + 1)))
    return next(prime for prime in primes if all(size % prime for size in sizes))


class WrongGuessError(ValueError):
    """`suspects` are the guessed tensors to blame. Without any, the batch can't be freed in this way."""

    def __init__(self, suspects: Iterable[Ref] = ()) -> None:
        self.suspects = set(suspects)


@dataclass(slots=True)
class _Call:
    node: Node
    constants: list[Any]  # each input's value if it is known, or else None


class Probe:
    """A trace of `block` at the batch size `probe`."""

    def __init__(
        self, block: Block, inputs: Sequence[Spec], weights: Mapping[str, Weight], probe: int
    ) -> None:
        self._block, self._probe = block, probe
        self._shapes: dict[Ref, Sizes] = {}
        self._calls: dict[str, _Call] = {}  # in the order in which they ran
        self._failed: Node | None = None
        self._groups: dict[Ref, Ref] = {}  # a forest of tensors whose batch axes must have one size
        self._is_complete = self._trace(inputs, weights)

    def _trace(self, inputs: Sequence[Spec], weights: Mapping[str, Weight]) -> bool:
        def call(*tensors: Any) -> Any:
            self._failed = None
            zeros = {
                x: SimpleNamespace(value=ops.zeros(w.shape, values.native(w.dtype)))
                for x, w in weights.items()
            }
            results = function(Run(zeros, (), seed, watch=self._record), *tensors)
            self._note(self._block.results, results)
            return [values.as_tensor(result) for result in results]

        with outside_graph(), bounds.without_errors():
            function, seed = Function(self._block), keras.random.SeedGenerator(0)
            symbols = [
                keras.KerasTensor((self._probe, *(x.shape or ())[1:]), values.native(x.dtype)) for x in inputs
            ]
            try:
                compute_output_spec(call, *symbols)
            except ValueError:
                return False
        return True

    def _record(self, step: Step, inputs: list[Any], run: Run) -> Any:
        node = step.node
        self._note(node.inputs, inputs)
        try:
            if keras.backend.backend() == "torch":
                _run_untaken_blocks(step, inputs, run)
            results = step(inputs, run)
        except Exception:
            self._failed = self._failed or node
            raise
        outputs = results if isinstance(results, list) else [results]
        self._note([ref(node.name, index) for index in range(len(outputs))], outputs)
        self._calls[node.name] = _Call(node, [x if values.is_host(x) else None for x in inputs])
        return results

    def _note(self, names: Sequence[Ref], tensors: Sequence[Any]) -> None:
        self._shapes |= {
            name: list(np.shape(x) if np.isscalar(x) else x.shape)
            for name, x in zip(names, tensors, strict=True)
        }

    def _axes(self, tensor: Ref) -> list[int]:
        return [
            axis for axis, size in enumerate(self._shapes.get(tensor, ())) if size and not size % self._probe
        ]

    def _lengths(self, tensor: Ref) -> list[int | None]:
        return [self._shapes[tensor][axis] for axis in self._axes(tensor)]

    def _sources(self, node: Node) -> list[Ref]:
        """The inputs of `node` that hold the batch."""
        return [source for source in node.inputs if self._axes(source)]

    def _group(self, tensor: Ref) -> Ref:
        while (parent := self._groups.get(tensor, tensor)) != tensor:
            self._groups[tensor] = self._groups.get(parent, parent)
            tensor = parent
        return tensor

    def _join(self, a: Ref, b: Ref) -> None:
        self._groups[self._group(a)] = self._group(b)

    def _is_tied(self, tensor: Ref) -> bool:
        """Whether its batch axis must have the size of the inputs'."""
        return self._group(tensor) == self._group(self._block.parameters[0])

    def _tie(self, known: Collection[Ref]) -> None:
        for tensor in (*self._block.parameters, *known):
            self._join(tensor, self._block.parameters[0])
        for node in walk(self._block.nodes):
            for source, target in block_links(node):
                self._join(source, target)
        for node in (call.node for call in self._calls.values() if not blocks_of(call.node)):
            sources = self._sources(node)
            for result in self._results_of(node) if sources else ():
                is_aligned = len(self._axes(result)) == 1
                aligned = [x for x in sources if is_aligned and self._lengths(x) == self._lengths(result)]
                for source in aligned or [next(filter(self._is_tied, sources), sources[0])]:
                    self._join(result, source)

    def _results_of(self, node: Node) -> list[Ref]:
        """Those that hold the batch."""
        names = (ref(node.name, index) for index in count())
        return list(filter(self._axes, takewhile(self._shapes.__contains__, names)))

    def check(self, guessed: Collection[Ref], known: Collection[Ref]) -> None:
        """Raises a WrongGuessError if a tensor need not follow the batch, or if examples could be mixed up.

        Args:
            guessed: The tensors that were made to follow the batch because they looked as if they should.
            known: Those that were seen to follow it.
        """
        self._tie(known)
        guessed = [tensor for tensor in guessed if tensor in self._shapes or self._is_failed(tensor)]
        if grown := [x for x in guessed if x in self._calls and self._repeats_batch(self._calls[x].node)]:
            raise WrongGuessError(grown)
        if not self._is_complete:
            sources = self._sources(self._failed) if self._failed else []
            groups = {self._group(source) for source in sources if not self._is_tied(source)}
            blamed = [x for x in guessed if self._group(x) in groups]
            raise WrongGuessError(blamed or filter(self._is_failed, guessed))
        if loose := [tensor for tensor in guessed if not self._is_tied(tensor)]:
            raise WrongGuessError(loose)
        strides = dict.fromkeys(self._block.parameters, 1)
        origins = defaultdict(list)
        for source, target in (link for node in walk(self._block.nodes) for link in block_links(node)):
            origins[target].append(source)
        for node in walk(self._block.nodes):
            for tensor in node.inputs:
                if crossed := [x for x in ancestors([tensor], origins.__getitem__) if x in strides]:
                    strides.setdefault(tensor, strides[min(crossed)])
            if node.name in self._calls and self._mixes_examples(self._calls[node.name], strides):
                raise WrongGuessError({node.name} & set(guessed))

    def _is_failed(self, tensor: Ref) -> bool:
        return self._failed is not None and self._failed.name == tensor

    def _repeats_batch(self, node: Node) -> bool:
        """Whether it makes one copy of the batch for each example. That number of copies is no batch size."""
        sources = self._sources(node)
        before = max((self._power(source) for source in sources), default=1)
        return self._power(node.name) > before

    def _power(self, tensor: Ref) -> int:
        """How often the batch's size is a factor of the tensor's."""
        size = math.prod(filter(None, self._lengths(tensor)))
        return next(power for power in count() if size % self._probe ** (power + 1))

    def _mixes_examples(self, call: _Call, strides: dict[Ref, int]) -> bool:
        """Also notes the stride of its results."""
        node, sources = call.node, self._sources(call.node)
        if not sources or blocks_of(node) or LOWERINGS[node.op].host is Host.ALWAYS:
            return False
        known = [strides[source] for source in sources if source in strides]
        strides |= dict.fromkeys(self._results_of(node), known[0]) if known else {}
        first, kept = node.inputs[0], self._axes(node.name)
        if None in self._shapes[node.name]:
            return False
        if len(kept) < max(len(self._axes(source)) for source in sources) and node.op not in _STATISTICS:
            return True  # It picks from the batch, or sums it and may well divide by a constant next.
        if not _indexed_axes(call, self._shapes).isdisjoint(self._axes(first)):
            return True
        if node.op == "Slice" and known and known[0] > 1 and self._lengths(first) != self._lengths(node.name):
            return True
        if node.op == "Reshape" and known and len(kept) == 1:
            before, after = self._shapes[first], self._shapes[node.name]
            distance = known[0] * elements(before[self._axes(first)[0] + 1 :])
            strides[node.name], rest = divmod(distance, elements(after[kept[0] + 1 :]) or 1)
            return bool(rest or (after[kept[0]] or 0) % (strides[node.name] * self._probe or 1))
        return False

    def takes_statistic(self) -> bool:
        """Whether it reduces numbers over the batch."""
        nodes = (call.node for call in self._calls.values() if call.node.op in _MOMENTS)
        return any(self._sources(node) and not self._axes(node.name) for node in nodes)

    def rescales_statistic(self, size: int) -> bool:
        """Whether a statistic of the batch is scaled by what may be its `size`, to make a sum of a mean."""
        statistics: set[Ref] = set()
        for node, constants in ((call.node, call.constants) for call in self._calls.values()):
            if self._axes(node.name):
                continue
            if not statistics.isdisjoint(node.inputs):
                statistics.add(node.name)
                factors = [x.item() for x in constants if x is not None and x.size == 1 and x.dtype != object]
                if node.op in ("Mul", "RealDiv") and any(_may_count(factor, size) for factor in factors):
                    return True
            elif node.op in _STATISTICS and self._sources(node):
                statistics.add(node.name)
        return False

    def freed_shape(self, tensor: Ref) -> Shape:
        """Its shape with None for the batch's axis, or None if it has not just one.

        Only the first axis may hold the batch and more besides.
        """
        shape, axes = self._shapes[tensor], self._axes(tensor)
        if len(axes) != 1 or (axes[0] and shape[axes[0]] != self._probe):
            return None
        return [None if axis in axes else size for axis, size in enumerate(shape)]

    def holds_batch(self, tensor: Ref) -> bool:
        return bool(self._axes(tensor))


def _run_untaken_blocks(step: Step, inputs: list[Any], run: Run) -> None:
    """torch runs only the branch that the data picks, and a loop perhaps not at all."""
    if step.node.op == "While":
        step.attrs["body"](run, *inputs)
    elif step.node.op == "Cond":
        then, otherwise = (step.attrs[key](run, *inputs[1:]) for key in ("then", "otherwise"))
        if not all(values.shapes_agree(a.shape, b.shape) for a, b in zip(then, otherwise, strict=True)):
            raise ValueError("its branches give different shapes")


def _may_count(factor: float, size: int) -> bool:
    """Whether `factor` is a number of values n that `size` divides, or Bessel's n / (n - 1) for one."""
    if size == 1 or not 1 < factor < math.inf:
        return False
    bessel = round(factor / (factor - 1))
    return not factor % size or (
        not bessel % size and math.isclose(factor, bessel / (bessel - 1), rel_tol=1e-6)
    )


def _indexed_axes(call: _Call, shapes: Mapping[Ref, Sizes]) -> set[int]:
    """The axes of its first input in which the node finds elements by their positions."""
    node, rank = call.node, len(shapes[call.node.inputs[0]])
    if node.op == "GatherNd" or node.op.startswith("TensorScatter"):
        return set(range(shapes[node.inputs[1]][-1] or 1))
    if node.op in ("GatherV2", "Roll"):
        return {int(axis) % rank for axis in np.ravel(call.constants[2])}
    return {0} if node.op == "Gather" else set()
