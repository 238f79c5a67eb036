"""Dense layers and convolutions: `activation(kernel applied to x + bias)`."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers

from keras_initkit import _keras_private
from keras_initkit._patching import replaced
from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.parts.base import Part, Run, Target, View, mean_square, to_host
from keras_initkit.initialization.principal import towards_principal_axes
from keras_initkit.initializers import sampling
from keras_initkit.initializers.kernels import Kernel
from keras_initkit.initializers.layouts import kernels_of
from keras_initkit.initializers.matrices import orthogonal_blocks
from keras_initkit.initializers.sampling import Array


class Linear(Part):
    def __init__(self, layer: Any, path: str, is_free: Callable[[Any], bool]) -> None:
        super().__init__(layer, path, is_free)
        self.kernels = [(self.weights[name], kernel) for name, kernel in kernels_of(layer).items()]
        self._bias: Any = self.weights.get("bias")
        # A separable convolution's last kernel, the pointwise one, is what makes its units.
        self._variable, kernel = self.kernels[-1]
        self.groups, _, _, outputs = kernel.blocks(self._variable.shape)
        self.units = self.groups * outputs
        self._has_channels = True
        if isinstance(layer, layers.EinsumDense):
            self._read_equation(*_keras_private.einsum_labels(layer))

    @property
    def drawn(self) -> bool:
        return super().drawn and self._is_free(self._variable)

    @property
    def can_mirror(self) -> bool:
        """A depthwise kernel mixes no channels. It passes pairs on only into its own pointwise one."""
        mixes_channels = self._has_channels and self.kernels[-1][1].layout != "depthwise"
        is_all_ours = all(self._is_free(variable) for variable, _ in self.kernels)
        return mixes_channels and is_all_ours and getattr(self.layer, "depth_multiplier", 1) == 1

    @property
    def _has_free_bias(self) -> bool:
        return self._bias is not None and self._is_free(self._bias)

    @property
    def _has_kept_bias(self) -> bool:
        return self._bias is not None and not self._is_free(self._bias)

    def _variance(self, draft: Draft, target: Target) -> float:
        """The variance of the sums without the bias. A prior at the output must not drown in them."""
        if self._has_kept_bias and not target.is_hidden:
            return target.variance / (1 + mean_square(draft.get(self._bias)))
        return target.variance

    def _read_equation(self, inputs: str, kernel: str, output: str) -> None:
        summed, made = ("".join(axis for axis in kernel if axis not in other) for other in (output, inputs))
        self._has_channels = bool(summed and made) and len(summed + made) == len(kernel)
        self._has_channels &= inputs.endswith(summed) and output.endswith(made)
        if self._has_channels:
            self.reads, self.writes = View(len(summed)), View(len(made))

    def activate(self, z: Any) -> Any:
        return z if self.layer.activation is None else self.layer.activation(z)

    def reset(self, draft: Draft) -> None:
        if self._has_free_bias:
            draft.set(self._bias, 0.0)

    def draw(self, draft: Draft, target: Target) -> None:
        offset = target.input_offset
        incoming = target.input_mean_square + (0.0 if self.can_centre else offset**2)
        for variable, kernel in self.kernels[:-1]:
            draft.set(variable, kernel.arrange(self._blocks(draft, variable, kernel, target), variable.shape))
        variable, kernel = self.kernels[-1]
        blocks = self._blocks(draft, variable, kernel, target)
        blocks *= math.sqrt(self._variance(draft, target) / incoming)
        draft.set(variable, kernel.arrange(blocks, variable.shape))
        if offset and self.can_centre:
            for first, _ in self.kernels[:-1]:  # Each channel's offset has been through its own window.
                gains = draft.get(first).reshape(-1, blocks.shape[1]).sum(axis=0)
                blocks = blocks * gains[:, None]
            sums = blocks.sum(axis=1) / kernel.spread(variable.shape)
            draft.set(self._bias, -offset * sums.reshape(self._bias.shape))

    def _blocks(self, draft: Draft, variable: Any, kernel: Kernel, target: Target) -> Array:
        """A matrix for each group, which gives the average unit the variance of its inputs."""
        sizes = groups, window, inputs, outputs = kernel.blocks(variable.shape)
        taps, stride = math.prod(window), kernel.stride(variable.shape)
        if not target.orthogonal:
            blocks = self._normal(draft, variable, 1.0).reshape(groups, taps * inputs, outputs)
        else:
            is_last = variable is self._variable
            # One tap would skip most of a strided layer's input, and can't fill a wider layer.
            fits = stride == 1 and outputs <= inputs
            delta = target.delta and self.can_mirror and (fits or not is_last)
            pairs = (target.input_pairs, target.output_pairs) if is_last else (0, 0)
            seed = draft.seed_for(variable)
            blocks = orthogonal_blocks(sizes, variable.dtype, seed, delta=delta, pairs=pairs)
            if delta and inputs == 1:  # A depthwise tap of -1 would break a pair, or shut off a ReLU.
                blocks = np.abs(blocks)
            if delta and getattr(self.layer, "padding", None) == "causal":  # The last tap is the present.
                blocks = np.roll(blocks, taps // 2 * inputs, axis=1)
        blocks *= math.sqrt(kernel.spread(variable.shape) / (mean_square(blocks) * taps * inputs))
        return blocks

    def calibrate(self, draft: Draft, target: Target, x: Any, run: Run) -> Any:
        if target.input_offset:
            self.reset(draft)
        if target.principal and isinstance(self.layer, layers.Dense):
            inputs = self._rows(to_host(x), self.reads, x)
            draft.set(self._variable, towards_principal_axes(draft.get(self._variable), inputs))
        without_bias = draft.zeroed(self._bias) if self._has_kept_bias else contextlib.nullcontext()
        with replaced(self.layer, "activation", None), without_bias:
            sums = run()
        z = to_host(sums)
        rows = self._rows(z, self.writes, x)
        if target.centre and self.can_centre and len(rows) >= 8:
            means = rows.mean(axis=0, dtype="float64").astype(z.dtype)
            if mean_square(rows - means) > 1e-10 * mean_square(means):
                rows, z = rows - means, z - self.writes.fill(means[None], z.shape)
                draft.set(self._bias, -means.reshape(self._bias.shape))
        found = mean_square(rows - rows.mean() if target.about_mean else rows)
        scale = math.sqrt(self._variance(draft, target) / found) if found else 1.0
        draft.set(self._variable, draft.get(self._variable) * scale)
        if self._has_free_bias:
            draft.set(self._bias, draft.get(self._bias) * scale)
        elif self._has_kept_bias:  # `z` lacks it.
            return run()
        return self.activate(sampling.to_tensor(z * scale, keras.backend.standardize_dtype(sums.dtype)))

    @property
    def can_centre(self) -> bool:
        return self._has_channels and self._has_free_bias and math.prod(self._bias.shape) == self.units
