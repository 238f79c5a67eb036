"""The rule for each kind of layer."""

from typing import Any

from keras import layers

from keras_initkit import _keras_private
from keras_initkit import layers as own_layers
from keras_initkit.initialization.parts.base import Part, Run, Target, View, to_host
from keras_initkit.initialization.parts.custom import Custom, Vectors, mixes, normalizes
from keras_initkit.initialization.parts.gated import Highway, Recurrent
from keras_initkit.initialization.parts.linear import Linear
from keras_initkit.initialization.parts.simple import Activation, Norm, Scores, Slopes, Table
from keras_initkit.initializers.layouts import kernels_of

__all__ = ["Activation", "Linear", "Norm", "Part", "Run", "Table", "Target", "View", "kind_of", "to_host"]

_KINDS: list[tuple[Any, type[Part]]] = [
    (layers.RNN, Recurrent),
    (layers.Embedding, Table),
    (layers.BatchNormalization | layers.LayerNormalization | layers.GroupNormalization, Norm),
    (layers.RMSNormalization, Norm),
    (layers.Activation | layers.ReLU, Activation),
    (layers.PReLU, Slopes),
    (layers.Attention, Scores),
    (own_layers.Highway, Highway),
]


def kind_of(layer: Any) -> type[Part] | None:
    """The class that knows how to set the weights of `layer`, if any does."""
    if layer.quantization_mode or not layer.built:
        return None
    for known, kind in _KINDS:
        if isinstance(layer, known):
            return kind
    if kernels_of(layer) and type(layer).call.__module__.startswith("keras."):
        return Linear
    # A block's output can't be scaled through its own weights alone. A cell belongs to its RNN.
    is_block = any(sublayer.weights for sublayer in _keras_private.sublayers(layer))
    if is_block or hasattr(layer, "state_size"):
        return None
    if any(map(mixes, _keras_private.own_weights(layer))):
        return Custom
    return Vectors if normalizes(layer) else None
