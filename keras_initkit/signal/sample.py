"""The statistics of one step, on the host, unpacked from the vector that a `Recorder` made."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_initkit.signal.behaviour import Behaviour
from keras_initkit.signal.moments import PICKS

Array = NDArray[Any]
Block = tuple[str, tuple[str, ...]]  # a kind of tensor, and the names of some that were measured together
Cell = tuple[Block, str]  # a field of a block

_FIELDS = {
    "count": 0.0,  # what each field is where it was not measured
    "total": np.nan,
    "scatter": np.nan,
    "scale": 1.0,
    "may_skip": 0.0,
    "dead": np.nan,
    "saturated": np.nan,
    "change": np.nan,
}
_DEFAULTS = np.array([*_FIELDS.values(), *[np.nan] * PICKS], np.float32)


class LayerInfo(NamedTuple):
    name: str
    type: str
    units: int
    has_kernel: bool
    behaviour: Behaviour | None


class WeightInfo(NamedTuple):
    name: str
    layer: str
    layer_type: str
    has_units: bool  # It is a trainable kernel with more than one column.


@dataclass(frozen=True)
class Layout:
    """What a vector holds: its layout's index, the `numbers`, then the `arrays`."""

    layers: tuple[LayerInfo, ...]  # in the order in which their outputs were made
    weights: tuple[WeightInfo, ...]
    numbers: tuple[Cell, ...]  # one value for the whole block
    arrays: tuple[Cell, ...]  # one value, or one run of picks, for each name in the block

    def __hash__(self) -> int:
        return len(self.numbers)  # Caches look a layout up at every sample, and hold only a few.

    @functools.cached_property
    def rows(self) -> dict[tuple[str, str], int]:
        """All tensors share one table, so that each piece of arithmetic runs once a sample."""
        keys = [(kind, layer.name) for kind in ("activation", "gradient") for layer in self.layers]
        keys += [(kind, weight.name) for kind in ("weight", "weight_gradient") for weight in self.weights]
        return {key: row for row, key in enumerate([*keys, ("input", "")])}

    @functools.cached_property
    def sources(self) -> tuple[Array, Array]:
        """Where each field of each row, and each row's picks, lie in a vector followed by `_DEFAULTS`."""
        fields = np.repeat(np.arange(-len(_DEFAULTS), -PICKS)[:, None], len(self.rows), axis=1)
        picks = np.full(len(self.rows), -PICKS)
        start = 1
        for index, ((kind, names), field) in enumerate([*self.numbers, *self.arrays]):
            width = 0 if index < len(self.numbers) else PICKS if field == "picks" else 1
            target = picks if field == "picks" else fields[list(_FIELDS).index(field)]
            target[[self.rows[kind, name] for name in names]] = start + width * np.arange(len(names))
            start += width * len(names) or 1
        return fields, picks[:, None] + np.arange(PICKS)


class Layouts:
    """Numbers the layouts met so far: a compiled step has one for each time it was traced."""

    def __init__(self) -> None:
        self._indices: dict[Layout, int] = {}

    def index(self, layout: Layout) -> int:
        return self._indices.setdefault(layout, len(self._indices))

    def __getitem__(self, index: int) -> Layout:
        return list(self._indices)[index]


class Moments(NamedTuple):
    """One entry for each layer, or each weight. `count` is 0 for those that were not measured."""

    count: Array  # type: ignore[assignment]
    mean: Array
    variance: Array
    picks: Array  # NaN where masked

    @property
    def measured(self) -> Array:
        return self.count > 0

    @property
    def mean_square(self) -> Array:
        return self.variance + self.mean**2


@dataclass(frozen=True)
class Sample:
    step: int | None
    layout: Layout
    activations: Moments
    gradients: Moments
    weights: Moments
    weight_gradients: Moments
    input: Moments  # of the first layer with a kernel
    dead_fraction: Array  # These three are NaN where they have no meaning.
    saturated_fraction: Array
    update_ratio: Array
    skipped: bool  # The loss scaler dropped this step's gradients, and they are left out here too.


@np.errstate(all="ignore")
def unpack(vectors: Array, layouts: Layouts, step: int | None) -> Sample:
    """The sample for the global batch, from one vector for each replica."""
    layout = layouts[int(vectors[0, 0])]
    layers, weights = len(layout.layers), len(layout.weights)
    edges = [0, *itertools.accumulate([layers, layers, weights, weights, 1])]
    activation, _, weight, weight_gradient, _ = groups = list(map(slice, edges, edges[1:]))

    padded = [np.concatenate([vector, _DEFAULTS]) for vector in vectors]
    tables, picks = ([vector.take(places) for vector in padded] for places in layout.sources)
    table, picks = _merge(tables, picks, mirrored=slice(edges[2], edges[4]))
    count, total, scatter, scale, may_skip, dead, saturated, change = table

    mean, variance = total / count, scatter / count
    finite = np.isfinite(mean)
    # Squares leave float32's range long before the values do. The picks then give an estimate.
    for row in np.flatnonzero(((variance < 1e-30) | (variance == np.inf)) & finite):
        values = picks[row][~np.isnan(picks[row])]
        variance[row] = values.var(dtype=float) if values.size else variance[row]
    skipped = False
    if (scale != 1).any():
        mean, variance, picks = mean / scale, variance / scale**2, picks / np.float32(scale[:, None])
        # While a loss scale settles, it overflows healthy gradients. Below 1 it is no longer the cause.
        skipped = bool(((may_skip > 0) & (scale > 1) & ~finite)[weight_gradient].any())
        count = np.where(skipped & (may_skip > 0), 0, count)
    norm = scatter[weight] + total[weight] * mean[weight]
    return Sample(
        step,
        layout,
        *(Moments(count[rows], mean[rows], variance[rows], picks[rows]) for rows in groups),  # type: ignore[arg-type]
        dead_fraction=np.where(finite[activation], dead[activation], np.nan),
        saturated_fraction=saturated[activation] / count[activation],
        update_ratio=np.where(norm > 0, np.sqrt(change[weight] / norm), np.nan),
        skipped=skipped,
    )


def _merge(tables: list[Array], picks: list[Array], mirrored: slice) -> tuple[Array, Array]:
    """Pool the replicas' statistics (Chan et al. 1979), but for the `mirrored` rows, which they share."""
    table = tables[0].astype(float)
    if len(tables) == 1:
        return table, picks[0]
    count, total, scatter, *_, saturated, _ = np.stack(tables, axis=1, dtype=float)
    between = count * (total / count - total.sum(0) / count.sum(0)) ** 2
    pooled = {"count": count, "total": total, "saturated": saturated}
    for field, values in (pooled | {"scatter": np.where(count > 0, scatter + between, 0)}).items():
        table[list(_FIELDS).index(field)] = values.sum(0)
    pairs = np.arange(PICKS) // 2
    mixed = np.stack(picks, axis=1)[:, pairs % len(picks), np.arange(PICKS)]
    table[:, mirrored], mixed[mirrored] = tables[0][:, mirrored], picks[0][mirrored]
    return table, mixed
