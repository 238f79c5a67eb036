"""A sample as a flat list of named values: what is logged, and what a report is assembled from."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from keras_initkit.signal.histograms import histograms
from keras_initkit.signal.layout import Array, Layout
from keras_initkit.signal.sample import Sample
from keras_initkit_reports.report import Finding, Report, assemble

_LAYER_SCALARS = (
    "activation_variance",
    "activation_mean",
    "gradient_variance",
    "dead_fraction",
    "saturated_fraction",
)
_WEIGHT_SCALARS = ("weight_variance", "weight_gradient_variance", "update_ratio")


class Readings(NamedTuple):
    """Values by tag, `<field>/<path>`, where the field is one of `LayerStats` or `WeightStats`."""

    scalar_tags: tuple[str, ...]
    scalars: Array
    histogram_tags: tuple[str, ...]
    histograms: Array

    def items(self) -> Iterable[tuple[str, Any]]:
        yield from zip(self.scalar_tags, self.scalars.tolist(), strict=True)
        yield from zip(self.histogram_tags, self.histograms, strict=True)


def readings_of(sample: Sample) -> Readings:
    activations, gradients, weights = sample.activations, sample.gradients, sample.weights
    scalars = [
        (activations.variance, activations.measured),
        (activations.mean, activations.measured),
        (gradients.variance, gradients.measured),
        (sample.dead_fraction, ~np.isnan(sample.dead_fraction)),
        (sample.saturated_fraction, ~np.isnan(sample.saturated_fraction)),
        (weights.variance, weights.measured),
        (sample.weight_gradients.variance, sample.weight_gradients.measured),
        (sample.update_ratio, ~np.isnan(sample.update_ratio)),
    ]
    values, present = map(np.concatenate, zip(*scalars, strict=True))
    counts = np.concatenate([activations.count, gradients.count, weights.count])
    picks = np.concatenate([activations.picks, gradients.picks, weights.picks])
    drawn = counts > 0
    scalar_tags, histogram_tags = _tags(sample.layout, present.tobytes(), drawn.tobytes())
    return Readings(scalar_tags, values[present], histogram_tags, histograms(picks[drawn], counts[drawn]))


def update_readings(layout: Layout, ratios: Array) -> Readings:
    """Those of the update `ratios` that are not NaN."""
    known = np.flatnonzero(~np.isnan(ratios))
    tags = tuple(f"update_ratio/{layout.weights[row].name}" for row in known)
    return Readings(tags, ratios[known], (), np.empty(0))


@functools.lru_cache(maxsize=16)
def _tags(layout: Layout, present: bytes, drawn: bytes) -> tuple[tuple[str, ...], tuple[str, ...]]:
    def tags(of_layers: Iterable[str], of_weights: Iterable[str], wanted: bytes) -> tuple[str, ...]:
        every = [f"{field}/{layer.name}" for field in of_layers for layer in layout.layers]
        every += [f"{field}/{weight.name}" for field in of_weights for weight in layout.weights]
        return tuple(tag for tag, keep in zip(every, wanted, strict=True) if keep)

    return (
        tags(_LAYER_SCALARS, _WEIGHT_SCALARS, present),
        tags(["activation_histogram", "gradient_histogram"], ["weight_histogram"], drawn),
    )


def layer_types(layout: Layout) -> dict[str, str]:
    """The class of each layer, in depth order. Layers with weights but no output come last."""
    types = {layer.name: layer.type for layer in layout.layers}
    return types | {weight.layer: weight.layer_type for weight in layout.weights}


def report_of(sample: Sample, findings: list[Finding]) -> Report:
    return assemble(layer_types(sample.layout), readings_of(sample).items(), findings, sample.step)
