"""TensorFlow 1.15's core initializers, with its signatures, defaults and arithmetic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_initkit.initializers import kernels
from keras_initkit.initializers.sampling import TRUNCATED_STD
from tf1_compat._tensorflow import tf
from tf1_compat.v1 import _draws
from tf1_compat.v1._initializer import Initializer, full_shape, register


def _float(dtype: Any) -> Any:
    return _draws.require_float(tf.as_dtype(dtype))


@register
class Zeros(Initializer):
    """All zeros."""

    def __init__(self, dtype: Any = "float32") -> None:
        self.dtype = tf.as_dtype(dtype)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        return tf.zeros(shape, dtype)


@register
class Ones(Initializer):
    """All ones."""

    def __init__(self, dtype: Any = "float32") -> None:
        self.dtype = tf.as_dtype(dtype)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        return tf.ones(shape, dtype)


@register
class Constant(Initializer):
    """`value`, reshaped. If it is too short, its last element fills the rest, unless `verify_shape`."""

    def __init__(self, value: Any = 0, dtype: Any = "float32", verify_shape: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise TypeError(f"Invalid `value`: {value!r}. Pass a scalar, a list, a tuple or a NumPy array.")
        self.value, self.dtype, self.verify_shape = value, tf.as_dtype(dtype), verify_shape

    def __call__(
        self,
        shape: Sequence[int],
        dtype: Any = None,
        partition_info: Any = None,
        verify_shape: bool | None = None,
    ) -> Any:
        verify = self.verify_shape if verify_shape is None else verify_shape
        return self._deliver(shape, dtype, partition_info=partition_info, verify=verify)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any, verify: bool = False) -> Any:
        # Only in a graph does TensorFlow 2 still pad a short value, so go through a graph's proto.
        proto = tf.make_tensor_proto(self.value, dtype, shape, verify_shape=verify)
        if tf.executing_eagerly():
            return tf.constant(tf.make_ndarray(proto), dtype)
        return tf.compat.v1.constant(self.value, dtype, shape)


@register
class RandomUniform(Initializer):
    """Uniform on [minval, maxval), which is [0, 1) by default."""

    def __init__(
        self, minval: Any = 0, maxval: Any = None, seed: int | None = None, dtype: Any = "float32"
    ) -> None:
        self.minval, self.maxval, self.seed, self.dtype = minval, maxval, seed, tf.as_dtype(dtype)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        return _draws.uniform(shape, self.minval, self.maxval, dtype, self.seed)


class _Normal(Initializer):
    _cut: bool

    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = "float32"
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, _float(dtype)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        return _draws.normal(shape, self.mean, self.stddev, dtype, self.seed, cut=self._cut)


@register
class RandomNormal(_Normal):
    """A normal. Its default `stddev` is 1, where Keras' is 0.05."""

    _cut = False


@register
class TruncatedNormal(_Normal):
    """A normal cut at two standard deviations, which leaves it a deviation of 0.88 `stddev`."""

    _cut = True


@register
class UniformUnitScaling(Initializer):
    """Uniform with variance `factor^2 / inputs`, where `inputs` spans all axes but the last."""

    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: Any = "float32") -> None:
        self.factor, self.seed, self.dtype = factor, seed, _float(dtype)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        inputs = max(1, math.prod(full_shape(shape, partition_info)[:-1]))
        limit = math.sqrt(3 / inputs) * self.factor
        return _draws.uniform(shape, -limit, limit, dtype, self.seed)


@register
class VarianceScaling(Initializer):
    """Variance `scale / fan`. `"normal"` means `"truncated_normal"`."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = "float32",
    ) -> None:
        distributions = ("normal", "truncated_normal", "untruncated_normal", "uniform")
        if scale <= 0:
            raise ValueError(f"Invalid `scale`: {scale!r}. Pass a positive number, such as 1.0.")
        if mode not in kernels.MODES:
            raise ValueError(f"Invalid `mode`: {mode!r}. Use one of: {', '.join(kernels.MODES)}.")
        if distribution.lower() not in distributions:
            raise ValueError(
                f"Invalid `distribution`: {distribution!r}. Use one of: {', '.join(distributions)}."
            )
        self.scale, self.mode, self.distribution = scale, mode, distribution.lower()
        self.seed, self.dtype = seed, _float(dtype)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        variance = float(self.scale) / kernels.Kernel().fan(self.mode, full_shape(shape, partition_info))
        if self.distribution == "uniform":
            limit = math.sqrt(3.0 * variance)
            return _draws.uniform(shape, -limit, limit, dtype, self.seed)
        cut = self.distribution != "untruncated_normal"
        stddev = math.sqrt(variance) / (TRUNCATED_STD if cut else 1)
        return _draws.normal(shape, 0.0, stddev, dtype, self.seed, cut=cut)


@register
class GlorotUniform(VarianceScaling):
    """Uniform with variance `2 / (fan_in + fan_out)`. As in 1.15, only a call's `dtype` counts."""

    def __init__(self, seed: int | None = None, dtype: Any = "float32") -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed)


@register
class GlorotNormal(VarianceScaling):
    """Truncated normal with variance `2 / (fan_in + fan_out)`. Only a call's `dtype` counts."""

    def __init__(self, seed: int | None = None, dtype: Any = "float32") -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed)


class _Orthogonal(Initializer):
    def __init__(self, gain: Any = 1.0, seed: int | None = None, dtype: Any = "float32") -> None:
        self.gain, self.seed, self.dtype = gain, seed, _float(dtype)


@register
class Orthogonal(_Orthogonal):
    """`gain` times an orthogonal matrix, whose rows span all axes but the last."""

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        if len(shape) < 2:
            raise ValueError(f"Invalid `shape`: {shape}. An orthogonal tensor needs at least two axes.")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        q = _draws.orthonormal_columns(max(rows, columns), min(rows, columns), dtype, self.seed)
        return self.gain * tf.reshape(tf.transpose(q) if rows < columns else q, shape)


@register
class ConvolutionDeltaOrthogonal(_Orthogonal):
    """A convolution kernel that is orthogonal at its centre and zero elsewhere (Xiao et al. 2018)."""

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        if not 3 <= len(shape) <= 5 or shape[-2] > shape[-1]:
            raise ValueError(
                f"Invalid `shape`: {shape}. A delta-orthogonal kernel has three to five axes, and no "
                "more input channels than output channels."
            )
        *window, inputs, outputs = shape
        q = _draws.orthonormal_columns(outputs, outputs, dtype, self.seed)[:inputs]
        centre = [(size - 1) // 2 for size in window]
        return tf.scatter_nd([centre], q[None] * tf.cast(self.gain, dtype), shape)


@register
class Identity(Initializer):
    """`gain` times the identity matrix."""

    def __init__(self, gain: Any = 1.0, dtype: Any = "float32") -> None:
        self.gain, self.dtype = gain, _float(dtype)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        whole = full_shape(shape, partition_info)
        if len(whole) != 2:
            raise ValueError(f"Invalid `shape`: {whole}. An identity matrix has exactly two axes.")
        offset = [0, 0] if partition_info is None else partition_info.var_offset
        return self.gain * tf.slice(tf.eye(*whole, dtype=dtype), offset, shape)


def he_normal(seed: int | None = None) -> VarianceScaling:
    """Truncated normal with variance `2 / fan_in`."""
    return VarianceScaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    """Uniform with variance `2 / fan_in`."""
    return VarianceScaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    """Truncated normal with variance `1 / fan_in`."""
    return VarianceScaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    """Uniform with variance `1 / fan_in`."""
    return VarianceScaling(1.0, "fan_in", "uniform", seed)
