"""Glorot, He and LeCun: one rule, `variance = scale * gain(activation)^2 / fan`."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from keras_initkit import _arguments
from keras_initkit._activation import Activation
from keras_initkit.initializers import kernels, sampling
from keras_initkit.initializers.base import KernelInitializer, register


@register
class VarianceScaling(KernelInitializer):
    """Draws weights with variance `scale * gain(activation)^2 / fan`.

    >>> import keras
    >>> weights = VarianceScaling(mode="fan_out", activation="tanh", seed=0)((2000, 1000))
    >>> round(float(keras.ops.var(weights)) * 1000, 1)
    2.5

    Args:
        scale: A positive factor on the variance.
        mode: `"fan_in"` keeps the variance of activations, `"fan_out"` that of gradients, and
            `"fan_avg"` is the compromise.
        distribution: `"truncated_normal"` or its alias `"normal"` (cut at two standard
            deviations, then widened to the full variance), `"untruncated_normal"` or `"uniform"`.
        seed: An integer, or None for a fresh draw at each call.
        input_axes: The kernel's axes that are summed over. `EinsumDense` passes them itself.
        output_axes: The kernel's axes that make the output.
        activation: The one that feeds the layer: a name, a function, a layer, or its gain as a
            number. A function or a layer is saved as its gain, so loading never needs its code.
        **kernel: `layout`, `groups` and `strides`, for a convolution that is not a plain one.
    """

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        input_axes: Sequence[int] | None = None,
        output_axes: Sequence[int] | None = None,
        activation: Activation | float = "linear",
        **kernel: Any,
    ) -> None:
        super().__init__(seed, activation, input_axes=input_axes, output_axes=output_axes, **kernel)
        self.scale = _arguments.positive_number("scale", scale)
        self.mode = _arguments.one_of("mode", mode, kernels.MODES)
        _arguments.one_of("distribution", distribution, {"normal", *sampling.DISTRIBUTIONS})
        self.distribution = "truncated_normal" if distribution == "normal" else distribution

    def draw(self, shape: tuple[int, ...], dtype: str) -> sampling.Array:
        std = self.activation_gain * math.sqrt(self.scale / self.kernel.fan(self.mode, shape))
        return sampling.draw(self.distribution, shape, std, dtype, self.seed)

    def get_config(self) -> dict[str, Any]:
        own = {"scale": self.scale, "mode": self.mode, "distribution": self.distribution}
        return own | super().get_config()


class _Preset(VarianceScaling):
    """A `VarianceScaling` whose mode and distribution are fixed by its name."""

    _fixed: ClassVar[dict[str, Any]]

    def __init__(
        self,
        seed: int | None = None,
        activation: Activation | float = "linear",
        input_axes: Sequence[int] | None = None,
        output_axes: Sequence[int] | None = None,
        **kernel: Any,
    ) -> None:
        kernel |= {"input_axes": input_axes, "output_axes": output_axes}
        super().__init__(seed=seed, activation=activation, **self._fixed, **kernel)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return {key: config[key] for key in config if key not in ("scale", *self._fixed)}


class _He(_Preset):
    def __init__(
        self, seed: int | None = None, activation: Activation | float = "relu", **kernel: Any
    ) -> None:
        super().__init__(seed, activation, **kernel)


@register
class GlorotNormal(_Preset):
    """A truncated normal with variance `2 gain^2 / (fan_in + fan_out)` (Glorot and Bengio 2010)."""

    _fixed: ClassVar = {"mode": "fan_avg", "distribution": "truncated_normal"}


@register
class GlorotUniform(_Preset):
    """A uniform with variance `2 gain^2 / (fan_in + fan_out)` (Glorot and Bengio 2010)."""

    _fixed: ClassVar = {"mode": "fan_avg", "distribution": "uniform"}


@register
class HeNormal(_He):
    """A truncated normal with variance `gain^2 / fan_in`: `2 / fan_in` for ReLU (He et al. 2015)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "truncated_normal"}


@register
class HeUniform(_He):
    """A uniform with variance `gain^2 / fan_in`: `2 / fan_in` for ReLU (He et al. 2015)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "uniform"}


@register
class LecunNormal(_Preset):
    """A truncated normal with variance `gain^2 / fan_in`, the gain 1 by default (LeCun et al. 1998)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "truncated_normal"}


@register
class LecunUniform(_Preset):
    """A uniform with variance `gain^2 / fan_in`, the gain 1 by default (LeCun et al. 1998)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "uniform"}
