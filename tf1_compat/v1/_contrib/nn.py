"""`contrib.nn`."""

import numbers
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.utils import constant_value

__all__ = ["alpha_dropout", "sampled_sparse_softmax_loss", "scaled_softplus"]

_SELU_FLOOR = -1.7580993408473766


def alpha_dropout(
    x: Any, keep_prob: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None
) -> Any:
    """Dropout to SELU's floor, rescaled to keep zero mean and unit variance (Klambauer et al. 2017)."""
    if isinstance(keep_prob, numbers.Real) and not 0 < float(keep_prob) <= 1:
        raise ValueError(f"Invalid `keep_prob`: {keep_prob!r}. Pass a scalar tensor or a float in (0, 1].")
    with tf.name_scope(name, "alpha_dropout", [x]):
        x = tf.convert_to_tensor(x, name="input")
        keep = tf.convert_to_tensor(keep_prob, x.dtype, name="keep_prob")
        if constant_value(keep) == 1:
            return x
        noise = tf.random_uniform(
            tf.shape(x) if noise_shape is None else noise_shape, seed=seed, dtype=x.dtype
        )
        kept = tf.cast(noise >= 1 - keep, x.dtype)
        scale = tf.rsqrt(keep + keep * (1 - keep) * _SELU_FLOOR**2)
        return scale * (x * kept + _SELU_FLOOR * (1 - kept)) - scale * _SELU_FLOOR * (1 - keep)


def scaled_softplus(x: Any, alpha: Any, clip: Any = None, name: str | None = None) -> Any:
    """`alpha * softplus(x / alpha)`, at most `clip`."""
    with tf.name_scope(name, "scaled_softplus", [x, alpha]):
        outputs = alpha * tf.nn.softplus(tf.convert_to_tensor(x) / alpha)
        return outputs if clip is None else tf.minimum(outputs, clip)


def sampled_sparse_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str = "sampled_sparse_softmax_loss",
) -> Any:
    """`tf.nn.sampled_softmax_loss` with one true class for each example."""
    return tf.nn.sampled_softmax_loss(**locals(), num_true=1)
