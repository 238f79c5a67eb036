"""What one run of a model gives, and how far two runs may differ."""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

# A gradient, and the step of a moving average, are differences of nearly equal sums, and lose a digit.
_DIGIT = 10
_ROUNDING = 4 * float(np.finfo("float32").eps)  # of the variable that a step is added to


class Kind(enum.Enum):
    OUTPUT = "{!r}"
    LOSS = "the {}"
    UPDATE = "the update of {!r}"
    GRADIENT = "the gradient of {!r}"


class Quantity(NamedTuple):
    kind: Kind
    name: str

    def __str__(self) -> str:
        return self.kind.value.format(self.name)


LOSSES = Quantity(Kind.LOSS, "sum of the losses")
Results = dict[Quantity, Any]  # An update is the pair of a variable's old value and its new one.


def cotangent(shape: Sequence[int]) -> Any:
    """The weights of an output's elements in the objective. A plain sum has no gradient through a softmax."""
    return np.random.default_rng(0).standard_normal(shape, "float32")


def distance(quantity: Quantity, expected: Any, actual: Any) -> float:
    """The largest difference. For a gradient it is the root mean square, which one kink doesn't decide."""
    if quantity.kind is Kind.UPDATE:
        expected, actual = expected[1], actual[1]
    expected, actual = np.asarray(expected), np.asarray(actual)
    if actual.shape == (1, *expected.shape):  # The model keeps a batch of one that tf.squeeze drops.
        actual = actual[0, ...]
    if expected.shape != actual.shape:
        return np.inf
    finite = np.isfinite(expected)
    if quantity.kind is Kind.GRADIENT:
        return _nan_as_infinite(_root_mean_square((expected - actual)[finite]))
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return np.inf
    return _nan_as_infinite(abs(expected[finite].astype("float64") - actual[finite]).max(initial=0.0))


def allowances(expected: Results, tolerance: float) -> dict[Quantity, float]:
    """The distance that each quantity may have."""
    gradients = {
        x: _root_mean_square(y[np.isfinite(y)]) for x, y in expected.items() if x.kind is Kind.GRADIENT
    }
    # What should be zero, as the gradient of a bias before a batch norm should, is rounding of the rest.
    floor = tolerance * max(gradients.values(), default=0.0)

    def allowance(quantity: Quantity, value: Any) -> float:
        if quantity.kind is Kind.GRADIENT:
            return _DIGIT * tolerance * gradients[quantity] + floor
        if quantity.kind is Kind.UPDATE:
            old, new = (np.asarray(x, "float64") for x in value)
            return _DIGIT * tolerance * _largest(new - old) + _ROUNDING * max(_largest(new), 1.0)
        if quantity.kind is Kind.LOSS:
            return _DIGIT * tolerance * _largest(value)
        return tolerance * max(_largest(value), 1.0) if np.asarray(value).dtype.kind == "f" else 0.0

    return {quantity: allowance(quantity, value) for quantity, value in expected.items()}


def _largest(values: Any) -> float:
    array = np.asarray(values, "float64")
    return float(abs(array[np.isfinite(array)]).max(initial=0.0))


def _root_mean_square(values: Any) -> float:
    return float(np.sqrt(np.square(values, dtype="float64").mean())) if values.size else 0.0


def _nan_as_infinite(value: float) -> float:
    return np.inf if np.isnan(value) else float(value)
