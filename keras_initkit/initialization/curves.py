"""An activation known only by samples, and the variance at which a deep stack of it stays near linear."""

import functools
import math
from typing import NamedTuple

import numpy as np

from keras_initkit.gains import Vector, normal_quadrature

# The variances to choose from. Below the last, float32 can't tell a sigmoid's outputs apart for long.
_VARIANCES = 2.0 ** -np.arange(0, 10, 0.5)
_BEND = 0.7  # how much of the signal a whole stack may start out bending


def grid(size: int) -> Vector:
    """`size` points in [-5, 5], symmetric and closest round 0, where activations curve."""
    even = np.linspace(-1, 1, size)
    return 5 * even * np.abs(even)


class Reading(NamedTuple):
    """What the next layer reads of an activation, at each of `_VARIANCES`."""

    mean_square: Vector  # about the value at 0, and for each unit
    bend: Vector  # the share of the variance that no straight line explains


class Curve(NamedTuple):
    offset: float  # f(0)
    plain: Reading  # of f(z)
    mirrored: Reading  # of f(z) - f(-z)
    rectifies: bool  # whether it is flat below zero

    def mean_square(self, variance: float, *, mirrored: bool) -> float:
        ratios = (self.mirrored if mirrored else self.plain).mean_square / _VARIANCES
        return variance * float(np.interp(variance, _VARIANCES[::-1], ratios[::-1]))

    def operating_point(self, depth: float) -> tuple[float, bool]:
        """The largest variance that suits a stack of this depth, and whether it takes mirroring.

        A layer that keeps the variance multiplies that of gradients by about 1 + its bend. A small
        variance straightens a smooth curve, and mirroring takes out the even part of any curve.
        """
        allowed = _BEND / depth
        bend = self.mirrored.bend
        index = int(np.argmax(bend <= max(allowed, 1.5 * bend.min())))
        return float(_VARIANCES[index]), bool(self.plain.bend[index] > max(allowed, 2 * bend[index]))


def curve_through(values: Vector) -> Curve:
    """The curve that has these `values` on the `grid`."""
    return _curve(values.astype("float32").tobytes())


@functools.lru_cache(maxsize=64)
def _curve(packed: bytes) -> Curve:
    values = np.frombuffer(packed, "float32")
    points, (nodes, _) = grid(len(values)), normal_quadrature()
    offset = float(np.interp(0, points, values))
    outputs = np.interp(np.sqrt(_VARIANCES)[:, None] * nodes, points, values) - offset
    mirrored = (outputs - outputs[:, ::-1]) / math.sqrt(2)
    return Curve(offset, _reading(outputs), _reading(mirrored), rectifies=not np.ptp(values[points < 0]))


def _reading(outputs: Vector) -> Reading:
    nodes, weights = normal_quadrature()
    mean_square = np.square(outputs) @ weights + 1e-30
    variance = mean_square - np.square(outputs @ weights)
    bend = 1 - np.square(outputs @ (nodes * weights)) / variance
    # Where a larger input gets a larger gain, examples drift apart, and ever faster.
    drift = np.gradient(np.log(variance), np.log(_VARIANCES)) - 1
    return Reading(mean_square, np.maximum(bend, 4 * drift))
