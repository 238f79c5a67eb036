"""Each public function of keras_initkit that no other script times, at a usual size and at ten times that.

Usage: KERAS_BACKEND=jax python benchmarks/functions.py [NAME ...]

Each is timed once, on a new model, after a smaller one has warmed the backend. So compiling counts.
"""

import functools
import io
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import scipy.integrate
import workloads
from side_pass import side_pass

import keras_initkit as initkit

Job = Callable[[], object]


def by_quadrature(variance: float) -> float:
    """`E[gelu(z)^2]`, as it is usually computed."""

    def integrand(z: float) -> float:
        value = keras.activations.gelu(keras.ops.convert_to_tensor(z * variance**0.5, "float32"))
        return float(value) ** 2 * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    return scipy.integrate.quad(integrand, -10, 10, epsrel=1e-5)[0]


def gain(size: int) -> list[Job]:
    calls = range(size)
    return [lambda: [initkit.gain("gelu") for _ in calls], lambda: [by_quadrature(1) for _ in calls]]


def variance_map(size: int) -> list[Job]:
    variances = np.linspace(0.1, 4, size)
    return [lambda: initkit.variance_map("gelu", 0, variances), lambda: [*map(by_quadrature, variances)]]


def fixed_point(size: int) -> list[Job]:
    return [lambda: [initkit.fixed_point("selu", 0.1, 1 + start / size) for start in range(size)]]


def diagnose(make: Callable[[int], workloads.Workload], size: int) -> list[Job]:
    model, x, y = make(size)
    return [lambda: initkit.diagnose(model, x, y), lambda: side_pass(model, x, y)()]


def initialize(
    make: Callable[[int], workloads.Workload], size: int, *, data: bool, **options: Any
) -> list[Job]:
    model, x, _ = make(size)
    return [lambda: initkit.initialize(model, x if data else None, **options)]


@functools.cache
def _report(size: int) -> initkit.Report:
    return initkit.diagnose(*workloads.mlp(size, 8, batch=16))


def report(use: Callable[[Any], object], size: int) -> list[Job]:
    return [functools.partial(use, _report(size))]


def fold(size: int) -> list[Job]:
    wrapped = [initkit.layers.WeightNormalization(keras.layers.Dense(192)) for _ in range(size)]
    model = keras.Sequential([keras.Input((192,)), *wrapped])
    return [lambda: initkit.layers.fold_weight_normalization(model)]


mlp = functools.partial(workloads.mlp, width=192, batch=200)
resnet = functools.partial(workloads.resnet, filters=24, size=20, batch=24)
transformer = functools.partial(workloads.transformer, width=96, length=40, batch=24)

# What is timed, and the usual size: calls, points, layers, or blocks.
CASES: dict[str, tuple[Callable[[int], list[Job]], int]] = {
    "gain": (gain, 2),
    "variance_map": (variance_map, 10),
    "fixed_point": (fixed_point, 2),
    "diagnose-mlp": (functools.partial(diagnose, mlp), 15),
    "diagnose-resnet": (functools.partial(diagnose, resnet), 1),
    "diagnose-transformer": (functools.partial(diagnose, transformer), 2),
    "initialize-resnet": (functools.partial(initialize, resnet, data=True), 1),
    "initialize-transformer": (functools.partial(initialize, transformer, data=True), 2),
    "initialize-without-x": (functools.partial(initialize, mlp, data=False), 15),
    "initialize-he": (functools.partial(initialize, mlp, data=False, scheme="he"), 15),
    "print-report": (functools.partial(report, str), 40),
    "report.to_dict": (functools.partial(report, initkit.Report.to_dict), 40),
    "report.plot": (functools.partial(report, lambda report: report.plot(io.BytesIO())), 40),
    "fold_weight_normalization": (fold, 10),
}


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def cell(jobs: list[Job]) -> str:
    ours, *peers = map(seconds, jobs)
    return f"{ours:.2g} s" + "".join(f" ({peer / ours:.2g})" for peer in peers)


if __name__ == "__main__":
    sys.setrecursionlimit(20_000)  # Keras maps a model's graph recursively.
    print(f"Keras {keras.__version__} on {keras.backend.backend()}. In brackets: times faster than the peer.")
    for name in sys.argv[1:] or CASES:
        jobs_at, usual = CASES[name]
        cell(jobs_at(1))
        print(f"| {name} | {usual} | {cell(jobs_at(usual))} | {cell(jobs_at(10 * usual))} |", flush=True)
