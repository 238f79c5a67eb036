"""Glorot, He and LeCun: one rule, `variance = scale * gain(activation)^2 / fan`."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, ClassVar

import keras

from keras_initkit import _arguments
from keras_initkit._activation import Activation
from keras_initkit.gains import gain
from keras_initkit.initializers import fans, sampling

_register = keras.saving.register_keras_serializable("keras_initkit")


@_register
class VarianceScaling(keras.initializers.VarianceScaling):
    """Draws weights with variance `scale * gain(activation)^2 / fan`.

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
    ) -> None:
        super().__init__(
            _arguments.positive_number("scale", scale),
            _arguments.one_of("mode", mode, fans.MODES),
            _arguments.one_of("distribution", distribution, {"normal", *sampling.DISTRIBUTIONS}),
            seed=0,  # Given None, Keras would fix one seed now and repeat it for every layer.
            input_axes=input_axes,
            output_axes=output_axes,
        )
        self.seed = _arguments.seed(seed)
        if isinstance(activation, numbers.Real | float):
            self.gain = _arguments.positive_number("activation", activation)
        else:
            # Five digits, because backends round an activation differently and must draw the same.
            self.gain = math.sqrt(float(f"{gain(activation) ** 2:.5g}"))
        self.activation = activation if isinstance(activation, str) else self.gain

    def __call__(self, shape: Sequence[int], dtype: Any = None) -> Any:
        shape, dtype = sampling.static_shape(shape), sampling.float_dtype(dtype)
        fan = fans.fan(self.mode, shape, self.input_axes, self.output_axes)
        std = self.gain * math.sqrt(self.scale / fan)
        return sampling.to_tensor(sampling.draw(self.distribution, shape, std, dtype, self.seed), dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed, "activation": self.activation}


class _Preset(VarianceScaling):
    """A `VarianceScaling` whose mode and distribution are fixed by its name."""

    _fixed: ClassVar[dict[str, Any]]

    def __init__(
        self,
        seed: int | None = None,
        activation: Activation | float = "linear",
        input_axes: Sequence[int] | None = None,
        output_axes: Sequence[int] | None = None,
    ) -> None:
        super().__init__(
            seed=seed, activation=activation, input_axes=input_axes, output_axes=output_axes, **self._fixed
        )

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return {key: config[key] for key in config if key not in ("scale", *self._fixed)}


class _He(_Preset):
    def __init__(self, seed: int | None = None, activation: Activation | float = "relu", **axes: Any) -> None:
        super().__init__(seed, activation, **axes)


@_register
class GlorotNormal(_Preset):
    """A truncated normal with variance `2 gain^2 / (fan_in + fan_out)` (Glorot and Bengio 2010)."""

    _fixed: ClassVar = {"mode": "fan_avg", "distribution": "truncated_normal"}


@_register
class GlorotUniform(_Preset):
    """A uniform with variance `2 gain^2 / (fan_in + fan_out)` (Glorot and Bengio 2010)."""

    _fixed: ClassVar = {"mode": "fan_avg", "distribution": "uniform"}


@_register
class HeNormal(_He):
    """A truncated normal with variance `gain^2 / fan_in`: `2 / fan_in` for ReLU (He et al. 2015)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "truncated_normal"}


@_register
class HeUniform(_He):
    """A uniform with variance `gain^2 / fan_in`: `2 / fan_in` for ReLU (He et al. 2015)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "uniform"}


@_register
class LecunNormal(_Preset):
    """A truncated normal with variance `gain^2 / fan_in`, the gain 1 by default (LeCun et al. 1998)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "truncated_normal"}


@_register
class LecunUniform(_Preset):
    """A uniform with variance `gain^2 / fan_in`, the gain 1 by default (LeCun et al. 1998)."""

    _fixed: ClassVar = {"mode": "fan_in", "distribution": "uniform"}
