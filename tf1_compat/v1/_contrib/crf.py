"""A linear-chain conditional random field. Scores are `[batch, time, tags]`."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

__all__ = [
    "crf_binary_score",
    "crf_decode",
    "crf_log_likelihood",
    "crf_log_norm",
    "crf_sequence_score",
    "crf_unary_score",
    "viterbi_decode",
]


def _masked_sum(scores: Any, lengths: Any) -> Any:
    return tf.reduce_sum(scores * tf.sequence_mask(lengths, tf.shape(scores)[1], scores.dtype), 1)


def crf_unary_score(tag_indices: Any, sequence_lengths: Any, inputs: Any) -> Any:
    return _masked_sum(tf.gather(inputs, tag_indices, batch_dims=2), sequence_lengths)


def crf_binary_score(tag_indices: Any, sequence_lengths: Any, transition_params: Any) -> Any:
    pairs = tf.stack([tag_indices[:, :-1], tag_indices[:, 1:]], -1)
    return _masked_sum(tf.gather_nd(transition_params, pairs), tf.convert_to_tensor(sequence_lengths) - 1)


def crf_sequence_score(inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any) -> Any:
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def _forward(inputs: Any, lengths: Any, transitions: Any, reduce: Any) -> Any:
    """The score of ending in each tag, `[time, batch, tags]`. It stands still past a sequence's end."""
    steps, lengths = tf.transpose(inputs, [1, 0, 2]), tf.cast(lengths, tf.int32)

    def advance(scores: Any, step: Any) -> Any:
        time, unary = step
        moving = tf.logical_and(time > 0, time < lengths)
        return tf.where_v2(moving[:, None], unary + reduce(scores[:, :, None] + transitions, 1), scores)

    return tf.scan(advance, (tf.range(tf.shape(steps)[0]), steps), steps[0])


def crf_log_norm(inputs: Any, sequence_lengths: Any, transition_params: Any) -> Any:
    """The log of the summed exponential scores of all paths."""
    last = _forward(inputs, sequence_lengths, transition_params, tf.reduce_logsumexp)[-1]
    return tf.reduce_logsumexp(last, 1) * tf.cast(tf.greater(sequence_lengths, 0), last.dtype)


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None
) -> tuple[Any, Any]:
    """The log-likelihood of each sequence of tags, and the transition scores."""
    if transition_params is None:
        transition_params = tf.get_variable("transitions", [inputs.shape[2], inputs.shape[2]])
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(potentials: Any, transition_params: Any, sequence_length: Any) -> tuple[Any, Any]:
    """The best tags, padded with 0, and their scores."""
    lengths = tf.maximum(tf.cast(sequence_length, tf.int32), 1)
    scores = _forward(potentials, lengths, transition_params, tf.reduce_max)
    into = tf.transpose(transition_params)

    def step_back(next_tags: Any, step: Any) -> Any:
        time, best = step
        onward = tf.gather(into, next_tags) * tf.cast(time + 1 < lengths, best.dtype)[:, None]
        return tf.argmax(best + onward, 1, output_type=tf.int32)

    times = tf.range(tf.shape(scores)[0])
    start = tf.argmax(scores[-1], 1, output_type=tf.int32)
    tags = tf.transpose(tf.scan(step_back, (times, scores), start, reverse=True))
    return tags * tf.sequence_mask(lengths, tf.shape(tags)[1], tf.int32), tf.reduce_max(scores[-1], 1)


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[int], Any]:
    """The best tags of one sequence and their score, in NumPy."""
    best, origins = score[0], []
    for unary in score[1:]:
        paths = best[:, None] + transition_params
        best = unary + paths.max(0)
        origins.append(paths.argmax(0))
    tags = [int(np.argmax(best))]
    for origin in reversed(origins):
        tags.append(int(origin[tags[-1]]))
    return tags[::-1], best.max()
