"""What all the initializers share: a seed, an activation's gain, and the kind of kernel."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import keras

from keras_initkit import _arguments, gains
from keras_initkit._activation import Activation
from keras_initkit.initializers import sampling
from keras_initkit.initializers.kernels import Kernel

register = keras.saving.register_keras_serializable("keras_initkit")


class KernelInitializer(keras.initializers.VarianceScaling):
    """It derives from `VarianceScaling` because `EinsumDense` tells its axes to no other class."""

    def __init__(self, seed: int | None, activation: Activation | float, **kernel: Any) -> None:
        self.kernel = Kernel(**kernel)
        # Given no seed, Keras would fix one now and repeat it for every layer.
        super().__init__(seed=0, input_axes=self.kernel.input_axes, output_axes=self.kernel.output_axes)
        self.seed = _arguments.seed(seed)
        if isinstance(activation, numbers.Real | float):
            self.activation_gain = _arguments.positive_number("activation", activation)
        else:
            # Five digits, because backends round an activation differently and must draw the same.
            self.activation_gain = math.sqrt(float(f"{self._gain_of(activation) ** 2:.5g}"))
        self.activation = activation if isinstance(activation, str) else self.activation_gain

    def __call__(self, shape: Sequence[int], dtype: Any = None) -> Any:
        dtype = sampling.float_dtype(dtype)
        return sampling.to_tensor(self.draw(sampling.static_shape(shape), dtype), dtype)

    def draw(self, shape: tuple[int, ...], dtype: str) -> sampling.Array:
        """The values, on the host."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {"seed": self.seed, "activation": self.activation, **self.kernel.get_config()}

    def _gain_of(self, activation: Activation) -> float:
        return gains.gain(activation)
