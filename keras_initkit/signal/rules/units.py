"""Rules about a layer's units: all alike, dead, or saturated."""

import numpy as np

from keras_initkit.signal.layout import Array
from keras_initkit.signal.rules import remedies
from keras_initkit.signal.rules.depth import Depth
from keras_initkit.signal.rules.symptom import Symptom, first
from keras_initkit.signal.sample import Sample

DEAD = 0.8
SATURATED = 0.5


def symmetric_units(sample: Sample, depth: Depth) -> Symptom | None:
    weights, info = sample.weights, sample.layout.weights
    candidates = depth.unit_weights[_units_alike(weights.picks[depth.unit_weights, :8])]
    for index in candidates[_units_alike(weights.picks[candidates])]:
        # A zero kernel is a sound start for a side branch, as long as a signal gets past it.
        blocks = weights.mean_square[index] == 0 and _units_alike(sample.activations.picks[depth.head - 1])
        if blocks or weights.picks[index].any():
            row = depth.weight_rows[index]
            evidence = (
                f"All {sample.layout.layers[row].units} units have the same weights in {info[index].name!r} "
                f"(mean {weights.mean[index]:.2g}), so they compute one feature"
            )
            return Symptom(
                row, evidence, "a constant initializer", remedies.initializer_for(sample.layout, row)
            )
    for group in depth.siblings:
        first: dict[tuple[float, float], int] = {}
        for index in group:
            twin = first.setdefault((weights.mean[index], weights.variance[index]), index)
            if twin != index and weights.variance[index] > 0:
                evidence = (
                    f"{info[index].name!r} is a copy of {info[twin].name!r} "
                    f"(variance {weights.variance[index]:.2g})"
                )
                cause = "one seeded initializer, which the layer clones for each of its parts"
                fix = "kernel_initializer=initkit.initializers.GlorotUniform(seed=None)"
                return Symptom(depth.weight_rows[twin], evidence, cause, fix)
    return None


def dead_units(sample: Sample, depth: Depth) -> Symptom | None:
    if (row := first(sample.dead_fraction >= np.maximum(depth.dead_limits, DEAD))) is None:
        return None
    evidence = f"{sample.dead_fraction[row]:.0%} of its units never fire in the batch, and so can't learn"
    cause = "a negative bias, or a learning rate that pushed the units off"
    return Symptom(row, evidence, cause, 'activation="leaky_relu", bias_initializer="zeros"')


def saturated_units(sample: Sample, depth: Depth) -> Symptom | None:
    if (row := first(sample.saturated_fraction[: depth.head] > SATURATED)) is None:
        return None
    evidence = f"{sample.saturated_fraction[row]:.0%} of its outputs sit where the activation is flat"
    if row <= depth.start + 1 and sample.input.mean_square[0] > 25:
        cause = f"the input is not standardized: its mean square is {sample.input.mean_square[0]:.2g}"
        return Symptom(row, evidence, cause, "x = (x - x.mean()) / x.std()")
    return Symptom(row, evidence, *remedies.for_growing(sample.layout, row))


def _units_alike(picks: Array) -> Array:
    left, right = picks[..., 0::2], picks[..., 1::2]
    return ~(np.abs(left - right) > 1e-5 * np.abs(left)).any(axis=-1) & np.isfinite(picks).any(axis=-1)
