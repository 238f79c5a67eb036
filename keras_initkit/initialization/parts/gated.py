"""Recurrent and highway layers. Their outputs are bounded, so their gates are scaled by their input."""

import math
from typing import Any

import keras
import numpy as np


from keras_initkit import _keras_private
from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.parts.base import Part, Run, Target
from keras_initkit.initializers import Orthogonal
from keras_initkit.initializers.kernels import Kernel


class _Gated(Part):
    _input_kernels: list[Any]

    def calibrate(self, draft: Draft, target: Target, x: Any, run: Run) -> Any:
        scale = math.sqrt(target.input_mean_square / self._input_mean_square(x))
        for variable in self._input_kernels:
            draft.set(variable, draft.get(variable) * scale)
        return run()


class Recurrent(_Gated):
    """An `RNN` whose cells have a `kernel` and a `recurrent_kernel`, with their gates side by side."""

    def __init__(self, layer: Any, path: str, *, selected: bool) -> None:
        super().__init__(layer, path, selected=selected)
        cells = getattr(layer.cell, "cells", [layer.cell])
        self._cells = [cell for cell in cells if hasattr(cell, "kernel") and hasattr(cell, "recurrent_kernel")]
        self._input_kernels = [cell.kernel for cell in cells[:1] if cell in self._cells]
        self.recurrent_kernels = [cell.recurrent_kernel for cell in self._cells]
        for cell in self._cells:
            units, columns = cell.recurrent_kernel.shape[-2:]
            gates = Kernel(groups=1 if columns % units else columns // units)
            self.kernels += [(cell.kernel, gates), (cell.recurrent_kernel, gates)]

    def reset(self, draft: Draft) -> None:
        for cell in self._cells:
            for variable in _keras_private.own_weights(cell):
                if variable.trainable and variable.name.endswith("gamma"):
                    draft.set(variable, keras.ops.convert_to_numpy(cell.gamma_initializer(variable.shape)))
                elif variable.trainable and variable.name.endswith(("beta", "bias")):
                    draft.set(variable, self._bias(draft, cell, variable))

    def _bias(self, draft: Draft, cell: Any, variable: Any) -> Any:
        bias = np.zeros(variable.shape)
        if variable.name == "bias":
            # A normalized cell asks for a random bias, which keeps blank steps from a state of 0.
            bias += self._normal(draft, variable, getattr(getattr(cell, "bias_initializer", 0), "stddev", 0) ** 2)
            if getattr(cell, "unit_forget_bias", False):
                bias.reshape(4, -1)[1] = 1
        return bias

    def draw(self, draft: Draft, target: Target) -> None:
        for variable, gates in self.kernels:
            shape = tuple(variable.shape)
            if any(variable is recurrent for recurrent in self.recurrent_kernels):
                initializer = Orthogonal(seed=draft.seed_for(variable), blocks=gates.groups)
                draft.set(variable, initializer.draw(shape, variable.dtype))
            else:
                incoming = target.input_mean_square if variable is self.kernels[0][0] else 1.0
                draft.set(variable, self._normal(draft, variable, 1 / incoming / gates.fan("fan_in", shape)))


class Highway(_Gated):
    def __init__(self, layer: Any, path: str, *, selected: bool) -> None:
        super().__init__(layer, path, selected=selected)
        self._input_kernels = [layer.kernel, layer.gate_kernel]
        self.kernels = [(variable, Kernel()) for variable in self._input_kernels]

    def reset(self, draft: Draft) -> None:
        draft.set(self.layer.bias, 0.0)
        draft.set(self.layer.gate_bias, self.layer.initial_gate_bias)

    def draw(self, draft: Draft, target: Target) -> None:
        for variable in self._input_kernels:
            draft.set(variable, self._normal(draft, variable, 1 / target.input_mean_square / len(variable.value)))
        # Each gate takes its share from the signal, so together they must open no more than a little.
        draft.set(self.layer.gate_bias, min(self.layer.initial_gate_bias, -math.log(4 * target.peers)))
