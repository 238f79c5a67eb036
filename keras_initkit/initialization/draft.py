"""New values for a model's weights, which it runs on before any of them is assigned."""

import contextlib
from collections.abc import Callable, Iterator, MutableSet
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
        self.kept: MutableSet[int] = set()  # the ids of the weights that `set` passes over
        self.on_read: Callable[[Any], None] = lambda variable: None
        self._seed = seed
        # A weight's place in the model, unlike its name, is the same each time the model is made.
        self._places = {id(variable): place for place, variable in enumerate(model.weights)}
        generators = (variable for variable in model.variables if id(variable) not in self._places)
        for place, state in enumerate(generators):  # so that dropout repeats with the seed
            self.add_update((state, keras.ops.convert_to_tensor([(seed + place) % 2**31, 0], state.dtype)))

    def seed_for(self, variable: Any) -> int:
        return (self._seed << 32) + self._places[id(variable)]

    def is_free(self, variable: Any) -> bool:
        return variable.trainable and id(variable) not in self.kept

    def set(self, variable: Any, values: Array | float) -> None:
        """A frozen or kept weight stays as it is."""
        if self.is_free(variable):
            self.overwrite(variable, values)

    def set_statistic(self, variable: Any, value: float) -> None:
        """As `set`, for a moving statistic, which is never trainable."""
        if id(variable) not in self.kept:
            self.overwrite(variable, value)

    def overwrite(self, variable: Any, values: Array | float) -> None:
        values = np.broadcast_to(values, tuple(variable.shape)).astype(variable.dtype, order="C")
        self.values[id(variable)] = variable, values
        self.add_update((variable, sampling.to_tensor(values, variable.dtype)))

    def get(self, variable: Any) -> Array:
        """The values that the model reads, on the host."""
        is_set = id(variable) in self.values
        values = self.values[id(variable)][1] if is_set else keras.ops.convert_to_numpy(variable)
        return np.asarray(values, sampling.working_dtype(variable.dtype))

    @contextlib.contextmanager
    def zeroed(self, variable: Any) -> Iterator[None]:
        """Have the model read zeros for `variable`, for a while."""
        before = sampling.to_tensor(self.get(variable), variable.dtype)
        self.add_update((variable, keras.ops.zeros_like(before)))
        yield
        self.add_update((variable, before))

    def get_current_value(self, variable: Any) -> Any:
        self.on_read(variable)
        return super().get_current_value(variable)

    def commit(self) -> None:
        for variable, values in self.values.values():
            variable.assign(sampling.to_tensor(values, variable.dtype))
