"""Test signals, and how to recognize them after they have been through a model's unweighted code.

A probe has a random value for each example and channel, and the same one at every position. So
pooling, padding, flattening and attention's averages pass it on unchanged.
"""

import math
from collections.abc import Sequence

import numpy as np

from keras_initkit.gains import Vector
from keras_initkit.initialization import curves
from keras_initkit.initializers.sampling import Array

_POINTS = 512  # on which a curve is sampled, at most
_COMPARED = 4096  # elements, at most, when looking for a sum
_SIGNIFICANT = 30  # a squared correlation times the number of elements: 5.5 standard deviations


class Probe:
    def __init__(self, examples: int, channels: int, rng: np.random.Generator) -> None:
        # Each point is used at least twice, which is what tells a function from anything else.
        self._size = max(2, min(_POINTS, examples * channels // 4 * 2))
        self._points = (rng.permutation(examples * channels) % self._size).reshape(examples, channels)
        self.values = curves.grid(self._size).astype("float32")[self._points]

    def trace(self, seen: Array) -> curves.Curve | None:
        """The elementwise function that turns this probe into `seen`, or into each run of its columns."""
        examples, channels = self._points.shape
        if seen.shape[1] % channels or self._size < 8:
            return None
        runs = seen.reshape(examples, -1, channels)
        table = np.empty(self._size, seen.dtype)
        table[self._points] = runs[:, 0]
        tolerance = 1e-4 * np.ptp(table)
        if not 0 < tolerance < math.inf or not np.abs(runs - table[self._points][:, None]).max() <= tolerance:
            return None
        return curves.curve_through(table)


def fingerprint(seen: Array) -> Vector:
    """`seen` as a centred vector of unit length, or of zeros."""
    values = np.nan_to_num(seen.ravel()[:_COMPARED].astype("float64"), posinf=0, neginf=0)
    values -= values.mean()
    return values / (np.linalg.norm(values) or 1)


def summands(total: Vector, candidates: Sequence[Vector]) -> list[int]:
    """Which few of the `candidates` were added up to make `total`, whatever activation came after.

    It is a forward selection: take the best match, project it out of all the others, and repeat.
    """
    rest, chosen = np.array([*candidates, total]), list[int]()
    for _ in range(4):
        energy = np.einsum("ij,ij->i", rest, rest)
        if energy[-1] < 1e-9 or not candidates:
            break
        match = np.square(rest[:-1] @ rest[-1]) / np.maximum(energy[:-1], 1e-6) / energy[-1]
        best = int(match.argmax())
        if match[best] * len(total) < _SIGNIFICANT:
            break
        chosen.append(best)
        rest -= np.outer(rest @ rest[best] / energy[best], rest[best])
    return chosen
