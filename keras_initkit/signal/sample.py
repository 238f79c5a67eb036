"""The statistics of one step, on the host, unpacked from the vector that a `Recorder` made."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_initkit.signal.behaviour import Behaviour
from keras_initkit.signal.moments import PICKS

Array = NDArray[Any]
Cell = tuple[str, str, str]  # kind, name, field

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
    """What a vector holds: its layout's index, one number for each of `cells`, then the picks."""

    layers: tuple[LayerInfo, ...]  # in the order in which their outputs were made
    weights: tuple[WeightInfo, ...]
    cells: tuple[Cell, ...]
    picked: tuple[tuple[str, str], ...]

    def __hash__(self) -> int:
        return len(self.cells)  # Caches look a layout up at every sample, and hold only a few.

    @functools.cached_property
    def rows(self) -> dict[tuple[str, str], int]:
        """All tensors share one table, so that each piece of arithmetic runs once a sample."""
        keys = [(kind, layer.name) for kind in ("activation", "gradient") for layer in self.layers]
        keys += [(kind, weight.name) for kind in ("weight", "weight_gradient") for weight in self.weights]
        return {key: row for row, key in enumerate([*keys, ("input", "")])}

    @functools.cached_property
    def places(self) -> tuple[Array, Array, Array]:
        """The field and the row of each cell, and the row of each run of picks."""
        return (
            np.array([list(_FIELDS).index(field) for _, _, field in self.cells]),
            np.array([self.rows[kind, name] for kind, name, _ in self.cells]),
            np.array([self.rows[key] for key in self.picked]),
        )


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
    fields, rows, picked = layout.places
    layers, weights = len(layout.layers), len(layout.weights)
    edges = np.cumsum([0, layers, layers, weights, weights, 1]).tolist()
    activation, _, weight, weight_gradient, _ = groups = list(map(slice, edges, edges[1:]))

    table = np.empty((len(vectors), len(_FIELDS), len(layout.rows)))
    table[:] = np.array(list(_FIELDS.values()))[:, None]
    table[:, fields, rows] = vectors[:, 1 : 1 + len(rows)]
    picks = np.full((len(layout.rows), PICKS), np.nan, np.float32)
    picks[picked] = vectors[0, 1 + len(rows) :].reshape(-1, PICKS)
    if len(vectors) > 1:
        _merge_replicas(table, picks, vectors[:, 1 + len(rows) :], picked, slice(edges[2], edges[4]))
    count, total, scatter, scale, may_skip, dead, saturated, change = table[0]

    mean, variance = total / count, scatter / count
    # Squares leave float32's range long before the values do. The picks then give an estimate.
    for row in np.flatnonzero(((variance < 1e-30) | (variance == np.inf)) & np.isfinite(mean)):
        values = picks[row][~np.isnan(picks[row])]
        variance[row] = values.var(dtype=float) if values.size else variance[row]
    if (scale != 1).any():
        mean, variance, picks = mean / scale, variance / scale**2, picks / np.float32(scale[:, None])

    # While a loss scale settles, it overflows healthy gradients. Below 1 it is no longer the cause.
    overflowed = (may_skip > 0) & (scale > 1) & (count > 0) & ~np.isfinite(mean)
    skipped = bool(overflowed[weight_gradient].any())
    if skipped:
        count = np.where(may_skip > 0, 0, count)
    norm = scatter[weight] + total[weight] ** 2 / count[weight]
    return Sample(
        step,
        layout,
        *(Moments(count[rows], mean[rows], variance[rows], picks[rows]) for rows in groups),  # type: ignore[arg-type]
        dead_fraction=np.where(np.isfinite(mean[activation]), dead[activation], np.nan),
        saturated_fraction=saturated[activation] / count[activation],
        update_ratio=np.where(norm > 0, np.sqrt(change[weight] / norm), np.nan),
        skipped=skipped,
    )


def _merge_replicas(table: Array, picks: Array, all_picks: Array, picked: Array, mirrored: slice) -> None:
    """Fold every replica's statistics into the first's (Chan et al. 1979), but for `mirrored` rows."""
    first, first_picks = table[0].copy(), picks[mirrored].copy()
    count, total, scatter, *_, saturated, _ = table.transpose(1, 0, 2)
    between = count * (total / count - total.sum(0) / count.sum(0)) ** 2
    scatter[0] = np.where(count > 0, scatter + between, 0).sum(0)
    for field in (count, total, saturated):
        field[0] = field.sum(0)
    for replica, values in enumerate(all_picks):
        share = slice(replica, None, len(all_picks))
        picks[picked, share] = values.reshape(-1, PICKS)[:, share]
    table[0, :, mirrored], picks[mirrored] = first[:, mirrored], first_picks
