"""Finds the fewest constants that must follow the batch for a graph to take any number of examples."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from tf1_compat.convert.passes import batch
from tf1_compat.convert.passes.batch import BatchRewriter, Guess, Site
from tf1_compat.convert.passes.batch_check import Probe, WrongGuessError, probe_size
from tf1_compat.convert.passes.graph import Graph
from tf1_compat.convert.program import Block, Ref, Shape, Spec, Weight

_ROUNDS = 8  # Each costs a trace, and takes back at least one guess. Real graphs need one or two.
_LONGEST_SHAPE = 8  # A longer constant may differ between two builds because NumPy drew it.


class Mode(Protocol):
    """The graph of training or of inference, with its loops still flat."""

    graph: Graph
    inputs: list[Ref]
    outputs: list[Ref]
    updates: list[tuple[str, Ref]]
    flaws: list[Any]

    @property
    def results(self) -> list[Ref]: ...
    def block(self, results: list[Ref]) -> Block: ...
    def nested(self) -> Self: ...


M = TypeVar("M", bound=Mode)


def free(
    build: Callable[[], list[M]],
    doubled: Sequence[M] | None,
    size: int,
    inputs: Sequence[Spec],
    weights: Mapping[str, Weight],
) -> tuple[list[M], list[Shape]] | None:
    """The modes, nested and free of the batch `size`, and their outputs' shapes. None if it must stay.

    Args:
        build: Gives new copies of the modes: that of training, and that of inference.
        doubled: The modes as the same code builds them at twice the size, if there is code that can.
        size: The batch size that they have.
        inputs: Their inputs.
        weights: Their variables.
    """
    modes = build()
    probe = probe_size((spec for mode in modes for spec in mode.graph.specs.values()), size)
    changes = (
        [_changes(*pair) for pair in zip(modes, doubled, strict=True)] if doubled else [None] * len(modes)
    )
    search = _Search(size, probe, inputs, weights)
    for guess in Guess:
        spared: list[set[Site]] = [set() for _ in modes]
        for _ in range(_ROUNDS):
            before = sum(map(len, spared))
            shapes = [
                search.attempt(mode, guess, sites, changed, is_inference=mode is modes[-1])
                for mode, sites, changed in zip(modes, spared, changes, strict=True)
            ]
            if shapes[0] is not None and shapes[0] == shapes[1]:
                return modes, shapes[0]
            modes = build()
            if sum(map(len, spared)) == before:
                break
    return None


class _Search:
    def __init__(self, size: int, probe: int, inputs: Sequence[Spec], weights: Mapping[str, Weight]) -> None:
        self._size, self._probe, self._inputs, self._weights = size, probe, inputs, weights

    def attempt(
        self,
        mode: Mode,
        guess: Guess,
        spared: set[Site],
        changes: Mapping[Site, Any] | None,
        *,
        is_inference: bool,
    ) -> list[Shape] | None:
        """Rewrites `mode`, and returns its outputs' shapes if that held. Adds wrong guesses to `spared`."""
        rewriter = BatchRewriter(
            mode.graph, mode.inputs[0], self._size, guess, spared, known := changes or {}
        )
        rewriter.rewrite()
        if known.keys() - rewriter.rewritten.keys() or mode.nested().flaws:
            return None
        tensors = {site: mode.graph.resolve(tensor) for site, tensor in rewriter.rewritten.items()}
        guessed = {site: tensor for site, tensor in tensors.items() if site not in known}
        probe = Probe(mode.block(mode.results), self._inputs, self._weights, self._probe)
        try:
            probe.check(set(guessed.values()), {tensors[site] for site in known})
        except WrongGuessError as error:
            spared.update(site for site, tensor in guessed.items() if tensor in error.suspects)
            return None
        if changes is None and probe.rescales_statistic(self._size):
            return None
        if is_inference and self._size == 1 and probe.takes_statistic():
            return None  # It was one example's, as in `x / tf.reduce_max(x)`.
        if any(probe.holds_batch(value) for _, value in mode.updates):
            return None
        shapes = [probe.freed_shape(output) for output in mode.outputs]
        return None if None in shapes else shapes


def _changes(mode: Mode, doubled: Mode) -> dict[Site, Any]:
    """The constants that differ in `doubled`, with their values there, or None for one that is computed."""
    graph, there = mode.graph, dict(batch.sites(doubled.graph))
    loops = [
        x for loop in graph.loops.values() for c in loop.carries for x in (loop.test, c.initial, c.following)
    ]
    live = {node.name for node in graph.needed([*mode.results, *filter(None, loops)])}
    changes = {}
    for site, tensor in batch.sites(graph):
        name, position = site
        value = graph.constant(tensor)
        if value is None or name not in live or site not in there:
            continue
        op = graph.nodes[name].op
        if op != doubled.graph.nodes[name].op or ("BackpropInput" in op and position == 0):
            continue  # A transposed convolution takes its batch size from the data.
        other = doubled.graph.constant(there[site])
        if other is None or other.shape != value.shape or (_may_be_derived(value) and np.any(other != value)):
            changes[site] = other
    return changes


def _may_be_derived(value: Any) -> bool:
    """Whether it could be computed from a size."""
    if value.dtype.kind == "f":
        return bool(value.size and np.all(value == value.flat[0]))
    return bool(value.size <= _LONGEST_SHAPE)
