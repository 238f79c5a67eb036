"""Where tf-keras has drifted from 1.15's layers in names or in numbers, this undoes it, inside graphs only.

It changes the classes themselves, so that it also reaches the layers that `load_model` and
`keras.applications` create.
"""

import functools
import re
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf
from tf_keras.src.engine import base_layer_v1, training_v1
from tf_keras.src.engine.base_layer import Layer
from tf_keras.src.engine.sequential import Sequential
from tf_keras.src.layers.normalization.batch_normalization import BatchNormalizationBase
from tf_keras.src.layers.rnn import legacy_cells
from tf_keras.src.layers.rnn.base_rnn import RNN
from tf_keras.src.layers.rnn.legacy_cells import GRUCell, LayerRNNCell, LSTMStateTuple, RNNCell
from tf_keras.src.legacy_tf_layers import base, convolutional, core, normalization, pooling
from tf_keras.src.utils import generic_utils

from tf1_compat.v1._core import MIN_FUSED_EPSILON

__all__ = ["GRUCell", "LSTMStateTuple", "LayerRNNCell", "RNNCell"]

Build = Callable[[Any, Any], None]


def _builds_in_graphs(layer_class: Any) -> Callable[[Callable[[Build, Any, Any], None]], None]:
    def install(replacement: Callable[[Build, Any, Any], None]) -> None:
        original = layer_class.build

        @functools.wraps(original)
        def build(self: Any, input_shape: Any) -> None:
            if tf.executing_eagerly_outside_functions():
                original(self, input_shape)
            else:
                replacement(original, self, input_shape)

        layer_class.build = build

    return install


@_builds_in_graphs(BatchNormalizationBase)
def _fuse_only_images(build: Build, layer: Any, input_shape: Any) -> None:
    """The fused kernel corrects the moving variance, and 1.15 had none for five axes."""
    if tf.TensorShape(input_shape).ndims == 5:
        layer.fused = False
    build(layer, input_shape)
    if layer.fused:
        layer.epsilon = max(layer.epsilon, MIN_FUSED_EPSILON)


@_builds_in_graphs(RNN)
def _name_weights_after_the_layer(build: Build, layer: Any, input_shape: Any) -> None:
    """`lstm/kernel`, and not `lstm/lstm_cell/kernel`. A name that ends in a slash opens no new scope."""
    scope = tf.get_default_graph().get_name_scope()
    names = [
        (cell, cell._name)
        for cell in [layer.cell, *getattr(layer.cell, "cells", [])]
        if hasattr(cell, "_name")
    ]
    try:
        for cell, _ in names:
            cell._name = scope and f"{scope}/"
        build(layer, input_shape)
    finally:
        for cell, name in names:
            cell._name = name


def _default_name(class_name: str, todays_name: Callable[[str], str] = generic_utils.to_snake_case) -> str:
    """1.15 also broke a class name before a capital and a digit: `conv_lst_m2d`."""
    if not tf.executing_eagerly_outside_functions():
        class_name = re.sub(r"(?<=[A-Z])(?=[A-Z]\d)", "_", class_name)
    return todays_name(class_name)


generic_utils.to_snake_case = _default_name


_DEPRECATED = re.compile(r"`\S+` (is deprecated|will be removed)")


def _warn(message: str, *args: Any, stacklevel: int = 1) -> None:
    if not _DEPRECATED.match(message):
        warnings.warn(message, *args, stacklevel=stacklevel + 1)


# These modules serve TF1 alone, and call all of it deprecated. A warnings filter would not last:
# test runners reset those.
for _module in (base, base_layer_v1, convolutional, core, legacy_cells, normalization, pooling, training_v1):
    _module.warnings = SimpleNamespace(warn=_warn)
tf.get_logger().addFilter(lambda record: not str(record.msg).startswith("`tf.nn.rnn_cell."))


def _predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size, verbose)
    return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")


# Methods that were dropped. Adding them changes nothing for newer code.
Layer.apply = lambda layer, *args, **kwargs: layer(*args, **kwargs)
Sequential.predict_classes = _predict_classes
Sequential.predict_proba = lambda model, x, batch_size=32, verbose=0: model.predict(x, batch_size, verbose)
