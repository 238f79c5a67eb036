"""Which models `initialize` has set anew, so that a monitor drops what it found in their old weights."""

import weakref
from typing import Any

from keras_initkit import _keras_private

_restarted: weakref.WeakSet[Any] = weakref.WeakSet()


def announce(model: Any) -> None:
    _restarted.add(model)


def take(model: Any) -> bool:
    """Whether `model` or a part of it was announced since the last call."""
    restarted = [layer for layer in _keras_private.all_layers(model) if layer in _restarted]
    _restarted.difference_update(restarted)
    return bool(restarted)
