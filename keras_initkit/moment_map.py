"""What one wide layer does to the mean and variance of its input, and where repeating it leads."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_initkit import _activation, _arguments
from keras_initkit._activation import Activation
from keras_initkit.gains import normal_quadrature

Array = NDArray[np.float64]

_POINTS = 256  # mapped at once, each with all of the quadrature's nodes
_FLOOR = 1e-8  # The Jacobian at a variance of 0 is a limit, taken here.


class Moments(NamedTuple):
    """Floats, or arrays if `variance_map` was given any."""

    mean: Any
    variance: Any


@dataclass(frozen=True)
class FixedPoint:
    """A mean and variance that a layer maps to themselves."""

    mean: float
    variance: float
    jacobian: Array  # d(next mean, next variance) / d(mean, variance), a row for each output

    @property
    def rate(self) -> float:
        """The factor by which each layer multiplies a small departure: the spectral radius."""
        return float(np.abs(np.linalg.eigvals(self.jacobian)).max())

    @property
    def stable(self) -> bool:
        """Whether departures die out geometrically. A rate of 1, to rounding, is not stable."""
        return self.rate < 1 - 1e-4


def variance_map(
    activation: Activation,
    mean: ArrayLike = 0.0,
    variance: ArrayLike = 1.0,
    *,
    omega: ArrayLike = 0.0,
    tau: ArrayLike = 1.0,
    omega_variance: ArrayLike = 0.0,
    bias_mean: ArrayLike = 0.0,
    bias_variance: ArrayLike = 0.0,
) -> Moments:
    """The mean and variance of `activation(w @ x + b)`, from those of `x` (Klambauer et al. 2017).

    In a wide layer `w @ x + b` is normal, with mean `omega * mean + bias_mean` and variance
    `tau * variance + omega_variance * mean**2 + bias_variance`. Arguments broadcast.

    >>> [round(moment, 4) for moment in variance_map("relu", 0, 1)]
    [0.3989, 0.3408]

    Args:
        activation: A Keras activation's name, a function of a tensor, or an activation layer.
        mean: The mean of the layer's inputs.
        variance: Their variance.
        omega: The sum of a unit's weights.
        tau: The sum of their squares: 1 for LeCun, 2 for He.
        omega_variance: How `omega` varies from unit to unit. Leave it at 0 to follow one unit
            over examples. Set it to `tau` to pool the units of a randomly drawn layer.
        bias_mean: The mean of the biases.
        bias_variance: Their variance.
    """
    layer = _Layer(activation, omega, tau, omega_variance, bias_mean, bias_variance)
    center, spread = layer.before_activation(_real("mean", mean), _real("variance", variance, minimum=0))
    points = np.stack(np.broadcast_arrays(center, spread), axis=-1)
    flat = points.reshape(-1, 2)
    for start in range(0, len(flat), _POINTS):
        chunk = flat[start : start + _POINTS]
        chunk[:] = (layer.integrands(*chunk.T) @ normal_quadrature()[1]).T
    if not np.isfinite(flat).all():
        raise _arguments.invalid("activation", activation, "It is not finite over these inputs' range.")
    return Moments(*flat[0].tolist()) if points.ndim == 1 else Moments(*flat.T.reshape(2, *points.shape[:-1]))


def fixed_point(
    activation: Activation,
    mean: float = 0.0,
    variance: float = 1.0,
    *,
    omega: float = 0.0,
    tau: float = 1.0,
    omega_variance: float = 0.0,
    bias_mean: float = 0.0,
    bias_variance: float = 0.0,
) -> FixedPoint:
    """The fixed point of `variance_map` that a search from `(mean, variance)` finds, stable or not.

    >>> point = fixed_point("selu", 0.5, 3.0)
    >>> round(abs(point.mean), 4), round(point.variance, 4), round(point.rate, 3), point.stable
    (0.0, 1.0, 0.783, True)

    Raises:
        ValueError: If it finds none, as when the variance grows at every layer.
    """
    from scipy.optimize import least_squares

    layer = _Layer(activation, omega, tau, omega_variance, bias_mean, bias_variance)
    arguments = (_real("mean", mean), _real("variance", variance, minimum=0), *layer.moments)
    if any(argument.ndim for argument in arguments):
        raise ValueError("fixed_point takes numbers, not arrays. Call it once for each set of moments.")
    point = np.array(arguments[:2])
    with np.errstate(all="ignore"):
        # The search can stall where the map's slope is 1. Some layers further on, it is past that.
        for layers in (0, 30, 300):
            for _ in range(layers):
                point = layer.step(point)
            if not np.isfinite(layer.step(point)).all():
                break
            found = least_squares(
                lambda at: layer.step(at) - at,
                point,
                lambda at: layer.jacobian(at) - np.eye(2),
                bounds=([-math.inf, 0], math.inf),
                method="dogbox",
                gtol=None,
                max_nfev=100,
            )
            if np.abs(found.fun).max() < 1e-6 * (1 + np.abs(found.x).max()):
                return FixedPoint(float(found.x[0]), float(found.x[1]), layer.jacobian(found.x))
    raise ValueError(
        f"No fixed point of {activation!r} was found from mean {mean} and variance {variance}. "
        "The moments grow without bound. Try a smaller `tau` or `omega`."
    )


class _Layer:
    def __init__(
        self,
        activation: Activation,
        omega: ArrayLike,
        tau: ArrayLike,
        omega_variance: ArrayLike,
        bias_mean: ArrayLike,
        bias_variance: ArrayLike,
    ) -> None:
        if not _activation.is_elementwise(activation):
            raise _arguments.invalid(
                "activation", activation, "It mixes its inputs. Pass an elementwise one."
            )
        self.activation = activation
        self.moments = (
            _real("omega", omega),
            _real("tau", tau, minimum=0),
            _real("omega_variance", omega_variance, minimum=0),
            _real("bias_mean", bias_mean),
            _real("bias_variance", bias_variance, minimum=0),
        )

    def before_activation(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        omega, tau, omega_variance, bias_mean, bias_variance = self.moments
        return omega * mean + bias_mean, tau * variance + omega_variance * mean**2 + bias_variance

    def integrands(self, center: Array, spread: Array) -> Array:
        """The output and its squared deviation at each node, with shape (2, *center.shape, nodes)."""
        nodes, weights = normal_quadrature()
        z = center[..., None] + np.sqrt(spread)[..., None] * nodes
        outputs = _activation.evaluate(self.activation, z.ravel()).reshape(*z.shape, -1)
        with np.errstate(invalid="ignore"):
            values = outputs.mean(axis=-1)  # over units, which differ in a PReLU
            return np.stack([values, np.square(outputs - (values @ weights)[..., None, None]).mean(axis=-1)])

    def step(self, point: Array) -> Array:
        return self.integrands(*self.before_activation(*point)) @ normal_quadrature()[1]

    def jacobian(self, point: Array) -> Array:
        """Differentiates the normal density in place of the activation, so kinks do no harm."""
        nodes, weights = normal_quadrature()
        omega, tau, omega_variance, _, _ = self.moments
        center, spread = self.before_activation(*point)
        spread = np.maximum(spread, _FLOOR)
        integrands = self.integrands(center, spread)
        integrands -= (integrands @ weights)[:, None]
        scores = np.stack([nodes / np.sqrt(spread), (nodes**2 - 1) / (2 * spread)], axis=1)
        return (integrands * weights) @ scores @ np.array([[omega, 0], [2 * omega_variance * point[0], tau]])


def _real(name: str, value: ArrayLike, minimum: float = -math.inf) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not (np.isfinite(array) & (array >= minimum)).all():
        raise _arguments.invalid(
            name, value, f"Pass finite numbers{' of 0 or more' if minimum == 0 else ''}."
        )
    return array.astype(np.float64)
