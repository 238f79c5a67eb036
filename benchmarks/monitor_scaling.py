"""The monitor's peak memory, its growth over a long run and with depth, and its cost between samples.

Usage: KERAS_BACKEND=jax python benchmarks/monitor_scaling.py [memory] [drift] [depth] [idle]
"""

import multiprocessing
import resource
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import keras
from monitor_cost import sample_cost, time_steps
from workloads import ON_GPU, WORKLOADS, mlp

import keras_initkit as initkit


def peak_megabytes() -> float:
    """The peak of the GPU's memory if there is one, and otherwise of the whole process's."""
    backend = keras.backend.backend()
    if not ON_GPU:
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    framework = sys.modules[backend]
    if backend == "torch":
        return framework.cuda.max_memory_allocated() / 1e6
    if backend == "jax":
        return framework.devices()[0].memory_stats()["peak_bytes_in_use"] / 1e6
    return framework.config.experimental.get_memory_info("GPU:0")["peak"] / 1e6


def monitor(log_dir: str, every: int) -> Any:
    return initkit.callbacks.VarianceMonitor(log_dir, every, verbose=False)


def peak_of_training(name: str, log_dir: str | None) -> float:
    time_steps(*WORKLOADS[name](), 7, *([monitor(log_dir, 3)] if log_dir else []))
    return peak_megabytes()


def memory(log_dir: str) -> None:
    for name in (name for name in WORKLOADS if name.endswith("huge" if ON_GPU else "large")):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as process:
            plain, watched = process.map(peak_of_training, [name, name], [None, log_dir])
        print(f"{name}: peak {plain:.0f} MB plain, {watched:.0f} MB monitored, {watched / plain - 1:+.0%}")


def drift(log_dir: str) -> None:
    (model, x, y), peaks = WORKLOADS["mlp-small"](), []
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: peaks.append(peak_megabytes()))
    model.fit(x, y, batch_size=8, epochs=200, verbose=0, callbacks=[monitor(log_dir, 1), note])
    print(f"peak after 320 samples {peaks[19]:.0f} MB, after 3,200 {peaks[-1]:.0f} MB")


def depth(log_dir: str) -> None:
    sys.setrecursionlimit(20_000)  # Keras maps a model's graph recursively.
    for layers in (100, 1000):
        step, sample, first, first_sample = sample_cost(*mlp(layers, 32, batch=32), log_dir)
        print(
            f"{layers} layers: a sample adds {sample * step * 1e3:.0f} ms to a step of {step * 1e3:.0f} ms; "
            f"first step {first:.0f} s, first sample {first_sample:.0f} s"
        )


def idle(log_dir: str) -> None:
    workload, callback = WORKLOADS["mlp-small"](), monitor(log_dir, 10**9)
    ratios = [
        statistics.median(time_steps(*workload, 60, callback)) / statistics.median(time_steps(*workload, 60))
        for _ in range(30)
    ]
    low, middle, high = statistics.quantiles(ratios)
    print(f"an unsampled step takes {middle:.3f} of a plain one (quartiles {low:.3f} and {high:.3f})")


if __name__ == "__main__":
    for part in (memory, drift, depth, idle):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(folder)
