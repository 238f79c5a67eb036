"""Beam search. Between steps, tensors are `[batch, beam, ...]`; the cell sees `[batch * beam, ...]`."""

import math
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.seq2seq.attention_wrapper import AttentionWrapperState
from tf1_compat.v1._contrib.seq2seq.decoding import Decoder, map_structure
from tf1_compat.v1._contrib.seq2seq.helpers import embedding_function, tokens
from tf1_compat.v1._contrib.utils import constant_value, sizes

__all__ = [
    "BeamSearchDecoder",
    "BeamSearchDecoderOutput",
    "BeamSearchDecoderState",
    "FinalBeamSearchDecoderOutput",
    "gather_tree",
    "tile_batch",
]


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    """`predicted_ids` is `[batch, time, beam]`, with the best beam first."""

    predicted_ids: Any
    beam_search_decoder_output: BeamSearchDecoderOutput


def tile_batch(t: Any, multiplier: Any, name: str | None = None) -> Any:
    """Repeat each example of each tensor in `t`."""

    def tile(tensor: Any) -> Any:
        batch, *rest = sizes(tensor := tf.convert_to_tensor(tensor))
        return tf.reshape(
            tf.tile(tensor[:, None], [1, multiplier] + [1] * len(rest)), [batch * multiplier, *rest]
        )

    with tf.name_scope(name, "tile_batch"):
        return map_structure(tile, t)


def _ancestors(parent_ids: Any, lengths: Any) -> Any:
    """For each final beam, the beam that it was at each step: `[time, batch, beam]`."""
    final = tf.zeros_like(parent_ids[0]) + tf.range(tf.shape(parent_ids)[2])

    def step_back(beams: Any, step: Any) -> Any:
        next_time, next_parents = step
        return tf.where(next_time < lengths, tf.gather(next_parents, beams, batch_dims=1), beams)

    steps = tf.range(tf.shape(parent_ids)[0]) + 1, tf.roll(parent_ids, -1, 0)
    return tf.scan(step_back, steps, final, reverse=True)


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: str | None = None
) -> Any:
    """The ids along each final beam, `[time, batch, beam]`, with `end_token` from its end on."""
    with tf.name_scope(name, "GatherTree"):
        step_ids, steps = tf.convert_to_tensor(step_ids), tf.shape(step_ids)[0]
        lengths = tf.minimum(max_sequence_lengths, steps)
        ids = tf.gather(step_ids, _ancestors(tf.convert_to_tensor(parent_ids), lengths), batch_dims=2)
        ended = tf.cumsum(tf.cast(tf.equal(ids, end_token), tf.int32)) > 0
        return tf.where_v2(ended | (tf.range(steps)[:, None] >= lengths)[..., None], end_token, ids)


def _per_beam(function: Any, structure: Any) -> Any:
    """Apply `function` to the parts of a state that have a row for each beam."""
    return map_structure(
        lambda t: t if isinstance(t, tf.TensorArray) or not t.shape.ndims else function(t), structure
    )


def _attention_probs(cell_state: Any) -> Any:
    """The mean alignments of all the attention in a cell's state."""
    states = [cell_state] if isinstance(cell_state, AttentionWrapperState) else cell_state
    found = (
        [s.alignments for s in states if isinstance(s, AttentionWrapperState)]
        if isinstance(states, list | tuple)
        else []
    )
    if not found:
        raise ValueError("`coverage_penalty_weight` needs a cell that is an AttentionWrapper.")
    return tf.reduce_mean([tf.reduce_mean(tf.nest.flatten(alignments), 0) for alignments in found], 0)


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_width` best sequences, with the penalties of Wu et al. (2016).

    The initial state and any attention memory must be tiled with `tile_batch` first.
    """

    tracks_own_finished = True

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: Any,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: Any = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        self._cell, self._embedding_fn, self._output_layer = cell, embedding_function(embedding), output_layer
        self._start_tokens, self._end_token = tokens(start_tokens, end_token)
        self.batch_size, self._beam_width = sizes(self._start_tokens)[0], beam_width
        self._length_penalty_weight, self._coverage_penalty_weight = (
            length_penalty_weight,
            coverage_penalty_weight,
        )
        self._covers = constant_value(coverage_penalty_weight) != 0
        self._reorder_tensor_arrays = reorder_tensor_arrays
        self._initial_cell_state = _per_beam(self._split, initial_state)
        self._dtype = tf.nest.flatten(initial_state)[0].dtype
        self.output_size = BeamSearchDecoderOutput(*[tf.TensorShape([constant_value(beam_width)])] * 3)
        self.output_dtype = BeamSearchDecoderOutput(self._dtype, tf.int32, tf.int32)

    def _split(self, tensor: Any) -> Any:
        return tf.reshape(tensor, [self.batch_size, self._beam_width, *sizes(tensor)[1:]])

    def _merge(self, tensor: Any) -> Any:
        return tf.reshape(tensor, [self.batch_size * self._beam_width, *sizes(tensor)[2:]])

    def initialize(self, name: str | None = None) -> tuple[Any, Any, Any]:
        starts = tf.tile(self._start_tokens[:, None], [1, self._beam_width])
        # All beams start alike, so all but the first are dead.
        finished = tf.zeros_like(starts) + tf.range(self._beam_width) > 0
        log_probs = tf.where_v2(finished, tf.constant(-math.inf, self._dtype), 0)
        covered = tf.zeros_like(_attention_probs(self._initial_cell_state)) if self._covers else ()
        lengths = tf.zeros_like(starts, tf.int64)
        state = BeamSearchDecoderState(self._initial_cell_state, log_probs, finished, lengths, covered)
        return finished, self._embedding_fn(starts), state

    def step(self, time: Any, inputs: Any, state: Any, name: str | None = None) -> tuple[Any, Any, Any, Any]:
        with tf.name_scope(name, "BeamSearchDecoderStep"):
            outputs, cell_state = self._cell(
                _per_beam(self._merge, inputs), _per_beam(self._merge, state.cell_state)
            )
            logits, cell_state = _per_beam(self._split, (outputs, cell_state))
            if self._output_layer is not None:
                logits = self._output_layer(logits)
            symbols = sizes(logits)[-1]
            ends, done = tf.equal(tf.range(symbols), self._end_token), state.finished[..., None]

            # A finished beam can only repeat the end token, at no cost.
            repeat_end = tf.where_v2(ends, tf.zeros([], self._dtype), self._dtype.min)
            log_probs = state.log_probs[..., None] + tf.where_v2(done, repeat_end, tf.nn.log_softmax(logits))
            lengths = state.lengths[..., None] + tf.cast(~ends & ~done, tf.int64)
            scores = log_probs / ((5 + tf.cast(lengths, self._dtype)) / 6) ** self._length_penalty_weight
            covered = state.accumulated_attention_probs
            if self._covers:
                covered += _attention_probs(cell_state) * tf.cast(~done, self._dtype)
                penalty = tf.reduce_sum(
                    tf.log(tf.where_v2(covered > 0, tf.minimum(covered, 1), 1)), 2, keepdims=True
                )
                scores += self._coverage_penalty_weight * penalty * tf.cast(done, self._dtype)

            flat = [self.batch_size, self._beam_width * symbols]
            scores, best = tf.nn.top_k(tf.reshape(scores, flat), self._beam_width)
            parents, ids = best // symbols, best % symbols
            cell_state, done, lengths, covered = _per_beam(
                lambda tensor: tf.gather(tensor, parents, batch_dims=1),
                (cell_state, state.finished, state.lengths, covered),
            )
            state = BeamSearchDecoderState(
                cell_state,
                tf.gather(tf.reshape(log_probs, flat), best, batch_dims=1),
                done | tf.equal(ids, self._end_token),
                lengths + tf.cast(~done, tf.int64),
                covered,
            )
            return (
                BeamSearchDecoderOutput(scores, ids, parents),
                state,
                self._embedding_fn(ids),
                state.finished,
            )

    def _is_sortable(self, shape: Any) -> bool:
        """1.15 left a history alone if it knew the batch size and the first two sizes of a step."""
        if not shape.ndims:
            return False
        batch, sizes = tf.get_static_value(self.batch_size), shape.as_list()
        rows, columns = sizes[0], sizes[1] if len(sizes) > 1 else None
        if batch is None or rows is None:
            return True
        return rows == batch * self._beam_width and (columns is None or columns == self._beam_width == 1)

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        longest = tf.cast(tf.reduce_max(final_state.lengths, 1), tf.int32)
        ids = gather_tree(outputs.predicted_ids, outputs.parent_ids, longest, self._end_token)

        def reordered(array: Any) -> Any:
            """A history, such as that of the alignments, as a tensor that follows each final beam."""
            if not isinstance(array, tf.TensorArray) or not self._is_sortable(array.element_shape):
                return array
            steps = array.stack()
            beams = _ancestors(outputs.parent_ids, longest)
            within = tf.range(tf.shape(beams)[0])[:, None, None] < tf.cast(final_state.lengths, tf.int32)
            beams = tf.where_v2(within, beams, tf.range(self._beam_width))
            split = tf.reshape(steps, tf.concat([tf.shape(beams), tf.shape(steps)[2:]], 0))
            return tf.reshape(tf.gather(split, beams, batch_dims=2), tf.shape(steps))

        if self._reorder_tensor_arrays:
            final_state = final_state._replace(cell_state=map_structure(reordered, final_state.cell_state))
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state
