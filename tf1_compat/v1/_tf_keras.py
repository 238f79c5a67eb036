"""Where tf-keras has drifted from 1.15's layers in names or in numbers, this undoes it, inside graphs only.

It changes the classes themselves, so that it also reaches the layers that `load_model` and
`keras.applications` create.
"""

import functools
import inspect
import re
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tf_keras.api._v1 import keras
from tf_keras.src import backend, losses
from tf_keras.src.engine import base_layer_v1, training, training_v1
from tf_keras.src.engine.base_layer import Layer
from tf_keras.src.engine.sequential import Sequential
from tf_keras.src.layers.normalization.batch_normalization import BatchNormalizationBase
from tf_keras.src.layers.rnn import legacy_cells
from tf_keras.src.layers.rnn.base_rnn import RNN
from tf_keras.src.layers.rnn.legacy_cells import GRUCell, LayerRNNCell, LSTMStateTuple, RNNCell
from tf_keras.src.legacy_tf_layers import base, convolutional, core, normalization, pooling
from tf_keras.src.preprocessing import image
from tf_keras.src.utils import generic_utils

from tf1_compat._tensorflow import in_tf1_graph
from tf1_compat.v1._core import MIN_FUSED_EPSILON

__all__ = ["GRUCell", "LSTMStateTuple", "LayerRNNCell", "RNNCell"]

Function = Callable[..., Any]


def _in_graphs(owner: Any, name: str, *exporters: Any) -> Callable[[Function], None]:
    """In graphs, `owner.name(...)` becomes `replacement(original, ...)`, in `exporters` too."""

    def install(replacement: Function) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def switch(*args: Any, **kwargs: Any) -> Any:
            if not in_tf1_graph():
                return original(*args, **kwargs)
            return replacement(original, *args, **kwargs)

        setattr(owner, name, switch)
        for module in exporters:
            for alias in dir(module):
                if getattr(module, alias) is original:
                    setattr(module, alias, switch)

    return install


@_in_graphs(BatchNormalizationBase, "build")
def _fuse_only_images(build: Function, layer: Any, input_shape: Any) -> None:
    """The fused kernel corrects the moving variance, and 1.15 had none for five axes."""
    if tf.TensorShape(input_shape).ndims == 5:
        layer.fused = False
    build(layer, input_shape)
    if layer.fused:
        layer.epsilon = max(layer.epsilon, MIN_FUSED_EPSILON)


@_in_graphs(RNN, "build")
def _name_weights_after_the_layer(build: Function, layer: Any, input_shape: Any) -> None:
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


@_in_graphs(generic_utils, "to_snake_case")
def _break_before_a_digit(snake_case: Function, name: str) -> str:
    """1.15 also broke a class name before a capital and a digit: `conv_lst_m2d`."""
    return snake_case(re.sub(r"(?<=[A-Z])(?=[A-Z]\d)", "_", name))


@_in_graphs(losses, "cosine_similarity", keras.losses, keras.metrics)
def _positive_cosine(cosine: Function, *args: Any, **kwargs: Any) -> Any:
    return -cosine(*args, **kwargs)


@_in_graphs(backend, "batch_dot", keras.backend)
def _batch_over_all_leading_axes(batch_dot: Function, x: Any, y: Any, axes: Any = None) -> Any:
    """Past three axes it was `matmul`. Today only the first axis is the batch, and the rest multiply out."""
    rank, missing = backend.ndim(y), backend.ndim(y) - backend.ndim(x)
    if rank <= 3 or missing < 0:
        return batch_dot(x, y, axes)
    first, second = np.broadcast_to([rank - missing - 1, rank - 2] if axes is None else axes, 2)
    product = tf.matmul(x[(..., *[None] * missing)], y, bool(first != rank - 1), bool(second == rank - 1))
    return tf.squeeze(product, list(range(rank - missing - 1, rank - 1))) if missing else product


@_in_graphs(image, "transform_matrix_offset_center")
def _shift_rows_by_tx(centered: Function, matrix: Any, height: int, width: int) -> Any:
    """tf-keras goes on to exchange rows and columns, so `height_shift_range` would shift the width."""
    return centered(matrix, height + 2, width + 2)[np.ix_([1, 0, 2], [1, 0, 2])]  # 1.15's centre was 1 off


@_in_graphs(image, "apply_affine_transform", keras.preprocessing.image)
def _channels_last(transform: Function, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(transform).bind(*args, **kwargs).arguments
    return transform(**{"row_axis": 0, "col_axis": 1, "channel_axis": 2} | given)


_DEPRECATED = re.compile(r"`\S+` (is deprecated|will be removed)")


def _warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    if not _DEPRECATED.match(message):
        warnings.warn(message, category, stacklevel=stacklevel + 1)


# These modules call TF1's own API deprecated. A warnings filter would not last: test runners reset those.
_LAYERS = (base, base_layer_v1, convolutional, core, legacy_cells, normalization, pooling)
for _module in (*_LAYERS, training, training_v1):
    _module.warnings = SimpleNamespace(warn=_warn)
tf.get_logger().addFilter(lambda record: not str(record.msg).startswith("`tf.nn.rnn_cell."))


def _predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size, verbose)
    return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")


# Methods that were dropped. Adding them changes nothing for newer code.
Layer.apply = lambda layer, *args, **kwargs: layer(*args, **kwargs)
Sequential.predict_classes = _predict_classes
Sequential.predict_proba = lambda model, x, batch_size=32, verbose=0: model.predict(x, batch_size, verbose)
