"""Regularizers: functions from a weight to a penalty, or to None where the scale is zero."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

__all__ = ["apply_regularization", "l1_l2_regularizer", "l1_regularizer", "l2_regularizer", "sum_regularizer"]

Regularizer = Callable[[Any], Any]


def _scaled(norm: Regularizer, scale: Any, scope: str | None, default_name: str) -> Regularizer:
    if isinstance(scale, numbers.Real) and (isinstance(scale, numbers.Integral) or scale < 0):
        raise ValueError(f"Invalid `scale`: {scale!r}. Pass a float that is not negative, such as 0.001.")
    if isinstance(scale, numbers.Real) and scale == 0:
        return lambda _: None

    def penalty(weights: Any) -> Any:
        with tf.name_scope(scope, default_name, [weights]) as name:
            factor = tf.convert_to_tensor(scale, weights.dtype.base_dtype, name="scale")
            return tf.multiply(factor, norm(weights), name=name)

    return penalty


def l1_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """`scale * sum(|w|)`."""
    return _scaled(lambda weights: tf.reduce_sum(tf.abs(weights)), scale, scope, "l1_regularizer")


def l2_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """`scale * sum(w^2) / 2`, which is half of what Keras' `L2(scale)` gives."""
    return _scaled(tf.nn.l2_loss, scale, scope, "l2_regularizer")


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None) -> Regularizer:
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope or "l1_l2_regularizer")


def sum_regularizer(regularizer_list: Sequence[Regularizer | None], scope: str | None = None) -> Any:
    regularizers = [regularizer for regularizer in regularizer_list if regularizer is not None]

    def penalty(weights: Any) -> Any:
        with tf.name_scope(scope, "sum_regularizer", [weights]) as name:
            terms = [term for regularizer in regularizers if (term := regularizer(weights)) is not None]
            return tf.add_n(terms, name=name) if terms else None

    return penalty if regularizers else None


def apply_regularization(regularizer: Regularizer, weights_list: Sequence[Any] | None = None) -> Any:
    """The summed penalty of `weights_list` or of the `WEIGHTS` collection. It joins the losses."""
    weights_list = weights_list or tf.get_collection(tf.GraphKeys.WEIGHTS)
    if not weights_list:
        raise ValueError("No weights to regularize: pass `weights_list`, or fill tf.GraphKeys.WEIGHTS.")
    with tf.name_scope("get_regularization_penalty", values=weights_list) as name:
        terms = [tf.constant(0.0) if (term := regularizer(w)) is None else term for w in weights_list]
        if any(term.shape.ndims != 0 for term in terms):
            raise ValueError(f"Invalid `regularizer`: {regularizer!r}. It must return a scalar.")
        total = tf.add_n(terms, name=name)
        tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, total)
        return total
