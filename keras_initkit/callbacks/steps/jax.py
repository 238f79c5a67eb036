"""`Steps` on JAX, where an execution takes the state and the next item of an iterator."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.extend
import keras
import numpy as np
from jax.experimental import multihost_utils

from keras_initkit import _keras_private
from keras_initkit._keras_private import PartialBatchList
from keras_initkit.callbacks.steps import STALE, Clock, Fault, Outcome, Steps
from keras_initkit.callbacks.steps.retracing import retrace
from keras_initkit.signal.backends.jax import replicated
from keras_initkit.signal.python_state import PythonState
from keras_initkit.signal.recorder import Recorder
from keras_initkit.signal.walk import Selector


class BackendSteps(Steps):
    """The tapped step donates no buffer, so the state outlives its failure."""

    def __init__(self, model: Any, select: Selector | None) -> None:
        super().__init__(model, select)
        self._eager = model.run_eagerly or not model.jit_compile
        self._own = _keras_private.train_function_part(self.plain, _keras_private.JAX_STEP)
        self._compiled: dict[Any, Callable[..., Any]] = {}

    def execute(self, clock: Clock, *args: Any) -> Any:
        state, iterator = args
        if self.model.steps_per_execution == 1:
            if not clock.until_sample():
                return self._sample(clock, self._plain_step, state, next(iterator))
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
                logs, state = self._sample(clock, self._plain_step, state, batch)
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

    def _tapped(self, *args: Any) -> Outcome:
        state, batch = args
        python = PythonState(self.model) if self._eager else None
        try:
            step = self._step if self._eager else self._compiled_for(state, batch)
            vector, logs, changed = step(state, batch)
            vectors = np.asarray(jax.block_until_ready((vector, changed))[0])[None]
        except Exception as error:
            outcome = Outcome(fault=Fault.of(error))
        else:
            if changed is not None:
                return Outcome(vectors, True, (logs, _updated(state, changed)))
            outcome = Outcome(vectors)
        if python:
            python.restore()
        return outcome

    def _compiled_for(self, state: Any, batch: Any) -> Callable[..., Any]:
        arrays, structure = jax.tree.flatten(batch)
        key = (structure, *((array.shape, array.dtype) for array in arrays), self._frugal)
        if key not in self._compiled:
            self._compiled[key] = self._compile(state, batch)
        return self._compiled[key]

    def _compile(self, state: Any, batch: Any) -> Callable[..., Any]:
        def jit(function: Callable[..., Any], state_shardings: Any = None) -> Any:
            shardings = replicated() and (replicated(), None, state_shardings)
            # JAX caches traces by function, so each gets a new one.
            return jax.jit(lambda *args: function(*args), out_shardings=shardings)

        def tapped() -> Any:
            shardings = None if self._rehearses else [array.sharding for array in jax.tree.leaves(state)]
            step = jit(self._step, shardings)
            step.trace(state, batch)
            return step

        def fresh() -> object:
            return _fingerprint(jax.jit(lambda *args: self.model.train_step(*args)), state, batch)

        if not hasattr(self._own, "trace"):
            return tapped()
        start = PythonState(self.model)
        if step := retrace(self.model, start, _fingerprint(self._own, state, batch), fresh, tapped):
            return step
        self.warnings[STALE] = ""
        return jit(self._weights_alone)

    @property
    def _rehearses(self) -> bool:
        """A rehearsal needs no room for a second state, and leaves a custom `train_function` its work."""
        return self._frugal or self._own is None

    def _step(self, state: Any, batch: Any) -> tuple[Any, Any, Any]:
        """The vector, the logs, and each array of the state, or None for one that has not changed."""
        with self._holding(state):
            recorder = Recorder(self.model, self.select)
        with recorder.listening():
            logs, new_state = self.model.train_step(state, batch)
        with self._holding(new_state):
            vector = self._pack(recorder)
        if self._rehearses:
            return vector, None, None
        pairs = zip(jax.tree.leaves(new_state), jax.tree.leaves(state), strict=True)
        return vector, logs, [None if new is old else new for new, old in pairs]

    def _weights_alone(self, state: Any, batch: Any) -> tuple[Any, None, None]:
        with self._holding(state):
            return self._pack(Recorder(self.model, self.select, follows_updates=False)), None, None

    def _holding(self, state: Any) -> Any:
        variables = [*self.model.trainable_variables, *self.model.non_trainable_variables]
        return keras.StatelessScope(list(zip(variables, [*state[0], *state[1]], strict=True)))


def _updated(state: Any, changed: list[Any]) -> Any:
    arrays, structure = jax.tree.flatten(state)
    return structure.unflatten(
        [old if new is None else new for new, old in zip(changed, arrays, strict=True)]
    )


def _fingerprint(compiled: Any, *args: Any) -> list[Any]:
    return list(_operations_and_constants(compiled.trace(*args).jaxpr))


def _operations_and_constants(program: Any) -> Iterator[Any]:
    core = jax.extend.core
    yield from map(_checksum, getattr(program, "consts", ()))
    for equation in program.eqns:
        yield equation.primitive.name
        yield from (_checksum(atom.val) for atom in equation.invars if isinstance(atom, core.Literal))
        for parameter in jax.tree.leaves(equation.params):
            if isinstance(parameter, core.Jaxpr | core.ClosedJaxpr):
                yield from _operations_and_constants(parameter)
            elif isinstance(parameter, int | float):
                yield parameter


def _checksum(constant: Any) -> int | None:
    if not getattr(constant, "is_fully_addressable", True):
        return None
    if jax.dtypes.issubdtype(getattr(constant, "dtype", float), jax.dtypes.prng_key):
        constant = jax.random.key_data(constant)
    return zlib.crc32(np.asarray(constant).tobytes())


@jax.jit
def _unstack(batches: Any) -> list[Any]:
    count = len(jax.tree.leaves(batches)[0])
    return [jax.tree.map(lambda array, i=i: array[i], batches) for i in range(count)]
