"""The rule that traces a NaN or an infinity to where it began."""

import numpy as np

from keras_initkit.signal.layout import Array
from keras_initkit.signal.rules import remedies
from keras_initkit.signal.rules.depth import Depth
from keras_initkit.signal.rules.symptom import Symptom
from keras_initkit.signal.sample import Moments, Sample


def non_finite(sample: Sample, depth: Depth) -> Symptom | None:
    outputs, gradients = (
        np.flatnonzero(_broken(sample.activations)),
        np.flatnonzero(_broken(sample.gradients)),
    )
    updates = depth.weight_rows[_broken(sample.weight_gradients)]
    # Masked logits are -inf and missing values NaN on purpose. They do no harm unless they spread.
    if not (gradients.size or updates.size or len(sample.layout.layers) - 1 in outputs):
        return None
    if outputs.size:
        row = int(outputs[0])
        evidence = f"Its output is the first to hold NaN or infinity (mean {sample.activations.mean[row]})"
        return Symptom(row, evidence, *_forward_cause(sample, depth, row))
    if gradients.size and not sample.gradients.measured[(row := int(gradients[-1])) + 1 :].any():
        evidence = f"Its output is finite, but the gradient from the loss is {sample.gradients.mean[row]}"
        cause = "NaN among the targets, or a log of zero in the loss"
        return Symptom(row, evidence, cause, "y = np.nan_to_num(y)", backward=True)
    # The layer after the last broken gradient took a sound one and passed on NaN.
    row = int(np.append(gradients + 1, updates).max(initial=0))
    evidence = "Its output is finite, but its backward pass is the first to give NaN or infinity"
    cause = "an overflow, or the slope of a root or a norm at zero"
    return Symptom(row, evidence, cause, "x = keras.ops.sqrt(x + 1e-7)", backward=True)


def _forward_cause(sample: Sample, depth: Depth, row: int) -> tuple[str, str]:
    in_the_data = "the input holds them already", "x = np.nan_to_num(x)"
    if row <= depth.start and _broken(sample.input)[0]:
        return in_the_data
    if (_broken(sample.weights) & (depth.weight_rows == row)).any():
        cause = "its weights were ruined by an earlier step, which VarianceMonitor(every=1) would catch"
        return cause, "optimizer=keras.optimizers.Adam(1e-4, global_clipnorm=1.0)"
    layer, picks = sample.layout.layers[row], sample.activations.picks[row]
    if layer.has_kernel and (np.isinf(picks).any() or (sample.activations.variance[:row] > 1e6).any()):
        return "an overflow", remedies.initializer_for(sample.layout, row)
    if layer.has_kernel and layer.behaviour and layer.behaviour.name:
        return in_the_data  # Sound weights and a stock activation make no NaN of their own.
    cause = "NaN in the layer's input, or a log, root, division or exponential outside its range"
    return cause, "x = keras.ops.clip(keras.ops.nan_to_num(x), 1e-7, 80.0)"


def _broken(moments: Moments) -> Array:
    return moments.measured & ~np.isfinite(moments.mean)
