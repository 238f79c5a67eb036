"""Rules about scale. They use ratios across depth, as absolute limits don't carry over between models."""

import numpy as np

from keras_initkit.signal.layout import Array
from keras_initkit.signal.rules import remedies
from keras_initkit.signal.rules.depth import Depth
from keras_initkit.signal.rules.symptom import Symptom, first
from keras_initkit.signal.sample import Sample

VANISHED = 1e6  # the factor by which a variance must fall
EXPLODED = 1e4  # or rise
GRADIENTS_EXPLODED = 1e7  # Batch norm makes healthy gradients grow far more than activations do.
ONSET = 10  # The trouble starts where the change first passes this factor for good.


def exploding_activations(sample: Sample, depth: Depth) -> Symptom | None:
    # Normalization brings any input to unit scale, so moving towards 1 is never counted.
    reference = np.fmax(sample.input.mean_square[0], 1.0)
    start = depth.start
    growth = sample.activations.variance[start : depth.head] / reference
    # A large constant that masks some logits is no explosion: it must reach a layer that computes.
    if (crossing := first((growth > EXPLODED) & depth.computes[start : depth.head])) is None:
        return None
    row = start + _onset(growth, crossing)
    peak = start + int(np.nanargmax(growth))
    evidence = _course("The variance rises", sample, sample.activations.variance, reference, row, peak)
    sums = sum(layer.type == "Add" for layer in sample.layout.layers[row : peak + 1])
    if sums and growth[peak - start] ** (1 / sums) < ONSET:  # no faster than sound branches make it
        return Symptom(row, evidence, *remedies.FOR_A_RESIDUAL_STREAM)
    return Symptom(row, evidence, *remedies.for_growing(sample.layout, row))


def vanishing_activations(sample: Sample, depth: Depth) -> Symptom | None:
    if depth.start >= depth.head:
        return None
    start, variance = depth.start, sample.activations.variance
    reference = min(sample.input.variance[0] if sample.input.measured[0] else variance[start], 1.0)
    # A side branch may be as faint as it likes. The signal is lost when no later layer has it.
    loss = reference / np.maximum.accumulate(variance[start : depth.head][::-1])[::-1]
    # A sudden, exact zero is the work of a zero kernel or dead units, which have their own rules.
    if (crossing := first((loss > VANISHED) & (loss < np.inf))) is None:
        return None
    row = start + _onset(loss, crossing)
    evidence = _course("The variance falls", sample, variance, reference, row, depth.head - 1)
    return Symptom(row, evidence, *remedies.for_shrinking(sample.layout, row))


def gradient_trouble(sample: Sample, depth: Depth, *, vanishing: bool) -> Symptom | None:
    # It is the gradient's squared norm that a good layer keeps, whatever it does to the shape.
    energy = sample.gradients.mean_square * sample.gradients.count
    rows = np.flatnonzero(sample.gradients.measured[: depth.head])[::-1]  # in the backward pass's order
    rows = rows[rows >= depth.start]
    reference = energy[rows[rows >= depth.top]].max(initial=0)
    if not 0 < reference < np.inf:
        return None
    if vanishing:
        change = reference / np.maximum.accumulate(energy[rows][::-1])[::-1]
        crossing = first((change > VANISHED) & (change < np.inf))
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


def _onset(change: Array, crossing: int) -> int:
    """The start of the run of large changes that ends at `crossing`."""
    calm = np.flatnonzero(change[:crossing] <= ONSET)
    return int(calm[-1]) + 1 if calm.size else 0


def _course(lead: str, sample: Sample, values: Array, reference: float, *rows: int) -> str:
    stops = (f"{values[row]:.2g} at {sample.layout.layers[row].name!r}" for row in dict.fromkeys(rows))
    return f"{lead} from {reference:.2g} to {' and '.join(stops)}"
