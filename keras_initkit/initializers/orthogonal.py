"""Orthogonal weights, which keep the length of every signal and not only the average."""

import dataclasses
import math
from typing import Any

import numpy as np

from keras_initkit import _arguments, gains
from keras_initkit._activation import Activation
from keras_initkit.initializers.base import KernelInitializer, register
from keras_initkit.initializers.kernels import Kernel
from keras_initkit.initializers.matrices import orthogonal_blocks
from keras_initkit.initializers.sampling import Array


class _Orthogonal(KernelInitializer):
    def __init__(
        self,
        gain: float = 1.0,
        seed: int | None = None,
        activation: Activation | float = "linear",
        **kernel: Any,
    ) -> None:
        super().__init__(seed, activation, **kernel)
        self.gain = _arguments.positive_number("gain", gain)

    def get_config(self) -> dict[str, Any]:
        return {"gain": self.gain} | super().get_config()

    def _fill(self, kernel: Kernel, shape: tuple[int, ...], dtype: str, **structure: Any) -> Array:
        if len(shape) < 2:
            remedy = f'{type(self).__name__} needs two axes. For a bias, use "zeros".'
            raise _arguments.invalid("shape", shape, remedy)
        if not all(shape):
            return np.empty(shape, dtype)
        matrices = orthogonal_blocks(kernel.blocks(shape), dtype, self.seed, **structure)
        matrices *= self.gain * self.activation_gain * math.sqrt(kernel.spread(shape))
        return kernel.arrange(matrices, shape)


@register
class Orthogonal(_Orthogonal):
    """`gain` times a uniformly random orthogonal matrix (Saxe et al. 2014).

    It has a row for each input and tap of the window. Whichever of rows and columns are fewer are
    orthonormal.

    >>> import keras
    >>> weights = keras.ops.convert_to_numpy(Orthogonal(seed=0)((5, 3)))
    >>> np.allclose(weights.T @ weights, np.eye(3), atol=1e-6)
    True

    Args:
        gain: A positive factor.
        seed: An integer, or None for a fresh draw at each call.
        activation: The one that feeds the layer, whose gain is a further factor.
        blocks: How many matrices stand side by side: 4 for the gates of an LSTM, 3 for a GRU.
        **kernel: `layout`, `groups` and `strides`, for a convolution that is not a plain one.
    """

    def __init__(
        self,
        gain: float = 1.0,
        seed: int | None = None,
        activation: Activation | float = "linear",
        blocks: int = 1,
        **kernel: Any,
    ) -> None:
        super().__init__(gain, seed, activation, **kernel)
        self.blocks = _arguments.integer("blocks", blocks, minimum=1, remedy="Pass the number of gates.")
        if self.blocks > 1 and (self.kernel.layout != "standard" or self.input_axes is not None):
            raise _arguments.invalid("blocks", blocks, "Only a kernel of the standard layout has gates.")

    def draw(self, shape: tuple[int, ...], dtype: str) -> Array:
        gated = dataclasses.replace(self.kernel, groups=self.kernel.groups * self.blocks)
        return self._fill(gated, shape, dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"blocks": self.blocks}


@register
class DeltaOrthogonal(_Orthogonal):
    """A convolution that starts as an orthogonal matrix applied at each position (Xiao et al. 2018).

    Only the central tap is filled, so padding takes nothing from the signal. Any channel counts
    work. Its arguments are those of `Orthogonal`, without `blocks`.

    >>> import keras
    >>> weights = keras.ops.convert_to_numpy(DeltaOrthogonal(seed=0)((3, 8, 4)))
    >>> np.square(weights).sum(axis=(1, 2)).round(3)
    array([0., 4., 0.], dtype=float32)
    """

    def draw(self, shape: tuple[int, ...], dtype: str) -> Array:
        return self._fill(self.kernel, shape, dtype, delta=True)


@register
class LooksLinear(_Orthogonal):
    """`[[U, -U], [-U, U]]` for an orthogonal `U` (Balduzzi et al. 2017).

    Units come in pairs `f(z), f(-z)`, and the next layer takes their difference. For ReLU, GELU
    and SiLU that is `z` again, so a stack of any depth starts out linear. In a convolution only the
    central tap is filled. Of an odd width, the unit without a partner starts out unread.

    >>> import keras
    >>> layers = [keras.layers.Dense(8, "relu", kernel_initializer=LooksLinear()) for _ in range(100)]
    >>> y = keras.ops.convert_to_numpy(keras.Sequential(layers)(np.eye(1, 8) * 3))
    >>> round(float(np.linalg.norm(y)), 3)
    3.0

    Args:
        gain: A positive factor.
        seed: An integer, or None for a fresh draw at each call.
        activation: The one that feeds the layer. Its gain is that of `f(z) - f(-z)`.
        mirror: `"outputs"` for a first layer, whose inputs are not pairs, `"inputs"` for a last
            one, and `"both"` in between.
        **kernel: `layout`, `groups` and `strides`, for a convolution that is not a plain one.
    """

    def __init__(
        self,
        gain: float = 1.0,
        seed: int | None = None,
        activation: Activation | float = "relu",
        mirror: str = "both",
        **kernel: Any,
    ) -> None:
        super().__init__(gain, seed, activation, **kernel)
        self.mirror = _arguments.one_of("mirror", mirror, ("inputs", "outputs", "both"))

    def draw(self, shape: tuple[int, ...], dtype: str) -> Array:
        blocks = self.kernel.blocks(shape)  # A single input or output has nothing to be paired with.
        pairs = (
            self.mirror != "outputs" and blocks.inputs > 1,
            self.mirror != "inputs" and blocks.outputs > 1,
        )
        return self._fill(self.kernel, shape, dtype, delta=True, pairs=tuple(map(int, pairs)))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mirror": self.mirror}

    def _gain_of(self, activation: Activation) -> float:
        return gains.mirrored_gain(activation)
