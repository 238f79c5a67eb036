"""1.15's metrics, and the names under which a model reports them."""

from typing import Any

import tensorflow.compat.v1 as tf
from tf_keras.src import metrics
from tf_keras.src.engine import training_utils_v1
from tf_keras.src.metrics import accuracy_metrics
from tf_keras.src.utils import metrics_utils

from tf1_compat.v1._rules import Function
from tf1_compat.v1._tf_keras.patching import replaces

_OLD_NAMES = {
    "cosine_similarity": "cosine_proximity",
    "kl_divergence": "kullback_leibler_divergence",
    "log_cosh": "logcosh",
}


@replaces(training_utils_v1, "get_metric_name")
def _name_after_the_old_function(get_name: Function, metric: Any, weighted: bool = False) -> str:
    name: str = get_name(metric)
    prefix = "weighted_" if weighted else ""
    return prefix + (name if isinstance(metric, metrics.Metric) else _OLD_NAMES.get(name, name))


@replaces(metrics_utils, "update_confusion_matrix_variables")
def _compare_with_each_threshold(update: Function, *args: Any, **kwargs: Any) -> Any:
    """Today's shortcut for evenly spaced thresholds can put a score that equals one on its other side."""
    return update(*args, **kwargs | {"thresholds_distributed_evenly": False})


@replaces(metrics_utils, "sparse_categorical_matches")
@replaces(metrics_utils, "sparse_top_k_categorical_matches")
def _one_match_for_each_prediction(
    match: Function, y_true: Any, y_pred: Any, *args: Any, **kwargs: Any
) -> Any:
    """Today the matches keep the last axis of labels that have one."""
    matches = match(y_true, y_pred, *args, **kwargs)
    return matches[..., 0] if matches.shape.rank == tf.convert_to_tensor(y_pred).shape.rank else matches


@replaces(accuracy_metrics, "sparse_categorical_accuracy")
def _keep_a_single_step(_: Function, y_true: Any, y_pred: Any) -> Any:
    """Today a sequence of length 1 loses its axis."""
    return metrics_utils.sparse_categorical_matches(y_true, y_pred)


@replaces(metrics.SensitivityAtSpecificity, "_find_max_under_constraint")
@replaces(metrics.SpecificityAtSensitivity, "_find_max_under_constraint")
def _take_the_nearest_threshold(_: Function, metric: Any, constrained: Any, dependent: Any, test: Any) -> Any:
    """Today it takes the best of all thresholds that reach the target."""
    return dependent[tf.argmin(tf.abs(constrained - metric.value))]
