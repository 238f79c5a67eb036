"""The tapped twins of the traces that Keras has made of a training step."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_initkit import _keras_private
from keras_initkit._patching import replaced
from keras_initkit.callbacks.steps import tensorflow_graphs as graphs
from keras_initkit.signal import backends
from keras_initkit.signal.layout import Array
from keras_initkit.signal.recorder import Recorder


class TappedTrace:
    """A concrete function that gives logs and vectors, with a way to take back what it writes."""

    def __init__(self, concrete: Any) -> None:
        self.concrete = concrete
        self._written = written = graphs.written_variables(concrete)
        self._read = function(lambda: list(map(tf.convert_to_tensor, written))).get_concrete_function()

    def back_up(self, *, on_host: bool) -> list[Any]:
        if on_host:
            return list(map(backends.load().snapshot_on_host, self._written))
        return self._read()  # The copy is made when a variable is next assigned.

    def restore(self, values: list[Any]) -> None:
        for variable, value in zip(self._written, values, strict=True):
            variable.assign(value)


class Rehearsal(TappedTrace):
    """One whose work is always taken back."""

    def __init__(self, concrete: Any, measure: Callable[[Any], Any]) -> None:
        super().__init__(concrete)
        self._measure = measure

    @contextlib.contextmanager
    def running(self, *, on_host: bool) -> Iterator[Callable[[Any], Array]]:
        values = self.back_up(on_host=on_host)
        try:
            yield lambda batch: np.asarray(self._measure(batch))
        finally:
            self.restore(values)


def function(python_function: Callable[..., Any], **options: Any) -> Any:
    return tf.function(tf.autograph.experimental.do_not_convert(python_function), **options)


def on_replicas(model: Any, step: Callable[[Any], tuple[Any, Any]], batch: Any) -> tuple[Any, Any]:
    """The mean of the logs that `step` gives on each replica, and a stack of its vectors."""
    strategy = model.distribute_strategy

    def mean(value: Any) -> Any:
        values = strategy.experimental_local_results(value)
        return values[0] if len(values) == 1 else tf.reduce_mean(values, axis=0)

    logs, vector = strategy.run(step, args=(batch,))
    vectors = strategy.experimental_local_results(vector)
    return keras.tree.map_structure(mean, logs), None if vectors[0] is None else tf.stack(vectors)


def run_step(model: Any, recorder: Recorder, batch: Any) -> Any:
    """`train_step`, heard by `recorder`. A method under its own `@tf.function` would hide its layers."""
    methods = [(layer, "call") for layer in _keras_private.all_layers(model)]
    with contextlib.ExitStack() as stack:
        for owner, name in [(model, "train_step"), *methods]:
            if isinstance(getattr(type(owner), name), tf.types.experimental.PolymorphicFunction):
                stack.enter_context(replaced(owner, name, _inlined(owner, name)))
        stack.enter_context(recorder.listening())
        return model.train_step(batch)


def _inlined(owner: Any, name: str) -> Callable[..., Any]:
    compiled = getattr(owner, name)
    inlined = functools.partial(tf.autograph.to_graph(getattr(type(owner), name).python_function), owner)

    def unless_it_draws(*args: Any, **kwargs: Any) -> Any:
        draws = graphs.has_seeded_streams(compiled.get_concrete_function(*args, **kwargs))
        return (compiled if draws else inlined)(*args, **kwargs)

    return unless_it_draws if tf.executing_eagerly() else inlined
