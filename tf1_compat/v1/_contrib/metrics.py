"""`contrib.metrics`. The streaming ones are those of `tf.metrics`, with the predictions first."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.renamed import with_parameters

__all__ = [
    "accuracy",
    "aggregate_metric_map",
    "aggregate_metrics",
    "streaming_accuracy",
    "streaming_auc",
    "streaming_false_negatives",
    "streaming_false_positives",
    "streaming_mean_absolute_error",
    "streaming_mean_iou",
    "streaming_mean_squared_error",
    "streaming_precision",
    "streaming_recall",
    "streaming_root_mean_squared_error",
    "streaming_sparse_recall_at_k",
    "streaming_true_negatives",
    "streaming_true_positives",
]


def accuracy(predictions: Any, labels: Any, weights: Any = None, name: str | None = None) -> Any:
    """The share of one batch that is right."""
    with tf.name_scope(name, "accuracy", [predictions, labels]):
        right = tf.cast(tf.equal(predictions, labels), tf.float32)
        if weights is None:
            return tf.reduce_mean(right)
        return tf.reduce_sum(right * weights) / tf.reduce_sum(tf.ones_like(right) * weights)


def aggregate_metrics(*value_update_tuples: tuple[Any, Any]) -> tuple[list[Any], list[Any]]:
    return [value for value, _ in value_update_tuples], [update for _, update in value_update_tuples]


def aggregate_metric_map(names_to_tuples: Mapping[str, tuple[Any, Any]]) -> tuple[dict[str, Any], ...]:
    parts = aggregate_metrics(*names_to_tuples.values())
    return tuple(dict(zip(names_to_tuples, part, strict=True)) for part in parts)


def _swapped(metric: Callable[..., Any]) -> Callable[..., Any]:
    return with_parameters(metric, "predictions", "labels")


streaming_accuracy = _swapped(tf.metrics.accuracy)
streaming_auc = _swapped(tf.metrics.auc)
streaming_false_negatives = _swapped(tf.metrics.false_negatives)
streaming_false_positives = _swapped(tf.metrics.false_positives)
streaming_mean_absolute_error = _swapped(tf.metrics.mean_absolute_error)
streaming_mean_iou = _swapped(tf.metrics.mean_iou)
streaming_mean_squared_error = _swapped(tf.metrics.mean_squared_error)
streaming_precision = _swapped(tf.metrics.precision)
streaming_recall = _swapped(tf.metrics.recall)
streaming_root_mean_squared_error = _swapped(tf.metrics.root_mean_squared_error)
streaming_sparse_recall_at_k = _swapped(tf.metrics.recall_at_k)
streaming_true_negatives = _swapped(tf.metrics.true_negatives)
streaming_true_positives = _swapped(tf.metrics.true_positives)
