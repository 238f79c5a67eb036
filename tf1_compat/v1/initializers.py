"""TF1's `tf.initializers`."""

from tf1_compat._tensorflow import forward_to
from tf1_compat.v1 import _init_ops

constant = _init_ops.Constant
glorot_normal = _init_ops.GlorotNormal
glorot_uniform = _init_ops.GlorotUniform
identity = _init_ops.Identity
ones = _init_ops.Ones
orthogonal = _init_ops.Orthogonal
random_normal = _init_ops.RandomNormal
random_uniform = _init_ops.RandomUniform
truncated_normal = _init_ops.TruncatedNormal
uniform_unit_scaling = _init_ops.UniformUnitScaling
variance_scaling = _init_ops.VarianceScaling
zeros = _init_ops.Zeros


def he_normal(seed: int | None = None) -> _init_ops.VarianceScaling:
    """Truncated normal with variance `2 / fan_in`."""
    return variance_scaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> _init_ops.VarianceScaling:
    """Uniform with variance `2 / fan_in`."""
    return variance_scaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> _init_ops.VarianceScaling:
    """Truncated normal with variance `1 / fan_in`."""
    return variance_scaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> _init_ops.VarianceScaling:
    """Uniform with variance `1 / fan_in`."""
    return variance_scaling(1.0, "fan_in", "uniform", seed)


__getattr__ = forward_to(__name__, "compat.v1.initializers")
