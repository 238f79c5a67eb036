"""`Steps` on TensorFlow, where an execution draws its batches from a `tf.data` iterator."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_initkit import _keras_private
from keras_initkit.callbacks.steps import STALE, Clock, Fault, Outcome, Steps
from keras_initkit.callbacks.steps import tensorflow_graphs as graphs
from keras_initkit.callbacks.steps.journal import Journal, JournalingRecorder
from keras_initkit.callbacks.steps.retracing import retrace
from keras_initkit.callbacks.steps.tensorflow_traces import (
    Rehearsal,
    TappedTrace,
    function,
    on_replicas,
    run_step,
)
from keras_initkit.signal.layout import Array
from keras_initkit.signal.python_state import PythonState
from keras_initkit.signal.recorder import Recorder
from keras_initkit.signal.walk import Selector

_REMEDY = "Draw with keras.random and a SeedGenerator"
_UNREPEATABLE = (
    "logs only the weights: a copy of the step would draw other numbers from tf.random, "
    f"and running it twice would repeat its side effects. {_REMEDY}"
)
_UNSPLITTABLE = (
    f"can't run a distributed execution of several steps with the same numbers from tf.random. {_REMEDY}"
)


class BackendSteps(Steps):
    def __init__(self, model: Any, select: Selector | None) -> None:
        super().__init__(model, select)
        # Keras' own functions, unless the model has a `train_function` of another's making
        self._own_step = _keras_private.train_function_part(self.plain, _keras_private.TF_STEP)
        self._own_loop = _keras_private.train_function_part(self.plain, _keras_private.TF_LOOP)
        self._compiled = (
            self._own_step.__wrapped__ if self._own_step else _keras_private.new_tensorflow_step(self.model)
        )
        self._loop = self._run_up_to
        if not model.run_eagerly:
            self._loop = function(lambda *args: self._run_up_to(*args), reduce_retracing=True)
        self._twins: dict[Any, TappedTrace | None] = {}  # by Keras' concrete function
        self._before_tracing: PythonState | None = None
        self._may_split: bool | None = None
        self._replays: dict[str, Any] = {}
        self._replayed: list[Any] = []

    def execute(self, clock: Clock, *args: Any) -> Any:
        (iterator,) = args
        is_dataset = hasattr(iterator, "get_next_as_optional")  # train_on_batch passes a generator of one
        if is_dataset and self.model.steps_per_execution > 1:
            execute = self._execute_in_parts if self._splits(iterator) else self._execute_whole
            return execute(clock, iterator)
        if clock.until_sample():
            logs = self.plain(iterator)
            clock.advance(1)
            return logs
        batch = next(_batches(iterator) if is_dataset else iterator)
        return self._sample(clock, lambda batch: self.plain(self._replay(iterator, [batch])), batch)

    def _splits(self, iterator: Any) -> bool:
        """Whether a loop of ours would train as Keras' loop over an execution does."""
        if self._may_split is None:
            self._may_split = self._own_loop is not None
            if self._own_loop and not self.model.run_eagerly:
                self._before_tracing = PythonState(self.model)
                self._may_split = not graphs.has_seeded_streams(
                    self._own_loop.get_concrete_function(iterator)
                )
        return self._may_split

    def _execute_in_parts(self, clock: Clock, iterator: Any) -> Any:
        """Keras' loop neither stops early nor says how many batches it found."""
        left, batches = self.model.steps_per_execution, _batches(iterator)
        batch = next(batches)
        while True:
            if limit := int(min(clock.until_sample(), left)):
                count, logs = self._loop(_with_nones(batch), iterator, tf.constant(limit))
                clock.advance(int(count))
            else:
                logs = self._sample(clock, self._own_step, batch)
            left -= limit or 1
            if not left or (batch := next(batches, None)) is None:
                return logs

    def _run_up_to(self, first: Any, iterator: Any, limit: Any) -> tuple[Any, Any]:
        def step(count: Any, logs: Any, more: Any) -> tuple[Any, Any, Any]:
            batch = iterator.get_next_as_optional()

            def run() -> tuple[Any, Any]:
                return count + 1, self._own_step(batch.get_value())

            return *tf.cond(batch.has_value(), run, lambda: (count, logs)), batch.has_value()

        start = (tf.constant(1), self._own_step(first), tf.constant(True))
        return tf.while_loop(lambda count, _, more: more & (count < limit), step, start)[:2]

    def _execute_whole(self, clock: Clock, iterator: Any) -> Any:
        """Rehearse up to the last sampled batch, then leave them all to the model's own function."""
        left = self.model.steps_per_execution
        if isinstance(iterator, tf.data.Iterator):
            rest = _batches(iterator)
            batches = [next(rest), *itertools.islice(rest, left - 1)]
            left = self._rehearse(clock, batches, iterator.element_spec)
            iterator = self._replay(iterator, batches)
        else:
            self._note(Fault(_UNSPLITTABLE, out_of_memory=False))
        logs = self.plain(iterator)
        clock.advance(left)
        return logs

    def _rehearse(self, clock: Clock, batches: list[Any], spec: Any) -> int:
        """Returns how many of `batches` it has not told `clock` of."""
        left = len(batches)
        if clock.until_sample() < left:
            try:
                with self._rehearsing(self._twin_for(_with_nones(spec))) as measure:
                    while clock.until_sample() < left:
                        vectors = measure(_with_nones(batches[-left]))
                        left -= 1
                        clock.advance(1, None if clock.until_sample() else vectors)
            except Exception as error:
                self._note(Fault.of(error))
        return left

    def _rehearsing(self, twin: TappedTrace | None) -> Any:
        """A context with a function that measures one batch after another, and leaves no trace."""
        if isinstance(twin, Rehearsal):
            return twin.running(on_host=self._frugal)
        weights = iter([self._weights_alone()])  # They are known only as the execution finds them.
        return contextlib.nullcontext(lambda batch: next(weights, None))

    def _replay(self, iterator: Any, batches: list[Any]) -> Any:
        """An iterator over `batches` that takes the model's function down the same path as `iterator`."""
        if not isinstance(iterator, tf.data.Iterator) or (
            self._own_step and self.model.steps_per_execution == 1
        ):
            return iter(batches)
        spec, replayed = iterator.element_spec, self._replayed
        if repr(spec) not in self._replays:
            drained = lambda: (replayed.pop(0) for _ in range(len(replayed)))  # noqa: E731
            self._replays[repr(spec)] = tf.data.Dataset.from_generator(drained, output_signature=spec)
        replayed[:] = batches
        return iter(self._replays[repr(spec)])

    def _tapped(self, *args: Any) -> Outcome:
        batch = _with_nones(*args)
        if self.model.run_eagerly:
            return self._tapped_eagerly(batch)
        try:
            twin = self._twin_for(batch)
            if twin is None or isinstance(twin, Rehearsal):
                with self._rehearsing(twin) as measure:
                    return Outcome(measure(batch))
            values = twin.back_up(on_host=self._frugal)
        except Exception as error:
            return Outcome(fault=Fault.of(error))
        try:
            logs, vectors = twin.concrete(batch)
            return Outcome(np.asarray(vectors), True, logs)
        except Exception as error:
            if not (fault := Fault.of(error)).out_of_memory:
                raise
            twin.restore(values)  # Some of the update may have been applied.
            return Outcome(fault=fault)

    def _tapped_eagerly(self, batch: Any) -> Outcome:
        journal, faults = Journal(self.model, on_host=self._frugal), list[Fault]()

        def step(batch: Any) -> tuple[Any, Any]:
            recorder = JournalingRecorder(self.model, self.select, journal)
            logs = run_step(self.model, recorder, batch)
            vector = recorder.pack(self.layouts)
            if recorder.error:
                faults.append(Fault.of(recorder.error))
            return logs, vector

        if (
            self._own_step is None
        ):  # Eager draws from tf.random can't be taken back, so there is no rehearsal.
            return Outcome(self._weights_alone())
        try:
            logs, vectors = on_replicas(self.model, step, batch)
        except Exception as error:
            if not (fault := Fault.of(error)).out_of_memory:
                raise
            journal.undo()
            return Outcome(fault=fault)
        finally:
            journal.clear()
        return Outcome(None, True, logs, faults[0]) if faults else Outcome(np.asarray(vectors), True, logs)

    def _twin_for(self, batch: Any) -> TappedTrace | None:
        """The twin of the trace that Keras runs `batch` through, if it can have one."""
        if self.model.run_eagerly:
            return None
        start, self._before_tracing = self._before_tracing or PythonState(self.model), None
        own = self._compiled.get_concrete_function(batch)
        if own not in self._twins:
            self._twins[own] = self._twin_of(own, start)
        return self._twins[own]

    def _twin_of(self, own: Any, start: PythonState) -> TappedTrace | None:
        (spec,), _ = own.structured_input_signature
        rehearses = self._own_step is None or graphs.has_seeded_streams(own)
        # Each run under XLA takes the next seed from one counter, so a rehearsal must do without.
        tapped = function(
            lambda batch: on_replicas(self.model, self._step, batch),
            jit_compile=self.model.jit_compile and not rehearses,
        )
        concrete = retrace(
            self.model,
            start,
            graphs.fingerprint(own),
            fresh=lambda: graphs.fingerprint(
                _keras_private.new_tensorflow_step(self.model).get_concrete_function(spec)
            ),
            tapped=functools.partial(tapped.get_concrete_function, spec),
        )
        if concrete is None:
            self.warnings[STALE] = ""
        elif not rehearses:
            return TappedTrace(concrete)
        elif measure := graphs.without_side_effects(concrete):
            return Rehearsal(concrete, measure)
        else:
            self.warnings[_UNREPEATABLE] = ""
        return None

    def _step(self, batch: Any) -> tuple[Any, Any]:
        recorder = Recorder(self.model, self.select)
        return run_step(self.model, recorder, batch), self._pack(recorder)

    def _weights_alone(self) -> Array:
        return np.asarray(self._pack(Recorder(self.model, self.select, follows_updates=False)))[None]


def _batches(iterator: Any) -> Iterator[Any]:
    while (batch := iterator.get_next_as_optional()).has_value():
        yield batch.get_value()


def _with_nones(batch: Any) -> Any:
    """`tf.data` carries the None of an optional input as an empty `Optional`."""
    optional = (tf.experimental.Optional, tf.OptionalSpec)
    return keras.tree.map_structure(lambda value: None if isinstance(value, optional) else value, batch)
