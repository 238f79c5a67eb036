"""The kernels of Keras' own layers, each with what its shape does not say."""

from typing import Any

from keras import layers

from keras_initkit import _keras_private
from keras_initkit.initializers.kernels import Kernel

_CONVOLUTIONS = (layers.Conv1D, layers.Conv2D, layers.Conv3D)
_TRANSPOSED = (layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose)
_DEPTHWISE = (layers.DepthwiseConv1D, layers.DepthwiseConv2D)
_SEPARABLE = (layers.SeparableConv1D, layers.SeparableConv2D)


def kernels_of(layer: Any) -> dict[str, Kernel]:
    """The kernels of a built dense or convolutional layer, by name and in the order of their use."""
    if isinstance(layer, layers.Dense):
        return {"kernel": Kernel()}
    if isinstance(layer, _CONVOLUTIONS):
        return {"kernel": Kernel(groups=layer.groups, strides=layer.strides)}
    if isinstance(layer, _TRANSPOSED):
        return {"kernel": Kernel("transposed", strides=layer.strides)}
    if isinstance(layer, _DEPTHWISE):
        return {"kernel": Kernel("depthwise", strides=layer.strides)}
    if isinstance(layer, _SEPARABLE):
        return {"depthwise_kernel": Kernel("depthwise", strides=layer.strides), "pointwise_kernel": Kernel()}
    if isinstance(layer, layers.EinsumDense):
        inputs, kernel, output = _keras_private.einsum_labels(layer)
        summed, made = (
            [i for i, axis in enumerate(kernel) if axis not in other] for other in (output, inputs)
        )
        return {"kernel": Kernel(input_axes=summed, output_axes=made)}
    return {}
