"""Taking weight normalization out of a trained model."""

from typing import Any

import keras

from keras_initkit import _arguments, _keras_private
from keras_initkit.layers.weight_normalization import WeightNormalization


def fold_weight_normalization(model: Any) -> Any:
    """A copy of `model` with a plain layer for each `WeightNormalization`, and the same outputs.

    The copy shares no weights with `model`, and is not compiled.

    >>> model = keras.Sequential([keras.Input((3,)), WeightNormalization(keras.layers.Dense(2))])
    >>> type(fold_weight_normalization(model).layers[0]).__name__
    'Dense'

    Args:
        model: A built Sequential or Functional model. In a subclassed one, replace each wrapper
            with its `fold()`.
    """
    if not isinstance(model, keras.Sequential | keras.Function) or not model.built:
        remedy = "Pass a built Sequential or Functional model. Elsewhere, call fold() on each wrapper."
        raise _arguments.invalid("model", model, remedy)
    copies = []

    def clone(operation: Any) -> Any:
        if isinstance(operation, WeightNormalization):
            return operation.fold()
        if isinstance(operation, keras.layers.TimeDistributed):
            config = keras.layers.Layer.get_config(operation)
            return keras.layers.TimeDistributed(clone(operation.layer), **config)
        if isinstance(operation, keras.Sequential | keras.Function):
            return keras.models.clone_model(operation, clone_function=clone)
        copy = type(operation).from_config(operation.get_config())
        if isinstance(operation, keras.layers.Layer):
            _refuse_hidden_wrappers(operation)
            copies.append((copy, operation))
        return copy

    folded = clone(model)
    for copy, original in copies:
        if not copy.built:
            copy.build_from_config(original.get_build_config())
        copy.set_weights(original.get_weights())
    return folded


def _refuse_hidden_wrappers(layer: Any) -> None:
    for inner in _keras_private.all_layers(layer):
        if isinstance(inner, WeightNormalization):
            raise ValueError(
                f"{inner.name!r} can't be folded: {layer.name!r} calls it from its own code. "
                "Replace it there with its fold()."
            )
