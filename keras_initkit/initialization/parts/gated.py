"""Recurrent and highway layers. Their gates are bounded, so they are scaled by their input."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.parts.base import Part, Run, Target
from keras_initkit.initializers import Orthogonal
from keras_initkit.initializers.kernels import Kernel
from keras_initkit.initializers.sampling import Array


class _Gated(Part):
    _first: list[Any]  # the kernels that read the layer's input

    def draw(self, draft: Draft, target: Target) -> None:
        for variable, kernel in self.kernels:
            draft.set(variable, self._normal(draft, variable, 1 / kernel.fan("fan_in", variable.shape)))
        self._rescale(draft, target.input_mean_square**-0.5)

    def calibrate(self, draft: Draft, target: Target, x: Any, run: Run) -> Any:
        self._rescale(draft, math.sqrt(target.input_mean_square / self._input_mean_square(x)))
        return run()

    def _rescale(self, draft: Draft, factor: float) -> None:
        for variable in self._first:
            draft.set(variable, draft.get(variable) * factor)


class Recurrent(_Gated):
    """An `RNN` whose cells have a `kernel` and a `recurrent_kernel`, with their gates side by side."""

    def __init__(self, layer: Any, path: str, is_free: Callable[[Any], bool]) -> None:
        super().__init__(layer, path, is_free)
        cells = getattr(layer.cell, "cells", [layer.cell])
        self._cells = [c for c in cells if hasattr(c, "kernel") and hasattr(c, "recurrent_kernel")]
        self._first = [cell.kernel for cell in cells[:1] if cell in self._cells]
        self.kernels = [(cell.kernel, Kernel(groups=_gates(cell))) for cell in self._cells]

    @property
    def layers(self) -> list[Any]:
        return self._cells

    def reset(self, draft: Draft) -> None:
        for cell in self._cells:
            recurrent = cell.recurrent_kernel
            orthogonal = Orthogonal(seed=draft.seed_for(recurrent), blocks=_gates(cell))
            draft.set(recurrent, orthogonal.draw(tuple(recurrent.shape), recurrent.dtype))
            for variable in _keras_private.own_weights(cell):
                if variable.name == "bias":
                    draft.set(variable, self._bias(draft, cell, variable))
                elif variable.name.endswith("beta"):
                    draft.set(variable, 0.0)
                elif variable.name.endswith("gamma") and hasattr(cell, "gamma_initializer"):
                    draft.set(variable, keras.ops.convert_to_numpy(cell.gamma_initializer(variable.shape)))

    def _bias(self, draft: Draft, cell: Any, variable: Any) -> Array:
        # A normalized cell asks for a random bias, which keeps blank steps from a state of 0.
        spread = getattr(getattr(cell, "bias_initializer", None), "stddev", 0.0)
        bias = self._normal(draft, variable, spread**2) if spread else np.zeros(variable.shape)
        if getattr(cell, "unit_forget_bias", False):
            bias.reshape(4, -1)[1] = 1
        return bias


def _gates(cell: Any) -> int:
    units, columns = cell.recurrent_kernel.shape[-2:]
    return 1 if columns % units else columns // units


class Highway(_Gated):
    def __init__(self, layer: Any, path: str, is_free: Callable[[Any], bool]) -> None:
        super().__init__(layer, path, is_free)
        self._first = [layer.kernel, layer.gate_kernel]
        self.kernels = [(variable, Kernel()) for variable in self._first]

    def reset(self, draft: Draft) -> None:
        draft.set(self.layer.bias, 0.0)
        draft.set(self.layer.gate_bias, self.layer.initial_gate_bias)

    def draw(self, draft: Draft, target: Target) -> None:
        super().draw(draft, target)
        # Each gate takes its share from the signal, so together they must open only a little.
        draft.set(self.layer.gate_bias, min(self.layer.initial_gate_bias, -math.log(4 * target.peers)))
