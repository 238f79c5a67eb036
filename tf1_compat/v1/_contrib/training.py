"""Training ops of `contrib.training` and `slim.learning`, and the loop of the first."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

__all__ = [
    "add_gradients_summaries",
    "clip_gradient_norms",
    "clip_gradient_norms_fn",
    "create_train_op",
    "multiply_gradients",
    "train",
]

Pairs = Sequence[tuple[Any, Any]]
DEFAULT: Any = 0  # 1.15's mark for "use the graph's own", as None means "have none"


def after(ops: Sequence[Any], tensor: Any, name: str | None = None) -> Any:
    with tf.control_dependencies(list(ops)):
        return tf.identity(tensor, name)


def values_of(gradient: Any) -> Any:
    return gradient.values if isinstance(gradient, tf.IndexedSlices) else gradient


def _mapped(gradient: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(function(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else function(gradient)


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: float) -> Pairs:
    """Clip each gradient by its own norm."""
    return [
        (_mapped(g, lambda values: tf.clip_by_norm(values, max_norm)), v) for g, v in gradients_to_variables
    ]


def clip_gradient_norms_fn(max_norm: float) -> Callable[[Pairs], Pairs]:
    return lambda gradients_to_variables: clip_gradient_norms(gradients_to_variables, max_norm)


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Mapping[Any, Any]) -> Pairs:
    """Scale the gradients of the variables that `gradient_multipliers` lists, by object or by op name."""

    def multiplied(gradient: Any, variable: Any) -> Any:
        factor = gradient_multipliers.get(variable, gradient_multipliers.get(variable.op.name))
        if factor is None:
            return gradient
        return _mapped(gradient, lambda values: values * tf.cast(factor, values.dtype))

    return [(multiplied(gradient, variable), variable) for gradient, variable in grads_and_vars]


def add_gradients_summaries(grads_and_vars: Pairs) -> list[Any]:
    summaries = []
    for gradient, variable in grads_and_vars:
        if gradient is not None:
            summaries.append(tf.summary.histogram(f"{variable.op.name}_gradient", values_of(gradient)))
            summaries.append(
                tf.summary.scalar(f"{variable.op.name}_gradient_norm", tf.global_norm([gradient]))
            )
    return summaries


def create_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = DEFAULT,
    update_ops: Sequence[Any] | None = None,
    variables_to_train: Sequence[Any] | None = None,
    transform_grads_fn: Callable[[Pairs], Pairs] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Any:
    """A tensor that runs one step, `UPDATE_OPS` included, and gives the loss."""
    if global_step is DEFAULT:
        global_step = tf.train.get_or_create_global_step()
    update_ops = tf.get_collection(tf.GraphKeys.UPDATE_OPS) if update_ops is None else update_ops
    total_loss = after(update_ops, total_loss)
    pairs = optimizer.compute_gradients(
        total_loss, variables_to_train, gate_gradients, aggregation_method, colocate_gradients_with_ops
    )
    if transform_grads_fn:
        pairs = transform_grads_fn(pairs)
    if summarize_gradients:
        with tf.name_scope("summarize_grads"):
            add_gradients_summaries(pairs)
    step = optimizer.apply_gradients(pairs, global_step)
    with tf.name_scope("train_op"):
        if check_numerics:
            total_loss = tf.check_numerics(total_loss, "LossTensor is inf or nan")
        train_op = after([step], total_loss, "control_dependency")
    tf.add_to_collection(tf.GraphKeys.TRAIN_OP, train_op)
    return train_op


def slim_create_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = DEFAULT,
    update_ops: Sequence[Any] | None = None,
    variables_to_train: Sequence[Any] | None = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = tf.train.Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Mapping[Any, Any] | None = None,
    check_numerics: bool = True,
) -> Any:
    """`create_train_op`, with scaling and clipping for its `transform_grads_fn`."""
    shared = {k: v for k, v in locals().items() if k not in ("clip_gradient_norm", "gradient_multipliers")}

    def transform(pairs: Pairs) -> Pairs:
        pairs = multiply_gradients(pairs, gradient_multipliers or {})
        return clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs

    return create_train_op(**shared, transform_grads_fn=transform)


def train(
    train_op: Any,
    logdir: str | None,
    master: str = "",
    is_chief: bool = True,
    scaffold: Any = None,
    hooks: Any = None,
    chief_only_hooks: Any = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
    config: Any = None,
    max_wait_secs: float = 7200,
    run_metadata: Any = None,
) -> Any:
    """Run `train_op` until a hook stops it, and return the last loss."""
    loss = None
    with tf.train.MonitoredTrainingSession(
        master,
        is_chief,
        logdir,
        scaffold,
        hooks,
        chief_only_hooks,
        save_checkpoint_secs,
        save_summaries_steps,
        config=config,
        max_wait_secs=max_wait_secs,
    ) as session:
        while not session.should_stop():
            loss = session.run(train_op, run_metadata=run_metadata)
    return loss
