import os
import subprocess
import sys
import textwrap
from pathlib import Path

import keras
import numpy as np
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from keras_initkit.callbacks import VarianceMonitor

ROOT = Path(__file__).parents[1]
BACKEND = keras.backend.backend()
to_numpy = keras.ops.convert_to_numpy


def run_python(code, *args, cwd=None, **environment):
    """Run `code` in a new process, and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=600
    )
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stdout


def read_events(folder):
    """`{tag: {step: value}}` for one run, through TensorBoard's own loader."""
    accumulator = EventAccumulator(str(folder), size_guidance={"tensors": 0}).Reload()
    return {
        tag: {event.step: make_ndarray(event.tensor_proto) for event in accumulator.Tensors(tag)}
        for tag in accumulator.Tags()["tensors"]
    }


def scalars_at(folder, step=0):
    return {
        tag: float(series[step])
        for tag, series in read_events(folder).items()
        if step in series and series[step].dtype == "float32"
    }


def logged_steps(folder):
    return next(list(series) for tag, series in read_events(folder).items() if "activation_variance" in tag)


def layers_with(field, scalars):
    return {tag.removeprefix(f"{field}/") for tag in scalars if tag.startswith(f"{field}/")}


def data(rows=32, features=6, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, features)).astype("float32"), rng.integers(
        classes, size=rows, dtype="int32"
    )


def mlp(optimizer=None, seed=0, **compile_options):
    keras.utils.set_random_seed(seed)
    layers = [
        keras.layers.Dense(8, "relu", bias_initializer="random_normal", name="first"),
        keras.layers.Dense(
            8, "tanh", kernel_initializer=keras.initializers.RandomNormal(0, 0.9), name="second"
        ),
        keras.layers.Dense(3, name="logits"),
    ]
    return compiled(keras.Sequential([keras.Input((6,)), *layers]), optimizer, **compile_options)


def compiled(model, optimizer=None, **options):
    options.setdefault("loss", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.compile(optimizer or keras.optimizers.SGD(0.1), **options)
    return model


def fit(model, log_dir, x, y=None, *, every=1, layers=None, monitor=None, callbacks=(), **options):
    """Fit quietly and in order, under a monitor, which is returned."""
    monitor = monitor or VarianceMonitor(log_dir, every, layers=layers)
    model.fit(x, y, callbacks=[monitor, *callbacks], **({"shuffle": False, "verbose": 0} | options))
    return monitor
