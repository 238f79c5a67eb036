"""The classes of `contrib.eager` that Python and Keras made needless."""

from typing import Any

from tf1_compat import v1

__all__ = ["Iterator", "Network"]


def Iterator(dataset: Any) -> Any:
    return iter(dataset)


class Network(v1.keras.Model):
    """A model whose layers are declared with `track_layer`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name)
        self._tracked: list[Any] = []

    def track_layer(self, layer: Any) -> Any:
        self._tracked.append(layer)
        return layer
