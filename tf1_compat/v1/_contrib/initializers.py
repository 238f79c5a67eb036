"""The initializers of `tf.contrib.layers`, which differ from their namesakes in the core."""

import math
from typing import Any

from keras_initkit.initializers import kernels
from tf1_compat._tensorflow import tf
from tf1_compat.v1 import _draws
from tf1_compat.v1._initializer import Initializer, full_shape, register

__all__ = ["variance_scaling_initializer", "xavier_initializer", "xavier_initializer_conv2d"]

_MODES = [mode.upper() for mode in kernels.MODES]


@register
class ContribVarianceScaling(Initializer):
    """Variance `factor / fan`, which is He's `2 / fan_in` by default.

    Unlike the core class, it widens its truncated normal by a rounded 1.3, scales each shard of a
    partitioned variable by the shard's own fan, and reports bad arguments as a `TypeError`.
    """

    def __init__(
        self,
        factor: float = 2.0,
        mode: str = "FAN_IN",
        uniform: bool = False,
        seed: int | None = None,
        dtype: Any = "float32",
    ) -> None:
        if mode not in _MODES:
            raise TypeError(f"Invalid `mode`: {mode!r}. Use one of: {', '.join(_MODES)}.")
        self.factor, self.mode, self.uniform, self.seed = factor, mode, uniform, seed
        self.dtype = _draws.require_float(tf.as_dtype(dtype), TypeError)

    def _draw(self, shape: Any, dtype: Any, partition_info: Any) -> Any:
        _draws.require_float(dtype, TypeError)
        if self.factor < 0:  # 1.15 too failed only here
            raise ValueError(f"Invalid `factor`: {self.factor!r}. Pass a positive number, such as 2.0.")
        fan = kernels.Kernel().fan(self.mode.lower(), full_shape(shape, None))
        if self.uniform:
            limit = math.sqrt(3.0 * float(self.factor) / fan)
            return _draws.uniform(shape, -limit, limit, dtype, self.seed)
        stddev = math.sqrt(1.3 * float(self.factor) / fan)
        return _draws.normal(shape, 0.0, stddev, dtype, self.seed, cut=True)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = "float32"
) -> ContribVarianceScaling:
    """Variance `2 / (fan_in + fan_out)` (Glorot and Bengio 2010)."""
    return ContribVarianceScaling(1.0, "FAN_AVG", uniform, seed, dtype)


variance_scaling_initializer = ContribVarianceScaling
xavier_initializer_conv2d = xavier_initializer
