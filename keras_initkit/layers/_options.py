"""Activations, initializers, regularizers and constraints, told apart by the argument's name."""

from typing import Any

import keras

from keras_initkit import _arguments

_MODULES = {
    "activation": keras.activations,
    "initializer": keras.initializers,
    "regularizer": keras.regularizers,
    "constraint": keras.constraints,
}


def resolve(**arguments: Any) -> dict[str, Any]:
    """Look up each option as Keras would, but name the argument on failure. Others pass through."""
    for name, value in arguments.items():
        kind = name.rpartition("_")[2]
        if kind not in _MODULES:
            continue
        try:
            arguments[name] = _MODULES[kind].get(value)
        except (TypeError, ValueError) as error:
            remedy = f"Pass the name of a Keras {kind}, or a callable."
            raise _arguments.invalid(name, value, remedy) from error
    return arguments


def serialize(**options: Any) -> dict[str, Any]:
    return {name: _MODULES[name.rpartition("_")[2]].serialize(value) for name, value in options.items()}
