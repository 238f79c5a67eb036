"""1.15's callbacks: when training stops, which weights it keeps, and when it saves."""

from typing import Any

from tf_keras.src.callbacks import CSVLogger, EarlyStopping, History, ModelCheckpoint

from tf1_compat.v1._rules import Function, arguments
from tf1_compat.v1._tf_keras.patching import replaces

Logs = dict[str, Any] | None


@replaces(EarlyStopping, "__init__")
def _maximize_only_accuracy(init: Function, *args: Any, **kwargs: Any) -> None:
    """Any name with "acc" in it was maximized, and no other. Today it goes by the ending, and knows "auc"."""
    call = arguments(init, *args, **kwargs)
    if call["mode"] not in ("min", "max"):
        call["mode"] = "max" if "acc" in call["monitor"] else "min"
    init(**call)


@replaces(EarlyStopping, "on_train_begin")
def _start_from_the_baseline(begin: Function, callback: Any, logs: Logs = None) -> None:
    begin(callback, logs)
    if callback.baseline is not None:
        callback.best = callback.baseline


@replaces(EarlyStopping, "on_epoch_end")
def _restore_only_on_stopping(_: Function, callback: Any, epoch: int, logs: Logs = None) -> None:
    """Even the first epoch could be the last."""
    current = callback.get_monitor_value(logs)
    if current is None:
        return
    improved = callback._is_improvement(current, callback.best)
    callback.wait = 0 if improved else callback.wait + 1
    if improved:
        callback.best = current
        if callback.restore_best_weights:
            callback.best_weights = callback.model.get_weights()
    elif callback.wait >= callback.patience:
        callback.stopped_epoch = epoch
        callback.model.stop_training = True
        if callback.best_weights is not None:
            callback.model.set_weights(callback.best_weights)


@replaces(EarlyStopping, "on_train_end")
def _keep_the_last_weights(end: Function, callback: Any, logs: Logs = None) -> None:
    """Today the best weights also come back after a fit that ran all of its epochs."""
    best_weights, callback.best_weights = callback.best_weights, None
    end(callback, logs)
    callback.best_weights = best_weights


@replaces(ModelCheckpoint, "set_model")
def _save_a_subclass_as_weights(set_model: Function, callback: Any, model: Any) -> None:
    set_model(callback, model)
    if not model._is_graph_network and type(model).__name__ != "Sequential":
        callback.save_weights_only = True


@replaces(ModelCheckpoint, "on_train_batch_end")
def _count_samples(_: Function, callback: Any, batch: int, logs: Logs = None) -> None:
    """`save_freq` was a number of samples. Today it is one of batches."""
    if callback.save_freq == "epoch":
        return
    callback._samples_seen = getattr(callback, "_samples_seen", 0) + (logs or {}).get("size", 1)
    if callback._samples_seen >= callback.save_freq:
        callback._save_model(callback._current_epoch, batch, logs)
        callback._samples_seen = 0


@replaces(History, "on_train_begin")
def _forget_the_last_fit(begin: Function, callback: Any, logs: Logs = None) -> None:
    begin(callback, logs)
    callback.history = {}


@replaces(CSVLogger, "on_epoch_end")
def _add_no_columns(write: Function, callback: Any, epoch: int, logs: Logs = None) -> None:
    """Today a fit without validation gets `val_` columns too."""
    if callback.keys is None:
        callback.keys = sorted(logs or {})
    write(callback, epoch, logs)
