"""What the first layer of a deep, near-linear stack drops, no later layer can get back."""

import numpy as np

from keras_initkit.initializers.sampling import Array

_FEWEST = 32  # examples


def towards_principal_axes(kernel: Array, inputs: Array) -> Array:
    """An orthogonal `kernel` that narrows its `inputs`, turned to keep most of their variance.

    It is one step of subspace iteration, which keeps mirrored columns mirrored. The kernel comes
    back as it was unless the step, taken on half of the examples, doubles its yield on the rest.
    """
    if len(inputs) < _FEWEST or kernel.shape[0] <= kernel.shape[1]:
        return kernel
    inputs = inputs - inputs.mean(axis=0)
    inputs /= np.abs(inputs).max() or 1
    outputs = inputs @ kernel
    steps = [inputs[half::2].T @ outputs[half::2] for half in (0, 1)]
    before = _energy(outputs[1::2]) / _energy(kernel)
    if _energy(inputs[1::2] @ steps[0]) <= 2 * before * _energy(steps[0]):
        return kernel
    # A little of the old kernel fills in the directions that the batch is too small to show.
    turned = (steps[0] + steps[1] + 0.1 * _energy(inputs) / len(kernel) * kernel).astype("float64")
    squares, axes = np.linalg.eigh(turned.T @ turned)
    kept = squares > 1e-12 * squares[-1]
    return turned @ (axes[:, kept] / np.sqrt(squares[kept]) @ axes[:, kept].T)


def _energy(values: Array) -> float:
    return float(np.vdot(values, values))
