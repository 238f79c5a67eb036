"""Follows the order in which a step meets its kernels, to tell a model's body from its head."""

import weakref
from collections.abc import Callable
from typing import Any

import keras

from keras_initkit.signal.layout import Part


class KernelChain:
    def __init__(self, model: Any) -> None:
        self.length = 0
        self._output_names = set(getattr(model, "output_names", ()))
        self._body_length = 0
        self._last_input: Callable[[], Any] = lambda: None  # weak, as torch's graph holds this object
        self._last_is_output = False

    def append(self, layer: Any, x: Any) -> None:
        """The head is the last run of kernels that are outputs of the model, or share their input."""
        is_output = layer.name in self._output_names
        if not ((is_output and self._last_is_output) or (x is not None and x is self._last_input())):
            self._body_length = self.length
        self._last_input = weakref.ref(x) if keras.ops.is_tensor(x) else lambda: None
        self._last_is_output = is_output
        self.length += 1

    def part_at(self, length: int) -> Part:
        """The part of the finished chain for an output that was made when the chain had `length`."""
        if length > self._body_length:
            return Part.HEAD
        return Part.STEM if not length else Part.TOP if length == self._body_length else Part.BODY
