"""`Steps` on TensorFlow, where an execution draws its batches from a `tf.data` iterator."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_initkit import _keras_private
from keras_initkit._patching import replaced
from keras_initkit.callbacks.steps import Clock, Steps, Untraceable
from keras_initkit.signal.recorder import Recorder
from keras_initkit.signal.walk import Selector

_unconverted = tf.autograph.experimental.do_not_convert


class BackendSteps(Steps):
    def __init__(self, model: Any, select: Selector | None) -> None:
        super().__init__(model, select)
        self._tapped_step = self._compile(self._on_replicas(self._step), model.jit_compile)
        self._plain_step = self._compile(
            self._on_replicas(lambda batch: (model.train_step(batch), None)), model.jit_compile
        )
        self._loop = self._compile(self._run_up_to, jit_compile=False)

    def execute(self, clock: Clock, *args: Any) -> Any:
        (iterator,), left = args, self.model.steps_per_execution
        is_dataset = hasattr(iterator, "get_next_as_optional")  # train_on_batch passes a generator of one
        if (left == 1 or not is_dataset) and clock.until_sample():
            logs = self.plain(iterator)
            clock.advance(1)
            return logs
        if not is_dataset:
            return self._sample_or(clock, self._tapped, self._untapped, next(iterator))
        # Keras' loop over an execution neither stops early nor says how many batches it found.
        logs = None
        while left and (first := iterator.get_next_as_optional()).has_value():
            batch = keras.tree.map_structure(_none_if_optional, first.get_value())
            if limit := int(min(clock.until_sample(), left)):
                count, logs = self._loop(batch, iterator, tf.constant(limit))
                clock.advance(int(count))
            else:
                logs = self._sample_or(clock, self._tapped, self._untapped, batch)
            left -= limit or 1
        if logs is None:
            raise StopIteration
        return logs

    def _untapped(self, batch: Any) -> Any:
        return self._plain_step(batch)[0]

    def _tapped(self, batch: Any) -> tuple[Any, Any]:
        logs, vectors = self._tapped_step(batch)
        return logs, None if vectors is None else np.asarray(vectors)

    def _step(self, batch: Any) -> tuple[Any, Any]:
        try:
            with contextlib.ExitStack() as stack:
                self._inline_user_functions(stack)
                recorder = Recorder(self.model, self.select)
                stack.enter_context(recorder.listening())
                logs = self.model.train_step(batch)
        except Exception as error:
            if tf.executing_eagerly():
                raise
            raise Untraceable(error) from error
        return logs, self._pack(recorder)

    def _inline_user_functions(self, stack: contextlib.ExitStack) -> None:
        """A method under its own `@tf.function` would hide its layers in a cached graph."""
        methods = [(layer, "call") for layer in _keras_private.all_layers(self.model)]
        for owner, name in [(self.model, "train_step"), *methods]:
            method = getattr(type(owner), name)
            if isinstance(method, tf.types.experimental.PolymorphicFunction):
                inlined = functools.partial(tf.autograph.to_graph(method.python_function), owner)
                stack.enter_context(replaced(owner, name, inlined))

    def _run_up_to(self, first: Any, iterator: Any, limit: Any) -> tuple[Any, Any]:
        def step(count: Any, logs: Any, more: Any) -> tuple[Any, Any, Any]:
            batch = iterator.get_next_as_optional()

            def run() -> tuple[Any, Any]:
                return count + 1, self._untapped(
                    keras.tree.map_structure(_none_if_optional, batch.get_value())
                )

            return *tf.cond(batch.has_value(), run, lambda: (count, logs)), batch.has_value()

        start = (tf.constant(1), self._untapped(first), tf.constant(True))
        return tf.while_loop(lambda count, _, more: more & (count < limit), step, start)[:2]

    def _on_replicas(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        strategy = self.model.distribute_strategy

        def mean(value: Any) -> Any:
            values = strategy.experimental_local_results(value)
            return values[0] if len(values) == 1 else tf.reduce_mean(values, axis=0)

        def run(batch: Any) -> tuple[Any, Any]:
            logs, vector = strategy.run(step, args=(batch,))
            vectors = None if vector is None else tf.stack(strategy.experimental_local_results(vector))
            return keras.tree.map_structure(mean, logs), vectors

        return run

    def _compile(self, function: Callable[..., Any], jit_compile: bool) -> Callable[..., Any]:
        if self.model.run_eagerly:
            return function
        return tf.function(_unconverted(function), reduce_retracing=True, jit_compile=jit_compile)


def _none_if_optional(value: Any) -> Any:
    """`tf.data` carries the None of an optional input as an empty `Optional`."""
    return None if isinstance(value, tf.experimental.Optional) else value
