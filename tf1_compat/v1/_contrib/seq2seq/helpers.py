"""Helpers, which tell a `BasicDecoder` what to sample and what to read next."""

import abc
import functools
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.seq2seq.decoding import swap_batch_and_time

__all__ = [
    "CustomHelper",
    "GreedyEmbeddingHelper",
    "Helper",
    "InferenceHelper",
    "SampleEmbeddingHelper",
    "ScheduledEmbeddingTrainingHelper",
    "ScheduledOutputTrainingHelper",
    "TrainingHelper",
]


def embedding_function(embedding: Any) -> Callable[[Any], Any]:
    return embedding if callable(embedding) else functools.partial(tf.nn.embedding_lookup, embedding)


def _draw_ids(logits: Any, seed: int | None) -> Any:
    return tf.cast(tf.random.categorical(logits, 1, seed=seed)[:, 0], tf.int32)


class Helper(abc.ABC):
    """By default, it samples one integer for each sequence."""

    _batch_size: Any

    @property
    def batch_size(self) -> Any:
        return self._batch_size

    @property
    def sample_ids_shape(self) -> Any:
        return tf.TensorShape(getattr(self, "_sample_shape", []))

    @property
    def sample_ids_dtype(self) -> Any:
        return getattr(self, "_sample_dtype", tf.int32)

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        """Which sequences are finished, and the first inputs."""

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        return tf.argmax(outputs, -1, output_type=tf.int32)

    @abc.abstractmethod
    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        """Which sequences are finished, the next inputs and the next state."""


class CustomHelper(Helper):
    """A helper made of three functions."""

    def __init__(
        self,
        initialize_fn: Callable[[], tuple[Any, Any]],
        sample_fn: Callable[..., Any],
        next_inputs_fn: Callable[..., Any],
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn, self._sample_fn, self._next_inputs_fn = initialize_fn, sample_fn, next_inputs_fn
        self._sample_shape, self._sample_dtype = sample_ids_shape or [], sample_ids_dtype or tf.int32

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        finished, inputs = self._initialize_fn()
        self._batch_size = tf.size(finished)
        return finished, inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(Helper):
    """Reads the true inputs, whatever was sampled."""

    def __init__(
        self, inputs: Any, sequence_length: Any, time_major: bool = False, name: str | None = None
    ) -> None:
        with tf.name_scope(name, "TrainingHelper"):
            self.inputs, self._time_major = inputs, time_major
            self.sequence_length = tf.convert_to_tensor(sequence_length, tf.int32)
            if self.sequence_length.shape.ndims != 1:
                raise ValueError(
                    f"`sequence_length` must be a vector, but its shape is {self.sequence_length.shape}."
                )
            self._read = self._reader(inputs)
            self._batch_size = tf.size(self.sequence_length)

    def _reader(self, inputs: Any) -> Callable[[Any, Any], Any]:
        """A function of the time and of `finished`. Once all have finished, it gives zeros."""
        inputs = tf.convert_to_tensor(inputs)
        steps = inputs if self._time_major else swap_batch_and_time(inputs)
        array = tf.TensorArray(steps.dtype, tf.shape(steps)[0], element_shape=steps.shape[1:]).unstack(steps)
        zeros = tf.zeros_like(steps[0])
        return lambda time, finished: tf.cond(
            tf.reduce_all(finished), lambda: zeros, lambda: array.read(time)
        )

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        finished = tf.equal(self.sequence_length, 0)
        return finished, self._read(0, finished)

    def sample(self, time: Any, outputs: Any, name: str | None = None, **unused_kwargs: Any) -> Any:  # type: ignore[override]
        return super().sample(time, outputs, None)

    def next_inputs(  # type: ignore[override]
        self, time: Any, outputs: Any, state: Any, name: str | None = None, **unused_kwargs: Any
    ) -> Any:
        finished = time + 1 >= self.sequence_length
        return finished, self._read(time + 1, finished), state


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    """Reads its own sample with `sampling_probability` (Bengio et al. 2015). Elsewhere the id is -1."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major, name)
        self._embedding_fn, self._sampling_probability = embedding_function(embedding), sampling_probability
        self._seed, self._scheduling_seed = seed, scheduling_seed

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:  # type: ignore[override]
        chosen = tf.random_uniform([self.batch_size], seed=self._scheduling_seed) < self._sampling_probability
        return tf.where_v2(chosen, _draw_ids(outputs, self._seed), -1)

    def next_inputs(  # type: ignore[override]
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        finished, inputs, state = super().next_inputs(time, outputs, state)
        return (
            finished,
            tf.where(sample_ids >= 0, self._embedding_fn(tf.maximum(sample_ids, 0)), inputs),
            state,
        )


class ScheduledOutputTrainingHelper(TrainingHelper):
    """Reads its own output with `sampling_probability`. The sample id says whether it did."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Callable[[Any], Any] | None = None,
        auxiliary_inputs: Any = None,
        name: str | None = None,
    ) -> None:
        self._width = None if auxiliary_inputs is None else tf.shape(inputs)[-1]
        inputs = inputs if auxiliary_inputs is None else tf.concat([inputs, auxiliary_inputs], -1)
        super().__init__(inputs, sequence_length, time_major, name)
        self._sampling_probability, self._seed = sampling_probability, seed
        self._next_inputs_fn = next_inputs_fn or tf.identity

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:  # type: ignore[override]
        return tf.cast(
            tf.random_uniform([self.batch_size], seed=self._seed) < self._sampling_probability, tf.int32
        )

    def next_inputs(  # type: ignore[override]
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: str | None = None
    ) -> Any:
        finished, inputs, state = super().next_inputs(time, outputs, state)
        own = self._next_inputs_fn(outputs)
        if self._width is not None:
            own = tf.concat([own, inputs[..., self._width :]], -1)
        mixed = tf.where(sample_ids > 0, own, inputs)
        mixed.set_shape(inputs.shape)
        return finished, mixed, state


class InferenceHelper(Helper):
    """Reads its own samples, until `end_fn` says that they end the sequence."""

    def __init__(
        self,
        sample_fn: Callable[[Any], Any],
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Callable[[Any], Any],
        next_inputs_fn: Callable[[Any], Any] | None = None,
    ) -> None:
        self._sample_fn, self._sample_shape, self._sample_dtype = sample_fn, sample_shape, sample_dtype
        self._end_fn, self._next_inputs_fn = end_fn, next_inputs_fn or tf.identity
        self._start_inputs = tf.convert_to_tensor(start_inputs)
        self._batch_size = tf.shape(self._start_inputs)[0]

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        return tf.fill([self._batch_size], False), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        return self._end_fn(sample_ids), self._next_inputs_fn(sample_ids), state


class GreedyEmbeddingHelper(Helper):
    """Reads the embedding of the likeliest symbol, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embedding_fn = embedding_function(embedding)
        self._start_tokens, self._end_token = tokens(start_tokens, end_token)
        self._batch_size = tf.size(self._start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def initialize(self, name: str | None = None) -> tuple[Any, Any]:
        return tf.fill([self._batch_size], False), self._start_inputs

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        return tf.equal(sample_ids, self._end_token), self._embedding_fn(sample_ids), state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Reads the embedding of a symbol that is drawn from the softmax."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        softmax_temperature: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature, self._seed = softmax_temperature, seed

    def sample(self, time: Any, outputs: Any, state: Any, name: str | None = None) -> Any:
        return _draw_ids(
            outputs if self._softmax_temperature is None else outputs / self._softmax_temperature, self._seed
        )


def tokens(start_tokens: Any, end_token: Any) -> tuple[Any, Any]:
    starts, end = tf.convert_to_tensor(start_tokens, tf.int32), tf.convert_to_tensor(end_token, tf.int32)
    if (starts.shape.ndims, end.shape.ndims) != (1, 0):
        raise ValueError(
            f"`start_tokens` must be a vector and `end_token` a scalar, not {starts.shape} and {end.shape}."
        )
    return starts, end
