"""`contrib.losses`. Unlike `tf.losses`, they take the predictions first, and weights align on the left."""

from typing import Any

import tensorflow.compat.v1 as tf

__all__ = [
    "absolute_difference",
    "compute_weighted_loss",
    "cosine_distance",
    "hinge_loss",
    "log_loss",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]

_EACH = {"loss_collection": None, "reduction": tf.losses.Reduction.NONE}


def compute_weighted_loss(losses: Any, weights: Any = 1.0, scope: str | None = None) -> Any:
    """The weighted sum, over the number of weights that are not zero. It joins the `LOSSES` collection."""
    losses, weights = tf.convert_to_tensor(losses), tf.cast(weights, tf.float32)
    if weights.shape.ndims > 1 and weights.shape[-1:].is_compatible_with([1]):
        weights = weights[..., 0]
    for _ in range(weights.shape.ndims, losses.shape.ndims):
        weights = weights[..., None]
    return tf.losses.compute_weighted_loss(losses, weights, scope)


def absolute_difference(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: str | None = None
) -> Any:
    return compute_weighted_loss(tf.losses.absolute_difference(labels, predictions, **_EACH), weights, scope)


def mean_squared_error(
    predictions: Any, labels: Any = None, weights: Any = 1.0, scope: str | None = None
) -> Any:
    return compute_weighted_loss(tf.losses.mean_squared_error(labels, predictions, **_EACH), weights, scope)


def log_loss(
    predictions: Any, labels: Any = None, weights: Any = 1.0, epsilon: float = 1e-7, scope: str | None = None
) -> Any:
    return compute_weighted_loss(
        tf.losses.log_loss(labels, predictions, epsilon=epsilon, **_EACH), weights, scope
    )


def cosine_distance(
    predictions: Any,
    labels: Any = None,
    axis: int | None = None,
    weights: Any = 1.0,
    scope: str | None = None,
    dim: int | None = None,
) -> Any:
    losses = tf.losses.cosine_distance(labels, predictions, axis, dim=dim, **_EACH)
    return compute_weighted_loss(tf.squeeze(losses, [dim if axis is None else axis]), weights, scope)


def hinge_loss(logits: Any, labels: Any = None, scope: str | None = None) -> Any:
    """The loss of each element, which joins no collection."""
    return tf.losses.hinge_loss(labels, logits, scope=scope, **_EACH)


def sigmoid_cross_entropy(
    logits: Any,
    multi_class_labels: Any,
    weights: Any = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Any:
    losses = tf.losses.sigmoid_cross_entropy(
        multi_class_labels, logits, label_smoothing=label_smoothing, **_EACH
    )
    return compute_weighted_loss(losses, weights, scope)


def softmax_cross_entropy(
    logits: Any, onehot_labels: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: str | None = None
) -> Any:
    losses = tf.losses.softmax_cross_entropy(onehot_labels, logits, label_smoothing=label_smoothing, **_EACH)
    return compute_weighted_loss(losses, weights, scope)


def sparse_softmax_cross_entropy(
    logits: Any, labels: Any, weights: Any = 1.0, scope: str | None = None
) -> Any:
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.reshape(labels, [-1]), logits=logits)
    return compute_weighted_loss(losses, weights, scope)
