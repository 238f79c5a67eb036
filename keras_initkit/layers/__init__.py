"""The layers that Keras lacks. Importing this package registers them for loading."""

from keras_initkit.layers.folding import fold_weight_normalization
from keras_initkit.layers.highway import Highway
from keras_initkit.layers.layer_norm_cells import (
    LayerNormGRUCell,
    LayerNormLSTMCell,
    LayerNormSimpleRNNCell,
)
from keras_initkit.layers.weight_normalization import WeightNormalization

__all__ = [
    "Highway",
    "LayerNormGRUCell",
    "LayerNormLSTMCell",
    "LayerNormSimpleRNNCell",
    "WeightNormalization",
    "fold_weight_normalization",
]
