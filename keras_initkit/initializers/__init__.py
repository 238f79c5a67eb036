"""Initializers for `kernel_initializer=`.

With a seed, each is a pure function of seed and shape, and gives the same values on every backend.
Without one, every call is a fresh draw, repeatable through `keras.utils.set_random_seed`.
"""

from keras_initkit.initializers.orthogonal import DeltaOrthogonal, LooksLinear, Orthogonal
from keras_initkit.initializers.variance_scaling import (
    GlorotNormal,
    GlorotUniform,
    HeNormal,
    HeUniform,
    LecunNormal,
    LecunUniform,
    VarianceScaling,
)

__all__ = [
    "DeltaOrthogonal",
    "GlorotNormal",
    "GlorotUniform",
    "HeNormal",
    "HeUniform",
    "LecunNormal",
    "LecunUniform",
    "LooksLinear",
    "Orthogonal",
    "VarianceScaling",
]
