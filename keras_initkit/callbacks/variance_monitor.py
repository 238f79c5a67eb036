"""The callback that logs each layer's variance to TensorBoard."""

import os
from typing import TYPE_CHECKING, Any

import keras

from keras_initkit import _arguments
from keras_initkit.signal import walk
from keras_initkit_reports.report import Report

if TYPE_CHECKING:
    from keras_initkit.callbacks.session import Session


class VarianceMonitor(keras.callbacks.Callback):
    """Logs the variance of each layer's activations, gradients and weights, and says what is wrong.

    ```python
    monitor = VarianceMonitor("logs/run")
    model.fit(x, y, callbacks=[monitor])
    print(monitor.report)
    ```

    The values come from the real training step: a sampled batch runs through a second copy of it,
    with taps on each layer, and every other batch runs as it would without the monitor.

    Args:
        log_dir: A folder or an fsspec URL for `tensorboard --logdir`. A model that was trained
            there before goes on with its curves. Any other gets a new subfolder.
        every: Steps that are a multiple of this are sampled, and so is each epoch's first.
        layers: What to measure, if not everything: a pattern for names (`"encoder/*"`, or a
            compiled regular expression), a class, a function of a layer, or a list of these.
        verbose: Whether to print each finding, once, when it first shows.
    """

    _session: "Session"  # from the first `fit` on

    def __init__(
        self,
        log_dir: str | os.PathLike[str] = "logs",
        every: int = 100,
        *,
        layers: Any = None,
        verbose: bool = True,
    ) -> None:
        super().__init__()
        if not isinstance(log_dir, str | os.PathLike) or not os.fspath(log_dir):
            raise _arguments.invalid("log_dir", log_dir, 'Pass a folder or a URL, such as "logs/run".')
        self.log_dir, self.layers, self.verbose = log_dir, layers, verbose
        self.every = _arguments.integer(
            "every", every, minimum=1, remedy="Pass a number of batches, 1 or more."
        )
        walk.selector(layers)  # raises if it is of no known form

    @property
    def report(self) -> Report | None:
        """The latest sample, with every finding so far. None before the first sample."""
        return self._session.report if hasattr(self, "_session") else None

    def __getstate__(self) -> dict[str, Any]:
        """A copy, such as a tuner makes for each trial, has the settings but none of the history."""
        return {name: value for name, value in vars(self).items() if name != "_session"} | {"_model": None}

    def on_train_begin(self, logs: Any = None) -> None:
        from keras_initkit.callbacks.session import Session  # TensorBoard's protos are slow to import

        if self.model.built:
            walk.check_selection(self.model, self.layers)
        if not hasattr(self, "_session") or self._session.model is not self.model:
            self._session = Session(
                self.model, self.log_dir, self.every, walk.selector(self.layers), self.verbose
            )
        self._session.begin_fit()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._session.begin_epoch()

    # There is no on_train_batch_end: overriding it makes Keras wait for the device after each batch.
    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._session.take_next_execution()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._session.end_epoch((logs or {}).get("loss", 0.0))

    def on_train_end(self, logs: Any = None) -> None:
        self._session.end_fit()
