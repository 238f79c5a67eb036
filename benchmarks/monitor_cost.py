"""What one sample costs, in training steps, beside the stock callback and a compiled side pass.

Usage: KERAS_BACKEND=jax python benchmarks/monitor_cost.py [WORKLOAD ...]

Sampled and plain steps alternate within one `fit`, so both meet the same noise. A sample's time
includes the transfer, the findings and the write to disk.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from side_pass import side_pass
from workloads import ON_GPU, WORKLOADS

import keras_initkit as initkit

SECONDS = 1.5 if ON_GPU else 6  # for each measurement


class Stopwatch(keras.callbacks.Callback):
    """Times each batch. Put it first. Keras waits for the device before `on_train_batch_end`."""

    def on_train_begin(self, logs: Any = None) -> None:
        self.seconds: list[float] = []

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.start = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.seconds.append(time.perf_counter() - self.start)


def time_steps(model: Any, x: Any, y: Any, steps: int, *callbacks: Any) -> list[float]:
    stopwatch = Stopwatch()
    xs, ys = np.concatenate([x] * steps), np.concatenate([y] * steps)
    model.fit(xs, ys, batch_size=len(x), verbose=0, callbacks=[stopwatch, *callbacks])
    return stopwatch.seconds


def median_seconds(function: Callable[[], Any], repeats: int = 7) -> float:
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def stock_callback(model: Any, log_dir: str) -> float:
    """Seconds for the weight histograms of `keras.callbacks.TensorBoard`, if it has a writer."""
    try:
        callback = keras.callbacks.TensorBoard(log_dir, histogram_freq=1, write_graph=False)
        callback.set_model(model)
        return median_seconds(lambda: callback.on_epoch_end(0, {}), repeats=1 if ON_GPU else 3)
    except ImportError:
        return float("nan")


def sample_cost(model: Any, x: Any, y: Any, log_dir: str) -> tuple[float, float, float, float]:
    """Seconds for a step, steps for a sample, and seconds for the first step and the first sample."""
    first, *warm = time_steps(model, x, y, 4)
    steps = 4 * int(np.clip(SECONDS / min(warm) / 4, 7, 200))
    monitor = initkit.callbacks.VarianceMonitor(log_dir, every=4, verbose=False)
    (first_sample, *_), *rounds = np.reshape(time_steps(model, x, y, steps, monitor), (-1, 4))
    # Whatever a sample leaves behind, such as cold caches, is charged to it with the next step.
    sample = statistics.median(sum(seconds[:2]) / seconds[2:].mean() - 2 for seconds in rounds)
    return float(np.median([seconds[2:] for seconds in rounds])), sample, first, first_sample


def measure(name: str, log_dir: str) -> str:
    model, x, y = WORKLOADS[name]()
    step, sample, first, first_sample = sample_cost(model, x, y, log_dir)
    side, stock = median_seconds(side_pass(model, x, y)) / step, stock_callback(model, log_dir) / step
    times = f"{first:.1f} s | {first_sample:.1f} s"
    return f"| {name} | {step * 1e3:.1f} ms | {sample:.2f} | {side:.2f} | {stock:.1f} | {times} |"


if __name__ == "__main__":
    print(f"Keras {keras.__version__} on {keras.backend.backend()}, {keras.distribution.list_devices()[0]}")
    print("| Model | Step | Monitor | Side pass | Stock callback | First step | First sample |")
    print("| --- " * 7 + "|")
    for name in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as log_dir:
            print(measure(name, log_dir), flush=True)
