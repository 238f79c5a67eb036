"""Test accuracy on Fashion-MNIST from Keras' default, He, LSUV and `initialize`, over seeds.

Usage: KERAS_BACKEND=jax PYTHONPATH=recipes python benchmarks/initialize_training.py DATA [CASE_PATTERN ...]

DATA is "fashion-mnist" or a folder of its idx files. All cases take about an hour on two cores.
"""

import fnmatch
import statistics
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import networks
import numpy as np
from common.datasets import Data, load
from keras import ops

import keras_initkit as initkit

BATCH = 128


class Case(NamedTuple):
    body: networks.Body
    optimizer: Callable[[], Any]
    examples: int = 60_000
    epochs: int = 1
    seeds: int = 3
    schemes: tuple[str, ...] = ("default", "he", "lsuv", "auto")


def sgd(rate: float) -> Callable[[], Any]:
    return lambda: keras.optimizers.SGD(rate, momentum=0.9)


def converged(body: networks.Body) -> Case:
    """Adam, decayed to a stop over 15 epochs of 10,240 images."""
    schedule = keras.optimizers.schedules.CosineDecay(3e-3, 15 * 10_240 // BATCH)
    return Case(body, lambda: keras.optimizers.Adam(schedule), 10_240, 15, 5, ("default", "auto"))


def snake(z: Any) -> Any:
    return z + ops.square(ops.sin(z))


CASES = {
    **{
        f"mlp-50x128-{name}": Case(networks.mlp(50, 128, name), sgd(1e-3))
        for name in ("relu", "tanh", "sigmoid", "gelu", "silu", "mish", "selu")
    },
    "other-10x64-gelu": Case(networks.mlp(10, 64, "gelu"), sgd(1e-3)),
    "other-20x77-softplus": Case(networks.mlp(20, 77, "softplus"), sgd(1e-3)),
    "other-35x101-snake": Case(networks.mlp(35, 101, snake), sgd(1e-3)),
    "other-100x63-elu": Case(networks.mlp(100, 63, "elu"), sgd(1e-3)),
    "deep-mlp-1000": Case(networks.mlp(1000, 32, "relu"), sgd(3e-5), 25_600),
    "deep-cnn-50": Case(networks.plain_cnn(49, 16), sgd(1e-3), 12_800),
    "deep-resnet-100": Case(networks.resnet(49, 8, normalized=False), sgd(1e-2), 12_800),
    "deep-post-norm-24": Case(
        networks.transformer(24, 16, pre_norm=False), lambda: keras.optimizers.Adam(3e-3), 25_600
    ),
    "ordinary-cnn": converged(networks.small_cnn),
    "ordinary-resnet": converged(networks.resnet(3, 16, normalized=True)),
    "ordinary-pre-norm": converged(networks.transformer(3, 32, pre_norm=True)),
    "ordinary-lstm": converged(networks.lstm),
}


def accuracies(case: Case, data: Data) -> dict[str, list[float]]:
    """One compiled model serves every run, as compiling a deep one takes longer than training it."""
    model = networks.classifier(case.body)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(case.optimizer(), loss, metrics=["accuracy"])
    model.optimizer.build(model.trainable_variables)
    fresh = [np.array(ops.convert_to_numpy(variable)) for variable in model.optimizer.variables]
    x, y = data.x[: case.examples], data.y[: case.examples]
    results: dict[str, list[float]] = {scheme: [] for scheme in case.schemes}
    for seed in range(case.seeds):
        for scheme in case.schemes:
            keras.utils.set_random_seed(seed)
            model.optimizer.set_weights(fresh)
            if scheme == "default":
                model.set_weights(networks.classifier(case.body).get_weights())
            else:
                initkit.initialize(model, x[:256], seed=seed, scheme=scheme)
            model.fit(x, y, batch_size=BATCH, epochs=case.epochs, verbose=0)
            results[scheme].append(100 * model.evaluate(data.x_test, data.y_test, 500, verbose=0)[1])
    return results


if __name__ == "__main__":
    sys.setrecursionlimit(100_000)  # Keras walks a Functional model's graph by recursion.
    fashion = load(sys.argv[1], 60_000).reshaped(28, 28, 1)
    for name, case in CASES.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in sys.argv[2:] or ["*"]):
            cells = (
                f"{scheme} {statistics.mean(runs):.1f} ± {statistics.stdev(runs):.1f}"
                for scheme, runs in accuracies(case, fashion).items()
            )
            print(f"{name:22}", *cells, sep=" | ", flush=True)
