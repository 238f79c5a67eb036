"""Methods that tf-keras dropped, and its warnings that TF1's own API is deprecated."""

import re
import warnings
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf
from tf_keras.src.engine import base_layer_v1, training, training_v1
from tf_keras.src.engine.base_layer import Layer
from tf_keras.src.engine.sequential import Sequential
from tf_keras.src.layers.rnn import legacy_cells
from tf_keras.src.legacy_tf_layers import base, convolutional, core, normalization, pooling
from tf_keras.src.optimizers.legacy import optimizer_v2
from tf_keras.src.saving import saving_api

_DEPRECATED = re.compile(
    r"(The )?`\S+` (argument )?(is deprecated|will be removed)|You are saving .* as an HDF5"
)


def _warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 1) -> None:
    if not _DEPRECATED.match(message):
        warnings.warn(message, category, stacklevel=stacklevel + 1)


# These modules call TF1's own API deprecated. A warnings filter would not last: test runners reset those.
_LAYERS = (base, base_layer_v1, convolutional, core, legacy_cells, normalization, pooling)
for _module in (*_LAYERS, optimizer_v2, saving_api, training, training_v1):
    _module.warnings = SimpleNamespace(warn=_warn)
tf.get_logger().addFilter(lambda record: not str(record.msg).startswith("`tf.nn.rnn_cell."))


def _predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    scores = model.predict(x, batch_size, verbose)
    return scores.argmax(-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")


# Methods that were dropped. Adding them changes nothing for newer code.
Layer.apply = lambda self, inputs, *args, **kwargs: self(inputs, *args, **kwargs)
Sequential.predict_classes = _predict_classes
Sequential.predict_proba = lambda model, x, batch_size=32, verbose=0: model.predict(x, batch_size, verbose)
