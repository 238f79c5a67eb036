"""`dynamic_decode`, the loop that runs any `Decoder`, and the basic decoder."""

import abc
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from tf1_compat import v1

__all__ = ["BasicDecoder", "BasicDecoderOutput", "Decoder", "dynamic_decode"]

map_structure = tf.nest.map_structure
swap_batch_and_time = v1.contrib.rnn.transpose_batch_time


class Decoder(abc.ABC):
    """A subclass also has `batch_size`, and `output_size` and `output_dtype`, nested as an output is."""

    tracks_own_finished = False

    @abc.abstractmethod
    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        """Which sequences are finished, the first inputs and the first state."""

    @abc.abstractmethod
    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        """The outputs, the next state, the next inputs and which sequences are finished."""

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        return outputs, final_state


def projected_size(cell: Any, output_layer: Any) -> Any:
    if output_layer is None:
        return cell.output_size
    shapes = map_structure(lambda size: tf.TensorShape([None]).concatenate(size), cell.output_size)
    return map_structure(lambda shape: shape[1:], output_layer.compute_output_shape(shapes))


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(Decoder):
    """A cell and an output layer, whose next inputs a `Helper` chooses."""

    def __init__(self, cell: Any, helper: Any, initial_state: Any, output_layer: Any = None) -> None:
        self._cell, self._helper = cell, helper
        self._initial_state, self._output_layer = initial_state, output_layer

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    def _rnn_output_size(self) -> Any:
        return projected_size(self._cell, self._output_layer)

    @property
    def output_size(self) -> BasicDecoderOutput:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        dtype = tf.nest.flatten(self._initial_state)[0].dtype
        return BasicDecoderOutput(
            map_structure(lambda _: dtype, self._rnn_output_size()), self._helper.sample_ids_dtype
        )

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        finished, inputs = self._helper.initialize()
        return finished, inputs, self._initial_state

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        with tf.name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            if self._output_layer is not None:
                outputs = self._output_layer(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(
                time=time, outputs=outputs, state=state, sample_ids=ids
            )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
    **kwargs: Any,
) -> tuple[Any, Any, Any]:
    """Step until every sequence is finished, and return the outputs, the last state and the lengths.

    With `impute_finished`, a finished sequence gives zeros and keeps its state.
    As in 1.15, a `Decoder` has no use for `kwargs`.
    """
    if not isinstance(decoder, Decoder):
        raise TypeError(f"Invalid `decoder`: {decoder!r}. Pass a tf.contrib.seq2seq.Decoder.")
    with tf.variable_scope(scope, "decoder"):
        finished, inputs, state = decoder.initialize()
        if maximum_iterations is not None:
            maximum_iterations = tf.convert_to_tensor(maximum_iterations, tf.int32)
        batch = tf.get_static_value(tf.convert_to_tensor(decoder.batch_size))  # type: ignore[attr-defined]

        def array(size: Any, dtype: Any) -> Any:
            shape = None if tf.is_tensor(size) else tf.TensorShape([batch]).concatenate(size)
            return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

        def body(time: Any, arrays: Any, state: Any, inputs: Any, finished: Any, lengths: Any) -> Any:
            def kept(new: Any, old: Any) -> Any:
                if isinstance(old, tf.TensorArray) or old.shape.ndims == 0:
                    return new
                new.set_shape(old.shape)
                return tf.where(finished, old, new)

            outputs, next_state, inputs, next_finished = decoder.step(time, inputs, state)
            if not decoder.tracks_own_finished:
                next_finished = tf.logical_or(next_finished, finished)
            if impute_finished:
                outputs = map_structure(
                    lambda output: tf.where(finished, tf.zeros_like(output), output), outputs
                )
                next_state = map_structure(kept, next_state, state)
            arrays = map_structure(lambda array, output: array.write(time, output), arrays, outputs)
            lengths = tf.where(finished, lengths, tf.zeros_like(lengths) + time + 1)
            return time + 1, arrays, next_state, inputs, next_finished, lengths

        arrays = map_structure(array, decoder.output_size, decoder.output_dtype)  # type: ignore[attr-defined]
        _, arrays, state, _, _, lengths = tf.while_loop(
            lambda time, arrays, state, inputs, finished, lengths: tf.logical_not(tf.reduce_all(finished)),
            body,
            (tf.constant(0), arrays, state, inputs, finished, tf.zeros_like(finished, tf.int32)),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=maximum_iterations,
        )
        outputs, state = decoder.finalize(map_structure(lambda array: array.stack(), arrays), state, lengths)
        return outputs if output_time_major else map_structure(swap_batch_and_time, outputs), state, lengths
