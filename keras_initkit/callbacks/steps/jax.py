"""`Steps` on JAX, where an execution takes the state and the next item of an iterator."""

from collections.abc import Callable
from typing import Any

import jax
import keras
import numpy as np
from jax.experimental import multihost_utils

from keras_initkit._keras_private import PartialBatchList
from keras_initkit.callbacks.steps import Clock, Steps, Untraceable
from keras_initkit.signal.recorder import Recorder


class BackendSteps(Steps):
    _compiled: Callable[..., Any] | None = None

    def execute(self, clock: Clock, *args: Any) -> Any:
        state, iterator = args
        if self.model.steps_per_execution == 1:
            if not clock.until_sample():
                return self._sample_or(clock, self._tapped, self._plain_step, state, next(iterator))
            result = self.plain(state, iterator)
            clock.advance(1)
            return result

        batches = next(iterator)  # stacked along a new first axis, or a list if their shapes differ
        listed = isinstance(batches, PartialBatchList)
        count = len(batches) if listed else len(jax.tree.leaves(batches)[0])
        if clock.until_sample() >= count:
            result = self.plain(state, iter([batches]))
            clock.advance(count)
            return result
        for batch in batches if listed else _unstack(batches):
            if clock.until_sample():
                logs, state = self._plain_step(state, batch)
                clock.advance(1)
            else:
                logs, state = self._sample_or(clock, self._tapped, self._plain_step, state, batch)
        return logs, state

    @property
    def is_chief(self) -> bool:
        return jax.process_index() == 0

    def from_chief(self, number: int) -> int:
        return number if jax.process_count() == 1 else int(multihost_utils.broadcast_one_to_all(number))

    def _plain_step(self, state: Any, batch: Any) -> Any:
        return self.plain(
            state, iter([batch if self.model.steps_per_execution == 1 else PartialBatchList([batch])])
        )

    def _tapped(self, state: Any, batch: Any) -> tuple[Any, Any]:
        if self._compiled is None:
            self._compiled = self._compile(state)
        try:
            logs, state, vector = self._compiled(state, batch)
        except Exception as error:
            if any(array.is_deleted() for array in jax.tree.leaves(state)):
                raise
            raise Untraceable(error) from error
        return (logs, state), None if vector is None else np.asarray(vector)[None]

    def _compile(self, state: Any) -> Callable[..., Any]:
        if self.model.run_eagerly or not self.model.jit_compile:
            return self._step
        shardings = None
        if distribution := keras.distribution.distribution():
            everywhere = jax.NamedSharding(distribution.device_mesh.backend_mesh, jax.P())
            shardings = (None, jax.tree.map(lambda array: array.sharding, state), everywhere)
        return jax.jit(self._step, donate_argnums=0, out_shardings=shardings)

    def _step(self, state: Any, batch: Any) -> tuple[Any, Any, Any]:
        def holding(state: Any) -> Any:
            variables = [*self.model.trainable_variables, *self.model.non_trainable_variables]
            return keras.StatelessScope(list(zip(variables, [*state[0], *state[1]], strict=True)))

        with holding(state):
            recorder = Recorder(self.model, self.select)
        with recorder.listening():
            logs, state = self.model.train_step(state, batch)
        with holding(state):
            return logs, state, self._pack(recorder)


@jax.jit
def _unstack(batches: Any) -> list[Any]:
    count = len(jax.tree.leaves(batches)[0])
    return [jax.tree.map(lambda array, i=i: array[i], batches) for i in range(count)]
