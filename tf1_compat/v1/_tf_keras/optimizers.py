"""1.15's optimizers.

`clipnorm` and `clipvalue` acted where gradients are computed, the norm first. Today they act where gradients
are applied, the value first.
"""

from typing import Any

import tensorflow.compat.v1 as tf
from tf_keras.src.optimizers.legacy.adagrad import Adagrad
from tf_keras.src.optimizers.legacy.optimizer_v2 import OptimizerV2

from tf1_compat.v1._rules import Function
from tf1_compat.v1._tf_keras.patching import replaces

Pairs = list[tuple[Any, Any]]


def _clipped(optimizer: Any, gradient: Any) -> Any:
    if gradient is not None and optimizer.clipnorm is not None:
        gradient = tf.clip_by_norm(gradient, optimizer.clipnorm)
    if gradient is not None and optimizer.clipvalue is not None:
        gradient = tf.clip_by_value(gradient, -optimizer.clipvalue, optimizer.clipvalue)
    return gradient


@replaces(OptimizerV2, "get_gradients")
def _clip_in_graphs(get_gradients: Function, optimizer: Any, loss: Any, params: Any) -> list[Any]:
    return [_clipped(optimizer, gradient) for gradient in get_gradients(optimizer, loss, params)]


@replaces(OptimizerV2, "_compute_gradients")
def _clip_in_minimize(
    compute: Function, optimizer: Any, loss: Any, var_list: Any, grad_loss: Any = None, tape: Any = None
) -> Pairs:
    """Only an eager `fit` brings a tape, and in 1.15 it did not clip."""
    pairs: Pairs = compute(optimizer, loss, var_list, grad_loss, tape)
    return pairs if tape else [(_clipped(optimizer, gradient), variable) for gradient, variable in pairs]


@replaces(OptimizerV2, "_transform_gradients")
def _apply_unclipped(transform: Function, optimizer: Any, pairs: Pairs) -> Pairs:
    limits = optimizer.clipnorm, optimizer.clipvalue
    try:
        optimizer.clipnorm = optimizer.clipvalue = None
        return transform(optimizer, pairs)
    finally:
        optimizer.clipnorm, optimizer.clipvalue = limits


@replaces(Adagrad, "from_config")
def _start_from_zero(build: Function, cls: type, config: dict[str, Any], custom_objects: Any = None) -> Any:
    """The string "adagrad" meant an empty accumulator, where the class starts from 0.1."""
    return build(cls, {"initial_accumulator_value": 0.0, **config}, custom_objects)


@replaces(OptimizerV2, "_decayed_lr")
def _read_the_decay_variable(decayed: Function, optimizer: Any, dtype: Any) -> Any:
    """`set_value(optimizer.decay, ...)` took effect. Today the first value stays."""
    first_decay, optimizer._initial_decay = optimizer._initial_decay, 0.0
    try:
        rate = decayed(optimizer, dtype)
    finally:
        optimizer._initial_decay = first_decay
    if not first_decay:
        return rate
    return rate / (1.0 + optimizer._get_hyper("decay", dtype) * tf.cast(optimizer.iterations, dtype))
