"""New values for a model's weights, which it runs on before any of them is assigned."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_initkit.initializers import sampling
from keras_initkit.initializers.sampling import Array


class Draft(keras.StatelessScope):
    """Inside it the model reads the values that were `set`, and its own updates are thrown away."""

    def __init__(self, model: Any, seed: int) -> None:
        super().__init__(collect_losses=True)
        self.values: dict[int, tuple[Any, Array]] = {}  # by the variable's id
        self.on_read: Callable[[Any], None] = lambda variable: None
        self._seed = seed
        # A weight's place in the model, unlike its name, is the same each time the model is made.
        self._places = {id(variable): place for place, variable in enumerate(model.weights)}
        generators = (variable for variable in model.variables if id(variable) not in self._places)
        for place, state in enumerate(generators):  # so that dropout repeats with the seed
            self.add_update((state, keras.ops.convert_to_tensor([(seed + place) % 2**31, 0], state.dtype)))

    def seed_for(self, variable: Any) -> int:
        return (self._seed << 32) + self._places[id(variable)]

    def set(self, variable: Any, values: Array | float) -> None:
        """A frozen weight stays as it is."""
        if variable.trainable:
            self.overwrite(variable, values)

    def overwrite(self, variable: Any, values: Array | float) -> None:
        values = np.broadcast_to(values, tuple(variable.shape)).astype(variable.dtype, order="C")
        self.values[id(variable)] = variable, values
        self.add_update((variable, sampling.to_tensor(values, variable.dtype)))

    def get(self, variable: Any) -> Array:
        return self.values[id(variable)][1].astype(sampling.working_dtype(variable.dtype), copy=False)

    def get_current_value(self, variable: Any) -> Any:
        self.on_read(variable)
        return super().get_current_value(variable)

    def commit(self) -> None:
        for variable, values in self.values.values():
            variable.assign(sampling.to_tensor(values, variable.dtype))
