"""Measures each weight as the step found it, its gradient, and how far the step moved it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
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
    before: Tensor


class WeightRecorder:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._backend = ledger, ledger.backend
        self._weights: dict[int, _Weight] = {}  # by the variable's id
        self._differentiated: set[str] = set()

    @property
    def infos(self) -> list[WeightInfo]:
        return [weight.info for weight in self._weights.values()]

    def remember(self, site: Site) -> None:
        """Take the present value of each weight of `site` that is new."""
        for path, variable in site.weights.items():
            if id(variable) not in self._weights:
                has_units = variable.trainable and is_kernel(variable) and variable.shape[-1] > 1
                info = WeightInfo(path, site.path, type(site.operation).__name__, has_units)
                self._weights[id(variable)] = _Weight(info, variable, self._backend.snapshot(variable))

    def record_gradients(self, gradients: list[Any], variables: list[Any], scale: Scale) -> list[str]:
        """Returns the paths of the weights that have a gradient."""
        known, found = [], {}
        for gradient, variable in zip(gradients, variables, strict=False):
            if (weight := self._weights.get(id(variable))) and (
                x := self._ledger.detach(gradient)
            ) is not None:
                known.append(weight)
                found[weight.info.name] = self._backend.shaped_like(x, variable)
        # A weight's later updates in the step no longer start from the value that we log.
        for group in _alike(weight for weight in known if weight.info.name not in self._differentiated):
            values = [self._backend.sum_over_replicas(found[weight.info.name]) for weight in group]
            self._record("weight_gradient", group, values, None).update(scale)
        self._differentiated.update(found)
        return list(found)

    def finish(self, *, updated: bool) -> None:
        for group in _alike(self._weights.values()):
            moved = updated and group[0].variable.trainable
            after = [self._ledger.detach(weight.variable.value) for weight in group] if moved else None
            self._record("weight", group, [weight.before for weight in group], after)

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
