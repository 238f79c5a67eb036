"""Tests of whether values are a random draw. Each rejects a true draw about once in a million times."""

import math

import numpy as np

from keras_initkit.initializers.sampling import Array

_DEVIATIONS = 5.0  # how many standard errors a statistic may be off
_KOLMOGOROV_BOUND = 2.7  # on the largest gap between two distributions, times the root of the sample size
# Of two samples from one distribution, each holds the next most extreme value with probability 1/2.
_MOST_OUTLIERS = 22
_MOST_VALUES = 1 << 14  # that are sorted
_LONGEST_SIDE = 256  # of the corner of a matrix that is searched for correlations
_POWER_ITERATIONS = 10
# Keras' "random_normal" and "truncated_normal", and its "uniform".
_STOCK_DEVIATIONS = (0.05, 0.05 / math.sqrt(3))
# The uniform distribution, the normal one that is cut at two deviations, and the whole normal one.
_UNIFORM_KURTOSIS, _TRUNCATED_KURTOSIS, _NORMAL_KURTOSIS = 1.8, 2.37, 3.0


def resembles(values: Array, draw: Array) -> bool:
    """Whether `values` could come from the same distribution as `draw`, which has the same shape."""
    outliers = np.count_nonzero(values > draw.max()) + np.count_nonzero(values < draw.min())
    if outliers > _MOST_OUTLIERS:
        return False
    first, second = np.sort(_thinned(values)), np.sort(_thinned(draw))
    # A variance's relative error is the root of (kurtosis - 1) / size, and both samples have it.
    if abs(first.var() - second.var()) > _DEVIATIONS * math.sqrt(4 / len(first)) * max(
        first.var(), second.var()
    ):
        return False
    points = np.concatenate([first, second])
    gaps = np.searchsorted(first, points, "right") - np.searchsorted(second, points, "right")
    if np.abs(gaps).max() > _KOLMOGOROV_BOUND * math.sqrt(2 * len(first)):
        return False
    if _repeats(values) and not _repeats(draw):
        return False
    return _is_uncorrelated(values) or not _is_uncorrelated(draw)


def is_random_kernel(values: Array) -> bool:
    """Whether `values` could come from a uniform, normal or orthogonal initializer of any scale."""
    if _repeats(values):
        return False
    sample = _thinned(values)
    sample = (sample - sample.mean()) / sample.std()
    kurtosis = np.mean(sample**4)
    # The standard errors of the three kurtoses are in this ratio to the root of the sample size.
    expected = {_UNIFORM_KURTOSIS: 1.2, _TRUNCATED_KURTOSIS: 2.0, _NORMAL_KURTOSIS: 6.0}
    allowed = _DEVIATIONS / math.sqrt(len(sample))
    has_known_shape = any(abs(kurtosis - known) < allowed * error for known, error in expected.items())
    return has_known_shape and _is_uncorrelated(values)


def is_random_vector(values: Array, kernel_deviations: list[float]) -> bool:
    """Whether `values` have the scale of a default initializer, or of a kernel beside them.

    A vector is too short for its shape to tell a draw from what training makes of zeros.
    """
    deviation = math.sqrt(np.mean(np.square(values, dtype="float64")))
    glorot = 1 / math.sqrt(values.size)
    allowed = _DEVIATIONS / math.sqrt(2 * values.size)
    candidates = (*_STOCK_DEVIATIONS, glorot, *kernel_deviations)
    return any(abs(deviation - candidate) < allowed * candidate for candidate in candidates)


def _thinned(values: Array) -> Array:
    flat = values.ravel()
    return flat[:: math.ceil(len(flat) / _MOST_VALUES)].astype("float64")


def _repeats(values: Array) -> bool:
    """Whether a few magnitudes come again and again, as in an identity matrix or a fixed filter."""
    first = np.abs(values.ravel()[:64])
    return len(np.unique(first)) <= 0.7 * len(first)


def _is_uncorrelated(values: Array) -> bool:
    """Whether no direction stands out, as those do that training has followed.

    Independent values of variance 1 have a largest singular value near the sum of the roots of the sides.
    """
    matrix = np.atleast_2d(values).reshape(-1, values.shape[-1] if values.ndim else 1)
    matrix = matrix[:_LONGEST_SIDE, :_LONGEST_SIDE].astype("float64")
    matrix -= matrix.mean()
    deviation = matrix.std()
    if not deviation:
        return False
    direction = matrix[np.abs(matrix).sum(axis=1).argmax()]
    for _ in range(_POWER_ITERATIONS):
        direction = matrix.T @ (matrix @ direction)
        direction /= np.linalg.norm(direction)
    largest = np.linalg.norm(matrix @ direction) / deviation
    return bool(largest < sum(map(math.sqrt, matrix.shape)) + _DEVIATIONS / 2)
