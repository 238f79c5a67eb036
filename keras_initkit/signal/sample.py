"""The statistics of one step, on the host, unpacked from the vector that a `Recorder` made."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from keras_initkit.signal.layout import DEFAULTS, FIELDS, Array, Layout, Layouts
from keras_initkit.signal.moments import PICKS


@dataclass(frozen=True, slots=True)
class Moments:
    """One entry for each layer, or each weight. `count` is 0 for those that were not measured."""

    count: Array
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
    until_update: Array  # for each weight, the batches after this one until its gradient is applied
    skipped: bool  # The loss scaler dropped this step's gradients, and they are left out here too.

    def with_updates(self, ratios: Array) -> "Sample":
        """This sample, with those of the update `ratios` that are not NaN."""
        return replace(self, update_ratio=np.where(np.isnan(ratios), self.update_ratio, ratios))


@np.errstate(all="ignore")
def unpack(vectors: Array, layouts: Layouts, step: int | None) -> Sample:
    """The sample for the global batch, from one vector for each replica."""
    layout = layouts[int(vectors[0, 0])]
    layers, weights = len(layout.layers), len(layout.weights)
    edges = [0, *itertools.accumulate([layers, layers, weights, weights, 1])]
    activation, gradient, weight, weight_gradient, first_input = map(slice, edges, edges[1:])

    padded = [np.concatenate([vector, DEFAULTS]) for vector in vectors]
    tables, all_picks = ([vector.take(places) for vector in padded] for places in layout.sources)
    table, picks = _merge(tables, all_picks, mirrored=slice(edges[2], edges[4]))
    count, total, scatter, scale, may_skip, wait, dead, saturated, change = table

    mean, variance = total / count, scatter / count
    finite = np.isfinite(mean)
    # Squares leave float32's range long before the values do. The picks then give an estimate.
    for row in np.flatnonzero(((variance < 1e-30) | (variance == np.inf)) & finite):
        values = picks[row][~np.isnan(picks[row])]
        variance[row] = values.var(dtype=float) if values.size else variance[row]
    skipped = False
    overflowed = ((may_skip > 0) & ~finite & (count > 0))[weight_gradient].any()
    # An optimizer that was not called, still accumulates, or skips the step has made no update to measure.
    idle = (count == 0) | (wait > 0) | (overflowed & (may_skip > 0))
    updated = ~idle[weight_gradient] | ((change[weight] != 0) & (wait[weight_gradient] == 0))
    if (scale != 1).any():
        mean, variance, picks = mean / scale, variance / scale**2, picks / np.float32(scale[:, None])
        # While a loss scale settles, it overflows healthy gradients. Below 1 it is no longer the cause.
        skipped = bool(((may_skip > 0) & (scale > 1) & ~finite)[weight_gradient].any())
        count = np.where(skipped & (may_skip > 0), 0, count)
    norm = scatter[weight] + total[weight] * mean[weight]

    def moments(rows: slice) -> Moments:
        return Moments(count[rows], mean[rows], variance[rows], picks[rows])

    return Sample(
        step,
        layout,
        activations=moments(activation),
        gradients=moments(gradient),
        weights=moments(weight),
        weight_gradients=moments(weight_gradient),
        input=moments(first_input),
        dead_fraction=np.where(finite[activation], dead[activation], np.nan),
        saturated_fraction=saturated[activation] / count[activation],
        update_ratio=np.where((norm > 0) & updated, np.sqrt(change[weight] / norm), np.nan),
        until_update=wait[weight_gradient].astype(int),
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
        table[list(FIELDS).index(field)] = values.sum(0)
    pairs = np.arange(PICKS) // 2
    mixed = np.stack(picks, axis=1)[:, pairs % len(picks), np.arange(PICKS)]
    table[:, mirrored], mixed[mirrored] = tables[0][:, mirrored], picks[0][mirrored]
    return table, mixed
