"""Weighted cross-entropy over sequences: as one tensor, and as a list of steps."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

_TINY = 1e-12  # keeps a sequence without weight from dividing by zero


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """The loss of `[batch, time, classes]` logits. An average is by weight, and a sum by count."""
    if [tensor.shape.ndims for tensor in (logits, targets, weights)] != [3, 2, 2]:
        raise ValueError(
            "`logits` must be [batch, time, classes], and `targets` and `weights` [batch, time], but their "
            f"shapes are {logits.shape}, {targets.shape} and {weights.shape}."
        )
    averaged = [axis for axis, on in enumerate([average_across_batch, average_across_timesteps]) if on]
    summed = [axis for axis, on in enumerate([sum_over_batch, sum_over_timesteps]) if on]
    if averaged and summed:
        raise ValueError("To use a `sum_over_` argument, set both `average_across_` arguments to False.")
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        loss = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
        losses = loss(labels=tf.reshape(targets, [-1]), logits=tf.reshape(logits, [-1, tf.shape(logits)[2]]))
        losses = tf.reshape(losses, tf.shape(weights)) * weights
        if not averaged + summed:
            return losses
        shares = weights if averaged else tf.cast(tf.not_equal(weights, 0), losses.dtype)
        return tf.div_no_nan(
            tf.reduce_sum(losses, averaged + summed), tf.reduce_sum(shares, averaged + summed)
        )


def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """The loss of each sequence in the batch, from lists with an item for each step."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            f"There are {len(logits)} steps of logits, "
            f"{len(targets)} of targets and {len(weights)} of weights."
        )

    def loss(logit: Any, target: Any) -> Any:
        if softmax_loss_function is not None:
            return softmax_loss_function(labels=target, logits=logit)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(target, [-1]), logits=logit)

    with tf.name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        total = tf.add_n([loss(x, y) * weight for x, y, weight in zip(logits, targets, weights, strict=True)])
        return total / (tf.add_n(weights) + _TINY) if average_across_timesteps else total


def unrolled_loss(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """`sequence_loss_by_example`, averaged or summed over the batch."""
    with tf.name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        losses = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        total = tf.reduce_sum(losses)
        return total / tf.cast(tf.shape(targets[0])[0], total.dtype) if average_across_batch else total


def model_with_buckets(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[Any, Any], Any],
    softmax_loss_function: Any = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Any]]:
    """The outputs and the loss for each pair of lengths in `buckets`. All share their variables."""
    if len(encoder_inputs) < buckets[-1][0] or min(len(targets), len(weights)) < buckets[-1][1]:
        raise ValueError(
            f"The inputs, targets and weights must be as long as the last bucket, {buckets[-1]}."
        )
    loss: Callable[..., Any] = sequence_loss_by_example if per_example_loss else unrolled_loss
    outputs: list[Any] = []
    losses = []
    with tf.name_scope(name, "model_with_buckets", [*encoder_inputs, *decoder_inputs]):
        for read, written in buckets:
            with tf.variable_scope(tf.get_variable_scope(), reuse=True if outputs else None):
                outputs.append(seq2seq(encoder_inputs[:read], decoder_inputs[:written])[0])
                steps = outputs[-1], targets[:written], weights[:written]
                losses.append(loss(*steps, softmax_loss_function=softmax_loss_function))
    return outputs, losses
