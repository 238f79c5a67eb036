"""Summaries of tensors and of whole collections."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

__all__ = [
    "summarize_activation",
    "summarize_activations",
    "summarize_biases",
    "summarize_collection",
    "summarize_tensor",
    "summarize_tensors",
    "summarize_variables",
    "summarize_weights",
]

Summarizer = Callable[[Any], Any]


def summarize_tensor(tensor: Any, tag: str | None = None) -> Any:
    """A scalar summary of a scalar, and a histogram of anything else."""
    summary = tf.summary.scalar if tensor.shape.ndims == 0 else tf.summary.histogram
    return summary(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Any) -> Any:
    """A histogram, and for ReLUs the share of units at each bound."""
    bounds = {"zeros": 0.0, "sixes": 6.0}
    for name in {"Relu": ["zeros"], "Softplus": ["zeros"], "Relu6": list(bounds)}.get(op.op.type, []):
        beyond = tf.less(op, bounds[name]) if name == "zeros" else tf.greater(op, bounds[name])
        tf.summary.scalar(f"{op.op.name}/{name}", tf.reduce_mean(tf.cast(beyond, tf.float32)))
    return tf.summary.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(tensors: Sequence[Any], summarizer: Summarizer = summarize_tensor) -> list[Any]:
    return [summarizer(tensor) for tensor in tensors]


def summarize_collection(
    collection: str, name_filter: str | None = None, summarizer: Summarizer = summarize_tensor
) -> list[Any]:
    tensors = [t for t in tf.get_collection(collection) if re.match(name_filter or "", t.op.name)]
    return summarize_tensors(tensors, summarizer)


def summarize_activations(
    name_filter: str | None = None, summarizer: Summarizer = summarize_activation
) -> list[Any]:
    return summarize_collection(tf.GraphKeys.ACTIVATIONS, name_filter, summarizer)


summarize_biases = functools.partial(summarize_collection, tf.GraphKeys.BIASES)
summarize_variables = functools.partial(summarize_collection, tf.GraphKeys.GLOBAL_VARIABLES)
summarize_weights = functools.partial(summarize_collection, tf.GraphKeys.WEIGHTS)
