"""What is wrong with a model: one small rule for each kind of finding.

Scale is judged by ratios across depth, since absolute thresholds don't carry over between models.
benchmarks/findings.py measures the limits below.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from keras_initkit.signal import remedies
from keras_initkit.signal.depth import Depth, depth_of
from keras_initkit.signal.layout import Array
from keras_initkit.signal.report import Finding
from keras_initkit.signal.sample import Moments, Sample

VANISHED = 1e6  # the factor by which a variance must fall
EXPLODED = 1e4  # or rise
GRADIENTS_EXPLODED = 1e7  # Batch norm makes healthy gradients grow far more than activations do.
ONSET = 10  # The trouble starts where the change first passes this factor for good.
DEAD = 0.8
SATURATED = 0.5


class Symptom(NamedTuple):
    row: int
    evidence: str
    cause: str
    fix: str
    backward: bool = False  # It shows only in the backward pass.


def _symmetric_units(sample: Sample, depth: Depth) -> Symptom | None:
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


def _dead_units(sample: Sample, depth: Depth) -> Symptom | None:
    if (row := _first(sample.dead_fraction >= np.maximum(depth.dead_limits, DEAD))) is None:
        return None
    evidence = f"{sample.dead_fraction[row]:.0%} of its units never fire in the batch, and so can't learn"
    cause = "a negative bias, or a learning rate that pushed the units off"
    return Symptom(row, evidence, cause, 'activation="leaky_relu", bias_initializer="zeros"')


def _saturated_units(sample: Sample, depth: Depth) -> Symptom | None:
    if (row := _first(sample.saturated_fraction[: depth.head] > SATURATED)) is None:
        return None
    evidence = f"{sample.saturated_fraction[row]:.0%} of its outputs sit where the activation is flat"
    if row <= depth.kernels[:1].sum() + 1 and sample.input.mean_square[0] > 25:
        cause = f"the input is not standardized: its mean square is {sample.input.mean_square[0]:.2g}"
        return Symptom(row, evidence, cause, "x = (x - x.mean()) / x.std()")
    return Symptom(row, evidence, *remedies.for_growing(sample.layout, row))


def _exploding_activations(sample: Sample, depth: Depth) -> Symptom | None:
    # Normalization brings any input to unit scale, so moving towards 1 is never counted.
    reference = np.fmax(sample.input.mean_square[0], 1.0)
    start = depth.kernels[:1].sum()
    growth = sample.activations.variance[start : depth.head] / reference
    if (crossing := _first(growth > EXPLODED)) is None:
        return None
    row = start + _onset(growth, crossing)
    peak = start + np.nanargmax(growth)
    evidence = _course("The variance rises", sample, sample.activations.variance, reference, row, peak)
    sums = sum(layer.type == "Add" for layer in sample.layout.layers[row : peak + 1])
    if sums and growth[peak - start] ** (1 / sums) < ONSET:  # no faster than sound branches make it
        return Symptom(row, evidence, *remedies.FOR_A_RESIDUAL_STREAM)
    return Symptom(row, evidence, *remedies.for_growing(sample.layout, row))


def _vanishing_activations(sample: Sample, depth: Depth) -> Symptom | None:
    if len(depth.kernels) < 2:
        return None
    start, variance = depth.kernels[0], sample.activations.variance
    reference = min(sample.input.variance[0] if sample.input.measured[0] else variance[start], 1.0)
    # A side branch may be as faint as it likes. The signal is lost when no later layer has it.
    loss = reference / np.maximum.accumulate(variance[start : depth.head][::-1])[::-1]
    # A sudden, exact zero is the work of a zero kernel or dead units, which have their own rules.
    if (crossing := _first((loss > VANISHED) & (loss < np.inf))) is None:
        return None
    row = start + _onset(loss, crossing)
    evidence = _course("The variance falls", sample, variance, reference, row, depth.head - 1)
    return Symptom(row, evidence, *remedies.for_shrinking(sample.layout, row))


def _gradient_trouble(sample: Sample, depth: Depth, *, vanishing: bool) -> Symptom | None:
    # It is the gradient's squared norm that a good layer keeps, whatever it does to the shape.
    energy = sample.gradients.mean_square * sample.gradients.count
    rows = np.flatnonzero(sample.gradients.measured[: depth.head])[::-1]  # in the backward pass's order
    trained = depth.kernels[sample.gradients.measured[depth.kernels]]
    reference = energy[rows[rows >= depth.top]].max(initial=0)
    if not (len(trained) > 1 and 0 < reference < np.inf):
        return None
    rows = rows[rows >= trained[0]]
    if vanishing:
        change = reference / np.maximum.accumulate(energy[rows][::-1])[::-1]
        crossing = _first((change > VANISHED) & (change < np.inf))
    else:
        change = energy[rows] / reference
        crossing = len(rows) - 1 if change[-1] > GRADIENTS_EXPLODED else None
    if crossing is None:
        return None
    # The gradient at a layer's output has been through the next layer, which is the one to blame.
    onset = _onset(change, crossing)
    row = rows[max(onset - 1, 0)]
    verb, remedy = (
        ("falls", remedies.for_shrinking) if vanishing else ("rises", remedies.for_growing_gradients)
    )
    lead = f"On its way back, the gradient's norm {verb}"
    evidence = _course(lead, sample, np.sqrt(energy), np.sqrt(reference), rows[onset], rows[-1])
    return Symptom(row, evidence, *remedy(sample.layout, row), backward=True)


def _non_finite(sample: Sample, depth: Depth) -> Symptom | None:
    def broken(moments: Moments) -> Array:
        return moments.measured & ~np.isfinite(moments.mean)

    clip = "optimizer=keras.optimizers.Adam(1e-4, global_clipnorm=1.0)"
    if (row := _first(broken(sample.activations))) is not None:
        evidence = f"Its output is the first to hold NaN or infinity (mean {sample.activations.mean[row]})"
        if row <= depth.kernels[:1].sum() and broken(sample.input)[0]:
            return Symptom(row, evidence, "the input holds them already", "x = np.nan_to_num(x)")
        if (broken(sample.weights) & (depth.weight_rows == row)).any():
            cause = "its weights were ruined by an earlier step, which VarianceMonitor(every=1) would catch"
            return Symptom(row, evidence, cause, clip)
        if sample.layout.layers[row].has_kernel:
            return Symptom(row, evidence, "an overflow", remedies.initializer_for(sample.layout, row))
        cause = "a log, root, division or exponential met a value outside its range"
        return Symptom(row, evidence, cause, "x = keras.ops.clip(x, 1e-7, 80.0)")
    rows = np.flatnonzero(broken(sample.gradients))
    if rows.size and not sample.gradients.measured[rows[-1] + 1 :].any():
        evidence = (
            f"Its output is finite, but the gradient from the loss is {sample.gradients.mean[rows[-1]]}"
        )
        cause = "NaN among the targets, or a log of zero in the loss"
        return Symptom(rows[-1], evidence, cause, "y = np.nan_to_num(y)", backward=True)
    # The layer after the last broken gradient took a sound one and passed on NaN.
    rows = np.append(rows + 1, depth.weight_rows[broken(sample.weight_gradients)])
    if rows.max(initial=-1) < 0:
        return None
    evidence = "Its output is finite, but its backward pass is the first to give NaN or infinity"
    cause = "an overflow, or the slope of a root or a norm at zero"
    return Symptom(rows.max(), evidence, cause, "x = keras.ops.sqrt(x + 1e-7)", backward=True)


# Of two symptoms at one layer, the earlier kind is more likely to be the cause of the other.
RULES: dict[str, Callable[[Sample, Depth], Symptom | None]] = {
    "symmetric_units": _symmetric_units,
    "exploding_activations": _exploding_activations,
    "saturated_units": _saturated_units,
    "dead_units": _dead_units,
    "vanishing_activations": _vanishing_activations,
    "exploding_gradients": lambda sample, depth: _gradient_trouble(sample, depth, vanishing=False),
    "vanishing_gradients": lambda sample, depth: _gradient_trouble(sample, depth, vanishing=True),
    "non_finite": _non_finite,
}


@np.errstate(all="ignore")
def find(sample: Sample, known: Collection[str] = ()) -> list[Finding]:
    """At most one finding of each kind that is not `known`, the root cause first."""
    if not sample.layout.layers:
        return []
    depth = depth_of(sample.layout)
    found = [(kind, s) for kind, rule in RULES.items() if kind not in known and (s := rule(sample, depth))]
    # Whatever the pass meets first causes the rest: forward by depth, then backward.
    found.sort(key=lambda item: (1, -item[1].row) if item[1].backward else (0, item[1].row))
    findings = []
    for kind, (row, evidence, cause, fix, _) in found:
        layer, title = sample.layout.layers[row].name, kind.replace("_", " ").capitalize()
        title = "NaN or infinity" if kind == "non_finite" else title
        message = f"{title} from {layer!r}. {evidence}. Likely cause: {cause}. Try: {fix}"
        findings.append(Finding(kind, layer, message, fix, sample.step))
    return findings


def unsampled_non_finite(sample: Sample, loss: Any, step: int) -> list[Finding]:
    """The finding for a `loss` that has turned to NaN since `sample`, which was still sound."""
    if np.isfinite(loss).all() or not sample.layout.layers:
        return []
    fix = "VarianceMonitor(log_dir, every=1)"
    message = (
        f"NaN or infinity in the loss ({loss}). It began after step {sample.step}, the last one sampled. "
        f"Likely cause: too high a learning rate, or a bad batch. To name the layer, try: {fix}"
    )
    return [Finding("non_finite", sample.layout.layers[-1].name, message, fix, step)]


def _first(flags: Array) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def _onset(change: Array, crossing: int) -> int:
    """The start of the run of large changes that ends at `crossing`."""
    calm = np.flatnonzero(change[:crossing] <= ONSET)
    return int(calm[-1]) + 1 if calm.size else 0


def _units_alike(picks: Array) -> Array:
    left, right = picks[..., 0::2], picks[..., 1::2]
    return ~(np.abs(left - right) > 1e-5 * np.abs(left)).any(axis=-1) & np.isfinite(picks).any(axis=-1)


def _course(lead: str, sample: Sample, values: Array, reference: float, *rows: int) -> str:
    stops = (f"{values[row]:.2g} at {sample.layout.layers[row].name!r}" for row in dict.fromkeys(rows))
    return f"{lead} from {reference:.2g} to {' and '.join(stops)}"
