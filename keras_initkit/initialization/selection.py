"""The weights that `layers=` and `exclude=` leave to `initialize`."""

from typing import Any

import keras

from keras_initkit import _keras_private
from keras_initkit.signal import walk


class Selection:
    """A picked layer brings all that it holds, wherever else the model uses that too."""

    def __init__(self, model: Any, layers: Any, exclude: Any) -> None:
        self.sites = [site for site in walk.walk(model).values() if isinstance(site.operation, keras.Layer)]
        self.is_explicit = layers is not None
        named = self._matches("layers", layers) if self.is_explicit else []
        if self.is_explicit and not named:
            raise walk.picks_nothing(model, "layers", layers)
        self.named = {id(layer) for layer in named}
        self._picked = _held_by(named if self.is_explicit else [model])
        self._excluded: set[int] = set()
        for item in walk.items(exclude):  # One mistyped name in a list would cost its layer's weights.
            if not (excluded := self._matches("exclude", item)):
                raise walk.picks_nothing(model, "exclude", item)
            self._excluded |= _held_by(excluded)

    def reason_against(self, variable: Any) -> str | None:
        if id(variable) in self._excluded:
            return "in `exclude`"
        return None if id(variable) in self._picked else "not in `layers`"

    def includes(self, layer: Any) -> bool:
        return any(self.reason_against(variable) is None for variable in _keras_private.own_weights(layer))

    def _matches(self, name: str, argument: Any) -> list[Any]:
        select = walk.selector(argument, name)
        assert select is not None
        root = self.sites[0]
        places = [(site.path, site.operation) for site in self.sites if site.path]
        places += walk.every_path(root.operation, root.path)  # A shared layer has more paths than its site's.
        matches = [layer for path, layer in places if isinstance(layer, keras.Layer) and select(path, layer)]
        # A model that is built on another's outputs holds that one's layers, and not the model itself.
        ours = _held_by([root.operation])
        models = [item for item in walk.items(argument) if isinstance(item, keras.Model)]
        return matches + [model for model in models if not ours.isdisjoint(_held_by([model]))]


def _held_by(layers: list[Any]) -> set[int]:
    return {id(variable) for layer in layers for variable in layer.weights}
