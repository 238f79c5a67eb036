"""The gain of an activation, by quadrature against the normal density."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from keras_initkit import _activation, _arguments
from keras_initkit._activation import Activation

Vector = NDArray[np.float64]

_CLOSED_FORM = {None: 1.0, "linear": 1.0, "relu": math.sqrt(2)}


def gain(activation: Activation) -> float:
    """The factor on a layer's weights that makes up for what `activation` does to the variance.

    It is `1 / sqrt(E[f(z)^2])` for a standard normal `z` (He et al. 2015, for any `f`).

    >>> round(gain("relu"), 4), round(gain("gelu"), 4), round(gain(lambda z: 2 * z), 4)
    (1.4142, 1.5335, 0.5)

    Args:
        activation: A Keras activation's name, a function of a tensor, or an activation layer.
    """
    if (activation is None or isinstance(activation, str)) and activation in _CLOSED_FORM:
        return _CLOSED_FORM[activation]
    return _inverse_rms(activation, "f(z)", lambda values: values)


def mirrored_gain(activation: Activation) -> float:
    """The gain of `f(z) - f(-z)`, which is what the next layer reads of a mirrored pair of units."""
    if isinstance(activation, str) and activation == "relu":
        return 1.0
    return _inverse_rms(activation, "(f(z) - f(-z))", lambda values: values - values[::-1])


def _inverse_rms(activation: Activation, name: str, read: Callable[[Vector], Vector]) -> float:
    if not _activation.is_elementwise(activation):
        remedy = 'It mixes its inputs, so it has no gain. Pass an elementwise activation, or "linear".'
        raise _arguments.invalid("activation", activation, remedy)
    nodes, weights = normal_quadrature()
    mean_square = float(weights @ np.square(read(_activation.evaluate(activation, nodes))).mean(axis=1))
    if not 0 < mean_square < math.inf:
        remedy = f"E[{name}^2] is {mean_square}. Pass a function that is finite, and not zero everywhere."
        raise _arguments.invalid("activation", activation, remedy)
    return mean_square**-0.5


@functools.cache
def normal_quadrature() -> tuple[Vector, Vector]:
    """Nodes and weights such that `weights @ f(nodes)` is `E[f(z)]` for a standard normal `z`.

    Gauss-Hermite converges slowly across a kink, which most activations have. Narrow
    Gauss-Legendre panels confine a kink's error to one panel, and to none at a multiple of 1/128.
    """
    width = 1 / 128
    points, weights = np.polynomial.legendre.leggauss(2)
    nodes = np.arange(-10, 10, width)[:, None] + (points + 1) * width / 2
    mass = weights * np.exp(-(nodes**2) / 2)
    return nodes.ravel(), mass.ravel() / mass.sum()
