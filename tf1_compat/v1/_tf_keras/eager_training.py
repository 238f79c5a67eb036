"""What `fit` and its kin reported in a TF1 program with eager execution.

In a graph, tf-keras still has 1.15's training loops. Eagerly it has only TensorFlow 2's.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from tf_keras.src import callbacks, metrics
from tf_keras.src.engine import compile_utils, data_adapter, training_utils_v1
from tf_keras.src.engine.compile_utils import LossesContainer, MetricsContainer
from tf_keras.src.engine.training import Model, flatten_metrics_in_order

from tf1_compat.v1._rules import Function, arguments, in_eager_program
from tf1_compat.v1._tf_keras.patching import replaces


@replaces(tf.compat.v2.__internal__.tf2, "enabled", when=in_eager_program)
def _choose_old_defaults(_: Function) -> bool:
    """tf-keras asks this to choose its initializers, optimizers, dtypes, metric names and file format."""
    return False


class _BatchLoss:
    """Notes each batch's loss and size, and lets `mean` weigh batches by size only while `by_size` is set."""

    def __init__(self, mean: Any) -> None:
        with tf.init_scope():
            self.last, self.size = tf.Variable(0.0, shape=tf.TensorShape(None)), tf.Variable(0)
            self.by_size = tf.Variable(False)
        self.in_fit_generator = False
        self._update_mean, mean.update_state = mean.update_state, self._update

    def _update(self, loss: Any, sample_weight: Any = None) -> Any:
        self.last.assign(tf.cast(loss, tf.float32))
        size = self.size.assign(tf.cast(1 if sample_weight is None else sample_weight, tf.int32))
        return self._update_mean(loss, tf.where(self.by_size, size, 1))


def _batch_loss(model: Any) -> _BatchLoss | None:
    return getattr(getattr(model, "compiled_loss", None), "batch_loss", None)


@replaces(Model, "compile", when=in_eager_program)
def _link_metrics_to_losses(compile_model: Function, model: Any, *args: Any, **kwargs: Any) -> None:
    compile_model(model, *args, **kwargs)
    model.compiled_loss.batch_loss = _BatchLoss(model.compiled_loss._total_loss_mean)
    model.compiled_metrics._loss_container = model.compiled_loss


@replaces(LossesContainer, "_create_metrics", when=in_eager_program)
def _weigh_batches_equally(create: Function, container: Any) -> None:
    """So it was for the loss of each output, whatever the data."""
    create(container)
    for mean in filter(None, container._per_output_metrics):
        _BatchLoss(mean)


def _is_array(data: Any) -> bool:
    first = tf.nest.flatten(data)[0]
    return hasattr(first, "shape") or isinstance(first, int | float)


def _with_classes_as_weights(call: dict[str, Any]) -> dict[str, Any]:
    """`class_weight` became sample weights, for each output, and for the `validation_split` too."""
    if not call.get("class_weight") or not _is_array(call["y"]):
        return call
    names = call["self"].output_names or ["output_1"]
    targets = training_utils_v1.standardize_input_data(call["y"], names, exception_prefix="target")
    weights = [
        training_utils_v1.standardize_weights(np.asarray(y), of_samples, of_classes)
        for y, of_samples, of_classes in zip(
            targets,
            training_utils_v1.standardize_sample_weights(call["sample_weight"], names),
            training_utils_v1.standardize_class_weights(call["class_weight"], names),
            strict=True,
        )
    ]
    weights = [np.ones(len(y)) if each is None else each for y, each in zip(targets, weights, strict=True)]
    return call | {"class_weight": None, "sample_weight": weights if len(weights) > 1 else weights[0]}


def _weighing_batches(by_size: bool, run: Function, call: dict[str, Any]) -> Any:
    model = call.pop("self")
    if (loss := _batch_loss(model)) is None:
        return run(model, **call)
    before = loss.by_size.numpy()
    try:
        loss.by_size.assign(by_size)
        return run(model, **call)
    finally:
        loss.by_size.assign(before)


@replaces(Model, "fit", when=in_eager_program)
def _average_over_samples(fit: Function, *args: Any, **kwargs: Any) -> Any:
    return _weighing_batches(True, fit, _with_classes_as_weights(arguments(fit, *args, **kwargs)))


@replaces(Model, "evaluate", when=in_eager_program)
def _average_by_kind_of_data(evaluate: Function, *args: Any, **kwargs: Any) -> Any:
    """The loss was averaged over the samples of arrays, and over the batches of any other data."""
    call = arguments(evaluate, *args, **kwargs)
    return _weighing_batches(_is_array(call["x"]) and not _in_fit_generator(call["self"]), evaluate, call)


def _in_fit_generator(model: Any) -> bool:
    loss = _batch_loss(model)
    return loss is not None and loss.in_fit_generator


@replaces(Model, "fit_generator", when=in_eager_program)
def _validate_as_a_generator(fit: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Arrays for validation were cut into batches the size of the last one, which then weighed the same."""
    if (loss := _batch_loss(model)) is None:
        return fit(model, *args, **kwargs)
    try:
        loss.in_fit_generator = True
        return fit(model, *args, **kwargs)
    finally:
        loss.in_fit_generator = False


@replaces(data_adapter, "get_data_handler", when=in_eager_program)
def _choose_workers_and_batches(get_handler: Function, *args: Any, workers: int = 1, **kwargs: Any) -> Any:
    """No workers meant the main thread, as one does today."""
    model = kwargs.get("model")
    if (loss := _batch_loss(model)) and loss.in_fit_generator and _is_array(kwargs["x"]):
        kwargs["batch_size"] = int(loss.size.numpy()) or None
    return get_handler(*args, workers=max(workers, 1), **kwargs)


@replaces(compile_utils, "match_dtype_and_rank", when=in_eager_program)
def _make_targets_a_column(match: Function, y_true: Any, y_pred: Any, weights: Any) -> Any:
    """So it was even beside a vector of predictions, which then broadcasts."""
    return match(y_true[:, None] if y_true.shape.rank == 1 else y_true, y_pred, weights)


@replaces(Model, "train_on_batch", when=in_eager_program)
@replaces(Model, "test_on_batch", when=in_eager_program)
def _reset_afterwards(step: Function, *args: Any, **kwargs: Any) -> Any:
    """The loss was always that of this batch. Today it is one of the metrics, which are reset beforehand."""
    call = _with_classes_as_weights(arguments(step, *args, **kwargs))
    model = call.pop("self")
    results = step(model, **call | {"reset_metrics": False, "return_dict": True})
    if loss := _batch_loss(model):
        results["loss"] = loss.last.numpy()
    if call["reset_metrics"]:
        model.reset_metrics()
    return results if call["return_dict"] else flatten_metrics_in_order(results, model.metrics_names)


@replaces(callbacks.CallbackList, "_call_batch_hook_helper", when=in_eager_program)
def _log_the_batch_itself(call: Function, listeners: Any, hook: str, batch: int, logs: Any) -> None:
    """Callbacks got the batch's own loss, number and size. Today they get the mean loss so far."""
    loss = _batch_loss(listeners.model)
    if loss is None or hook not in ("on_train_batch_end", "on_test_batch_end"):
        return call(listeners, hook, batch, logs)
    running = listeners._process_logs(logs, is_batch_hook=True)
    own = {**running, "loss": loss.last.numpy(), "batch": batch, "size": int(loss.size.numpy())}
    listeners._check_timing = False
    for listener in listeners.callbacks:
        getattr(listener, hook)(batch, running if isinstance(listener, callbacks.ProgbarLogger) else own)
    return None


@replaces(MetricsContainer, "build", when=in_eager_program)
def _note_the_losses(build: Function, container: Any, y_pred: Any, y_true: Any) -> None:
    losses = getattr(container, "_loss_container", None)
    each = losses._losses if losses and losses.built else []
    container._loss_of_output = dict(zip(map(id, tf.nest.flatten(y_pred)), each, strict=False))
    build(container, y_pred, y_true)


@replaces(MetricsContainer, "_get_metric_object", when=in_eager_program)
def _choose_by_the_loss(get: Function, container: Any, metric: Any, y_true: Any, y_pred: Any) -> Any:
    """The loss decided what "accuracy" means. Today the shapes do."""
    if metric is None or isinstance(metric, metrics.Metric):
        return metric
    loss = container._loss_of_output.get(id(y_pred))
    function = training_utils_v1.get_metric_function(metric, y_pred.shape.as_list(), loss)
    chosen = get(container, function, y_true, y_pred)
    chosen._name = training_utils_v1.get_metric_name(metric)
    return chosen


@replaces(MetricsContainer, "_set_metric_names", when=in_eager_program)
def _name_as_in_a_graph(set_names: Function, container: Any) -> None:
    for metric in filter(None, tf.nest.flatten(container._weighted_metrics)):
        metric._name = f"weighted_{metric.name}"
    for each_output in (*container._metrics, *container._weighted_metrics):
        # Of an output's metrics with one name, only the last counted.
        each_output[:] = {metric.name: metric for metric in filter(None, each_output)}.values()
    set_names(container)
