"""The kernels that weight normalization can reach in a layer."""

from collections.abc import Iterator
from typing import Any

from keras import layers

from keras_initkit import _keras_private
from keras_initkit.initializers.kernels import Kernel
from keras_initkit.initializers.layouts import kernels_of

_CONTAINERS = (layers.RNN, layers.StackedRNNCells, layers.Bidirectional, layers.TimeDistributed)
_UNIT_AXES = {"standard": (-1,), "transposed": (-2,), "depthwise": (-2, -1)}

PLAIN_CELLS = (layers.SimpleRNNCell, layers.GRUCell, layers.LSTMCell)


def owners(layer: Any) -> Iterator[Any]:
    """The layers in `layer` that may hold kernels: itself, or the cells and layers that it runs."""
    if isinstance(layer, _CONTAINERS):
        for sublayer in _keras_private.sublayers(layer):
            yield from owners(sublayer)
    else:
        yield layer


def is_cell(layer: Any) -> bool:
    return hasattr(layer, "state_size") and not isinstance(layer, layers.RNN)


def is_dense_or_convolution(layer: Any) -> bool:
    return not isinstance(layer, layers.EinsumDense) and bool(kernels_of(layer))


def is_supported(owner: Any) -> bool:
    return is_cell(owner) or isinstance(owner, layers.EinsumDense) or is_dense_or_convolution(owner)


def kernels(owner: Any) -> Iterator[tuple[Any, tuple[int, ...]]]:
    """Each kernel of a built layer, with the axes that run along one unit's weights."""
    layouts = {"kernel": Kernel(), "recurrent_kernel": Kernel()} if is_cell(owner) else kernels_of(owner)
    for variable in _keras_private.own_weights(owner):
        if kernel := layouts.get(variable.name):
            axes = range(len(variable.shape))
            units = [axes[axis] for axis in _UNIT_AXES[kernel.layout]]
            summed = [axis for axis in axes if axis not in units]
            yield variable, tuple(summed if kernel.input_axes is None else kernel.input_axes)
