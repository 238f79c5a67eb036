"""A recipe's data, and the folder for its figure and logs."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
from matplotlib.figure import Figure
from rich.progress import Progress

import keras_initkit as initkit
from common import datasets
from common.datasets import Data
from common.output import console


@dataclass
class Lab:
    folder: Path
    source: str = "digits"
    examples: int = 2000

    @functools.cached_property
    def images(self) -> Data:
        return datasets.load(self.source, self.examples)

    @property
    def vectors(self) -> Data:
        return self.images.reshaped(-1)

    def fit(
        self,
        name: str,
        model: Any,
        data: Data,
        epochs: int,
        *,
        optimizer: Any = None,
        batch_size: int = 64,
        monitor: bool = True,
    ) -> dict[str, list[float]]:
        """Train a model of ten logits, and return its history. `val_` is for the test set.

        Without an `optimizer`, the model keeps the step that it has compiled. `monitor` logs to
        TensorBoard, at the price of compiling a second step.
        """
        if optimizer is not None:
            loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
            model.compile(optimizer, loss, metrics=["accuracy"])
        # A last batch of a few examples would end each epoch with a noisy step, and upset batch norm.
        used = len(data.x) // batch_size * batch_size or len(data.x)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task(name, total=epochs)
            callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: progress.advance(task))]
            if monitor:
                log_dir = self.folder / re.sub(r"\W+", "_", name)
                callbacks.append(initkit.callbacks.VarianceMonitor(log_dir, every=500, verbose=False))
            history = model.fit(
                data.x[:used],
                data.y[:used],
                batch_size=batch_size,
                epochs=epochs,
                validation_data=(data.x_test, data.y_test),
                validation_batch_size=500,
                callbacks=callbacks,
                verbose=0,
            ).history
        console.print(f"{name}: {history['val_accuracy'][-1]:.1%} on the test set")
        return history

    def save(self, figure: Figure) -> None:
        path = self.folder.with_suffix(".png")
        for axes in figure.axes:
            if axes.get_xlabel() in ("epoch", "layer"):
                axes.locator_params(axis="x", integer=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)
        console.print(f"\nFigure: {path}", soft_wrap=True)
