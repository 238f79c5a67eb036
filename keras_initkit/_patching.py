"""Changing how one layer behaves, for a while."""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def replaced(layer: Any, name: str, value: Any) -> Iterator[None]:
    """Shadow an attribute of `layer`, out of sight of Keras' tracking."""
    attributes = vars(layer)
    original = {name: attributes[name]} if name in attributes else {}
    attributes[name] = value
    try:
        yield
    finally:
        attributes.pop(name, None)
        attributes.update(original)


def never(*_: Any) -> bool:
    return False
