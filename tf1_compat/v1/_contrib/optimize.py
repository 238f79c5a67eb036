"""`optimize_loss`: from a loss to a training op, with clipping, noise and summaries on the way."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat.v1._contrib.training import after, multiply_gradients, values_of
from tf1_compat.v1._contrib.variables import assert_or_get_global_step
from tf1_compat.v1._init_ops import Constant

__all__ = ["OPTIMIZER_CLS_NAMES", "OPTIMIZER_SUMMARIES", "optimize_loss"]

OPTIMIZER_CLS_NAMES = {
    "Adagrad": tf.train.AdagradOptimizer,
    "Adam": tf.train.AdamOptimizer,
    "Ftrl": tf.train.FtrlOptimizer,
    "Momentum": functools.partial(tf.train.MomentumOptimizer, momentum=0.9),
    "RMSProp": tf.train.RMSPropOptimizer,
    "SGD": tf.train.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: float | None = None,
    gradient_multipliers: Mapping[Any, Any] | None = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Any = None,
    update_ops: Sequence[Any] | None = None,
    variables: Sequence[Any] | None = None,
    name: str | None = None,
    summaries: Sequence[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Any:
    """A tensor that runs one step, `UPDATE_OPS` included, and gives the loss.

    `optimizer` is a name, a class, an instance, or a function of the learning rate. `clip_gradients` is a
    global norm, or a function of the (gradient, variable) pairs.
    """
    summaries = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    if set(summaries) - set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"Invalid `summaries`: {summaries!r}. Use some of {OPTIMIZER_SUMMARIES}.")
    global_step = assert_or_get_global_step(global_step_tensor=global_step)
    with tf.variable_scope(name, "OptimizeLoss", [loss, global_step]):
        loss = after(tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else update_ops, loss)
        rate = _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if global_step is None:
                raise ValueError("`learning_rate_decay_fn` needs a `global_step`.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in summaries:
                tf.summary.scalar("learning_rate", rate)

        optimizer = _optimizer(optimizer, rate)
        pairs = optimizer.compute_gradients(
            loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops
        )
        pairs = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
        if gradient_noise_scale is not None:
            pairs = [(g + tf.truncated_normal(tf.shape(v)) * gradient_noise_scale, v) for g, v in pairs]
        if gradient_multipliers is not None:
            by_name = {getattr(key, "name", key): value for key, value in gradient_multipliers.items()}
            pairs = multiply_gradients(pairs, {v: by_name.get(v.name, 1.0) for _, v in pairs})

        def summarize_norm(tag: str) -> None:
            if {"global_gradient_norm", "gradient_norm"} & set(summaries):
                tf.summary.scalar(f"global_norm/{tag}", tf.global_norm([g for g, _ in pairs]))

        summarize_norm("gradient_norm")
        if callable(clip_gradients):
            pairs = list(clip_gradients(pairs))
        elif clip_gradients is not None:
            gradients, trained = zip(*pairs, strict=True)
            pairs = list(zip(tf.clip_by_global_norm(gradients, clip_gradients)[0], trained, strict=True))
        if "loss" in summaries:
            tf.summary.scalar("loss", loss)
        for gradient, variable in pairs:
            tag = variable.name.replace(":", "_")
            if "gradients" in summaries:
                tf.summary.histogram(f"gradients/{tag}", values_of(gradient))
            if "gradient_norm" in summaries:
                tf.summary.scalar(f"gradient_norm/{tag}", tf.global_norm([gradient]))
        if clip_gradients is not None:
            summarize_norm("clipped_gradient_norm")
        step = optimizer.apply_gradients(pairs, global_step if increment_global_step else None, "train")
        return after([step], loss)


def _rate(learning_rate: Any) -> Any:
    if learning_rate is None or tf.is_tensor(learning_rate):
        return learning_rate
    if not isinstance(learning_rate, float) or learning_rate < 0:
        raise ValueError(f"Invalid `learning_rate`: {learning_rate!r}. Pass a tensor or a positive float.")
    return tf.get_variable("learning_rate", [], trainable=False, initializer=Constant(learning_rate))


def _optimizer(optimizer: Any, rate: Any) -> Any:
    if isinstance(optimizer, tf.train.Optimizer):
        return optimizer
    if isinstance(optimizer, str | type) and rate is None:
        raise ValueError(f"The optimizer {optimizer!r} needs a `learning_rate`.")
    create = OPTIMIZER_CLS_NAMES.get(optimizer) if isinstance(optimizer, str) else optimizer
    if not callable(create):
        raise ValueError(
            f"Invalid `optimizer`: {optimizer!r}. Pass one, or a name in {list(OPTIMIZER_CLS_NAMES)}."
        )
    return create() if rate is None else create(rate)
