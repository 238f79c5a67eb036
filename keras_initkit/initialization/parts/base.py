"""A layer as `initialize` sees it: weights to draw, and a call by which to scale them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initialization.draft import Draft
from keras_initkit.initializers import sampling
from keras_initkit.initializers.base import KernelInitializer
from keras_initkit.initializers.kernels import Kernel
from keras_initkit.initializers.sampling import Array
from keras_initkit.signal.batches import DataError
from keras_initkit.signal.moments import mask_fits

Run = Callable[[], Any]  # calls the layer on the input that it was given


@dataclass
class Target:
    """What a layer should do, and what theory says of its input."""

    variance: float = 1.0  # of its output, before the activation
    orthogonal: bool = False
    delta: bool = False  # whether a convolution may use its central tap alone
    input_pairs: int = 0  # in how many runs a group's units are mirrored, if they are
    output_pairs: int = 0
    centre: bool = False  # whether the bias cancels the mean of the input
    principal: bool = False  # whether a layer that narrows its input should keep what varies most
    about_mean: bool = False  # whether `variance` is about the output's mean, and not about 0
    input_mean_square: float = 1.0  # about `input_offset`
    input_offset: float = 0.0
    is_hidden: bool = False  # whether the next layer reads its output, through an activation alone
    tied: bool = False  # whether other layers use its weights too
    peers: int = 1  # how many layers of its kind the model has


class View(NamedTuple):
    """Where a tensor has its channels: in its last few `axes`, or `first` after the batch."""

    axes: int = 1
    first: bool = False

    def channels(self, shape: Sequence[int]) -> int:
        return shape[1] if self.first else math.prod(shape[-self.axes :])

    def channels_last(self, x: Array) -> Array:
        return np.moveaxis(x, 1, -1) if self.first else x.reshape(*x.shape[: -self.axes], -1)

    def fill(self, values: Array, shape: Sequence[int]) -> Array:
        """A tensor of `shape` that has, at every position, a row of `values` for each example."""
        rows = np.repeat(values, shape[0] // len(values), axis=0)
        positions = math.prod(shape) // rows.size
        return np.repeat(rows, positions, axis=1 if self.first else 0).reshape(shape)


class Part:
    """By default it has no kernel, and so nothing to draw or measure."""

    watched = True  # If not, passes leave its calls alone, and it counts as wiring between other layers.

    def __init__(self, layer: Any, path: str, is_free: Callable[[Any], bool]) -> None:
        self.layer, self.path = layer, path
        self.weights = {variable.name: variable for variable in _keras_private.own_weights(layer)}
        self.kernels: list[tuple[Any, Kernel]] = []
        self.reads = self.writes = View(first=getattr(layer, "data_format", None) == "channels_first")
        self._is_free = is_free  # whether a weight is ours to set

    @property
    def layers(self) -> list[Any]:
        """The layers whose weights it sets."""
        return [self.layer]

    @property
    def frozen(self) -> bool:
        """With a frozen kernel, as under LoRA, the rest must stay too."""
        return not (self.layer.trainable and all(variable.trainable for variable, _ in self.kernels))

    @property
    def drawn(self) -> bool:
        """Whether its kernels are ours to draw and scale."""
        is_free = not self.kernels or any(self._is_free(variable) for variable, _ in self.kernels)
        return is_free and not self.frozen

    def activate(self, z: Any) -> Any:
        """The layer's output, given what the `Target` is about."""
        return z

    def reset(self, draft: Draft) -> None:
        """Set the weights that depend on nothing else, such as biases and recurrent kernels."""

    def draw(self, draft: Draft, target: Target) -> None:
        """Set the other weights from theory."""

    def draw_plainly(self, draft: Draft, kind: Callable[..., KernelInitializer]) -> None:
        """As `draw`, but with the kernels from an initializer of this `kind`."""
        if not self.kernels:
            self.draw(draft, Target())
        for variable, kernel in self.kernels:
            # A separable convolution has two kernels, but one activation to make up for.
            gain = {"activation": "linear"} if variable.name == "depthwise_kernel" else {}
            initializer = kind(seed=draft.seed_for(variable), **gain, **kernel.get_config())
            draft.set(variable, initializer.draw(tuple(variable.shape), variable.dtype))

    def calibrate(self, draft: Draft, target: Target, x: Any, run: Run) -> Any:
        """Correct the scale of what was drawn by measuring it on `x`, and return the outputs."""
        return run()

    def _normal(self, draft: Draft, variable: Any, variance: float) -> Array:
        dtype, seed = sampling.working_dtype(variable.dtype), draft.seed_for(variable)
        return sampling.draw("truncated_normal", tuple(variable.shape), math.sqrt(variance), dtype, seed)

    def _rows(self, values: Array, view: View, x: Any) -> Array:
        """`values` with a row for each position that the mask of `x` keeps."""
        if not np.isfinite(values).all():
            raise DataError(f"The signal is NaN or infinite at {self.path!r}, so nothing was initialized.")
        values, mask = view.channels_last(values), _keras_private.get_mask(x)
        if mask_fits(values, mask) and (keep := keras.ops.convert_to_numpy(mask).astype(bool)).any():
            values = values[np.broadcast_to(keep, values.shape[: keep.ndim])]
        return values.reshape(-1, values.shape[-1])

    def _input_mean_square(self, x: Any) -> float:
        """That of `x`, or 1 if it holds ids, or nothing but zeros."""
        is_float = keras.backend.is_float_dtype(x.dtype)
        return (is_float and mean_square(self._rows(to_host(x), self.reads, x))) or 1.0


def to_host(x: Any) -> Array:
    values = np.atleast_1d(keras.ops.convert_to_numpy(x))
    return values.astype(sampling.working_dtype(values.dtype.name), copy=False)


def mean_square(values: Array) -> float:
    return float(np.einsum("i,i", values.ravel(), values.ravel(), dtype="float64")) / values.size
