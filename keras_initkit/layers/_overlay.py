"""Running a layer on computed values in place of some of its variables."""

from typing import Any

import keras


class Overlay(keras.StatelessScope):
    """Shows this thread `values`, keyed by their variable's `id`, and lets everything else through.

    A plain `StatelessScope` would hide the scope round it, in which JAX's training step keeps all
    weights, and would swallow what `layer` does to its seeds, recurrent states and losses.
    """

    def __init__(self, layer: Any, values: dict[int, Any]) -> None:
        super().__init__(collect_losses=True, initialize_variables=False)
        self.state_mapping.update(values)
        self._layer = layer
        self._updates: list[tuple[Any, Any]] = []

    def get_current_value(self, variable: Any) -> Any:
        value = super().get_current_value(variable)
        if value is None and self.original_scope is not None:
            return self.original_scope.get_current_value(variable)
        return value

    def add_update(self, update: tuple[Any, Any]) -> None:
        super().add_update(update)
        self._updates.append(update)

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        for variable, value in self._updates:
            variable.assign(value)
        for loss in self.losses:
            (self.original_scope or self._layer).add_loss(loss)
