"""Measures each weight as the step found it, its gradient, and how far the step moved it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from keras_initkit.signal import moments
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.layout import WeightInfo
from keras_initkit.signal.ledger import Ledger, Row
from keras_initkit.signal.loss_scales import Scale
from keras_initkit.signal.walk import Site, is_kernel

_LARGEST_STACKED, _STACK = 1 << 14, 1 << 18  # elements


class _Weight(NamedTuple):
    info: WeightInfo
    variable: Any
    before: Tensor | None  # None where no update is followed


class WeightRecorder:
    """It follows the update of each trainable weight from its `snapshot`, unless that is None."""

    def __init__(self, ledger: Ledger, snapshot: Callable[[Any], Tensor] | None) -> None:
        self._ledger, self._backend, self._snapshot = ledger, ledger.backend, snapshot
        self._weights: dict[int, _Weight] = {}  # by the variable's id
        self._differentiated: set[str] = set()

    @property
    def infos(self) -> list[WeightInfo]:
        return [weight.info for weight in self._weights.values()]

    def remember(self, sites: Iterable[Site]) -> None:
        """Take the present value of each weight that is new. A frozen one is measured at once, in place."""
        at_once = []
        for site in sites:
            for path, variable in site.weights.items():
                if id(variable) in self._weights:
                    continue
                has_units = variable.trainable and is_kernel(variable) and variable.shape[-1] > 1
                info = WeightInfo(path, site.path, type(site.operation).__name__, has_units)
                before = self._snapshot(variable) if self._snapshot and variable.trainable else None
                self._weights[id(variable)] = weight = _Weight(info, variable, before)
                if before is None:
                    at_once.append(weight)
        for group in _alike(at_once):
            self._record("weight", group, self._values(group), None)

    def record_gradients(
        self, gradients: list[Any], variables: list[Any], scale: Scale, waits: dict[int, Tensor]
    ) -> list[str]:
        """Returns the paths of the weights that have a gradient."""
        by_id = {id(variable): gradient for gradient, variable in zip(gradients, variables, strict=False)}
        known = [
            weight
            for key, weight in self._weights.items()
            if self._backend.detach(by_id.get(key), self._ledger.trace) is not None
        ]
        # A weight's later updates in the step no longer start from the value that we log.
        for group in _alike(weight for weight in known if weight.info.name not in self._differentiated):
            values = [self._gradient(weight, by_id[id(weight.variable)]) for weight in group]
            row = self._record("weight_gradient", group, values, None)
            row.update(scale)
            if waits:
                row["wait"] = self._waits(group, waits)
        names = [weight.info.name for weight in known]
        self._differentiated.update(names)
        return names

    def finish(self) -> None:
        for group in _alike(weight for weight in self._weights.values() if weight.before is not None):
            before = [self._backend.whole(weight.before) for weight in group]
            self._record("weight", group, before, self._values(group))

    def _gradient(self, weight: _Weight, gradient: Any) -> Tensor:
        value = self._backend.shaped_like(self._ledger.detach(gradient), weight.variable)
        return self._backend.sum_over_replicas(value)

    def _waits(self, group: list[_Weight], waits: dict[int, Tensor]) -> Tensor:
        with self._backend.resume(self._ledger.trace):
            none = 0 * next(iter(waits.values()))
            return self._backend.stack([waits.get(id(weight.variable), none) for weight in group])

    def _values(self, group: list[_Weight]) -> list[Tensor]:
        return [self._ledger.detach(weight.variable.value) for weight in group]

    def _record(self, kind: str, group: list[_Weight], values: list[Tensor], after: Any) -> Row:
        shape, names = group[0].variable.shape, tuple(weight.info.name for weight in group)
        row = self._ledger.measure(moments.summarize_alike, shape, values, after, pick=kind == "weight")
        self._ledger.rows[kind, names] = row
        return row


def _alike(weights: Iterable[_Weight]) -> Iterator[list[_Weight]]:
    """Groups of one shape and kind, small enough that copying them into a stack is cheap."""
    groups = defaultdict(list)
    for weight in weights:
        groups[tuple(weight.variable.shape), weight.variable.dtype, weight.variable.trainable].append(weight)
    for (shape, *_), group in groups.items():
        size = math.prod(shape)
        step = 1 if size > _LARGEST_STACKED else _STACK // size
        yield from (group[start : start + step] for start in range(0, len(group), step))
