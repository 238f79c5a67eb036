"""A layer that we know only by how its output answers to the scale of its kernels."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.parts.base import Part, Run, Target, mean_square, to_host
from keras_initkit.initializers.kernels import Kernel
from keras_initkit.initializers.layouts import kernels_of
from keras_initkit.initializers.sampling import Array
from keras_initkit.signal.walk import is_kernel

_BIASES = ("b", "bias", "biases")
_LINEAR = 1.8  # The variance of a layer that doesn't saturate grows at least as the scale to this power.


class Vectors(Part):
    """A custom layer's biases and normalizations, as far as their names give them away."""

    watched = False

    def reset(self, draft: Draft) -> None:
        for variable in _keras_private.own_weights(self.layer):
            if is_bias(self.layer, variable):
                draft.set(variable, 0.0)
            elif normalizes(self.layer):
                if variable.name.endswith(("gamma", "beta")):
                    draft.set(variable, float(variable.name.endswith("gamma")))
                elif variable.name.endswith(("moving_mean", "moving_variance")):
                    draft.set_statistic(variable, float(variable.name.endswith("variance")))


class Custom(Vectors):
    watched = True

    def __init__(self, layer: Any, path: str, is_free: Callable[[Any], bool]) -> None:
        super().__init__(layer, path, is_free)
        inherited = kernels_of(layer)
        self.kernels = [
            (variable, inherited.get(variable.name, Kernel()))
            for variable in _keras_private.own_weights(layer)
            if variable.trainable and mixes(variable)
        ]

    @property
    def drawn(self) -> bool:
        return super().drawn and bool(self.kernels)

    def draw(self, draft: Draft, target: Target) -> None:
        for variable, kernel in self.kernels:
            draft.set(variable, self._normal(draft, variable, 1 / kernel.fan("fan_in", variable.shape)))

    def calibrate(self, draft: Draft, target: Target, x: Any, run: Run) -> Any:
        drawn = [(variable, draft.get(variable)) for variable, _ in self.kernels if draft.is_free(variable)]

        def output_at(scale: float) -> tuple[Any, Array]:
            for variable, values in drawn:
                draft.set(variable, values * scale)
            outputs = run()
            return outputs, to_host(keras.tree.flatten(outputs)[0])

        # What is left with kernels of zero is an offset, or the input coming round a shortcut.
        base = np.nan_to_num(output_at(0)[1], posinf=0, neginf=0)
        shortcut = float(base.var(axis=0).mean())
        wanted = shortcut / (2 * target.peers) if shortcut > 1e-6 * mean_square(base) else target.variance

        def effect_at(scale: float) -> tuple[Any, float]:
            outputs, values = output_at(scale)
            return outputs, mean_square(self._rows(values - base, self.writes, x))

        scale = self._input_mean_square(x) ** (-0.5 / len(drawn))
        (_, halved), (outputs, effect) = effect_at(scale / 2), effect_at(scale)
        # A bounded or normalized output is left with unit variance going in, which suits it.
        if halved and (power := math.log2(effect / halved or 1)) > _LINEAR:
            for _ in range(4):
                if abs(math.log(effect / wanted)) < 0.01:
                    break
                scale *= (wanted / effect) ** (1 / power)
                outputs, effect = effect_at(scale)
        return outputs


def is_bias(layer: Any, variable: Any) -> bool:
    is_held_as_bias = any(getattr(layer, name, None) is variable for name in _BIASES)  # Many go unnamed.
    return variable.name in _BIASES or (is_held_as_bias and not mixes(variable))


def normalizes(layer: Any) -> bool:
    """A lone `gamma` or `beta` may be anything, such as the small gain on a residual branch."""
    names = [variable.name for variable in _keras_private.own_weights(layer)]
    return sum(any(name.endswith(end) for name in names) for end in ("gamma", "beta", "moving_mean")) > 1


def mixes(variable: Any) -> bool:
    """Whether `variable` is a kernel, and not a row of gains or a token that is shaped to broadcast."""
    return is_kernel(variable) and "float" in variable.dtype and math.prod(variable.shape[:-1]) > 1
