"""A training step with each of our layers, over one with the same maths written by hand.

Usage: KERAS_BACKEND=jax python benchmarks/layer_cost.py [SECONDS_EACH [WIDTH [BATCH]]]

Both models get the same weights, and must give the same outputs before they are timed. Their steps
alternate, so both meet the same noise.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_initkit import layers as ours

DEPTH, STEPS = 4, 32  # layers in a feedforward model, and steps in a sequence
Weights = dict[str, Any]


class ByHand(layers.Layer):
    """`function(weights, x)`, on copies of another layer's weights."""

    def __init__(self, function: Callable[..., Any], like: Any) -> None:
        super().__init__()
        self.function = function
        self.w = {
            v.name: self.add_weight(name=v.name, shape=v.shape, initializer="zeros", trainable=v.trainable)
            for v in like.weights
        }
        self.set_weights(
            [ops.convert_to_numpy(v) for v in sorted(like.weights, key=lambda v: not v.trainable)]
        )

    def call(self, x: Any) -> Any:
        return self.function(self.w, x)


class CellByHand(ByHand):
    def __init__(self, function: Callable[..., Any], like: Any) -> None:
        super().__init__(function, like)
        self.state_size = like.state_size

    def call(self, x: Any, states: Any) -> Any:  # type: ignore[override]
        from_state = ops.matmul(states[0], self.w["recurrent_kernel"])
        states = self.function(self.w, ops.matmul(x, self.w["kernel"]), from_state, *states)
        return states[0], states


def highway(w: Weights, x: Any) -> Any:
    gate = ops.sigmoid(ops.matmul(x, w["gate_kernel"]) + w["gate_bias"])
    return x + gate * (ops.relu(ops.matmul(x, w["kernel"]) + w["bias"]) - x)


def normalized(w: Weights) -> Any:
    squares = ops.sum(ops.square(w["kernel"]), tuple(range(w["kernel"].ndim - 1)))
    return w["kernel"] * (w["kernel_scale"] * ops.rsqrt(squares))


def dense(w: Weights, x: Any) -> Any:
    return ops.relu(ops.matmul(x, normalized(w)) + w["bias"])


def convolution(w: Weights, x: Any) -> Any:
    return ops.relu(ops.conv(x, normalized(w), padding="same") + w["bias"])


def norm(x: Any, gamma: Any, beta: Any = None) -> Any:
    return ops.layer_normalization(x, gamma, beta, epsilon=1e-3)


def rnn(w: Weights, wx: Any, uh: Any, h: Any) -> list[Any]:
    return [ops.tanh(norm(wx + uh, w["gamma"]) + w["bias"])]


def lstm(w: Weights, wx: Any, uh: Any, h: Any, c: Any) -> list[Any]:
    i, f, g, o = ops.split(norm(wx, w["input_gamma"]) + norm(uh, w["recurrent_gamma"]) + w["bias"], 4, axis=1)
    c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
    return [ops.sigmoid(o) * ops.tanh(norm(c, w["carry_gamma"], w["carry_beta"])), c]


def gru(w: Weights, wx: Any, uh: Any, h: Any) -> list[Any]:
    n = 2 * h.shape[1]
    gates = norm(wx[:, :n], w["input_gate_gamma"]) + norm(uh[:, :n], w["recurrent_gate_gamma"])
    z, r = ops.split(ops.sigmoid(gates + w["bias"][:n]), 2, axis=1)
    g = ops.tanh(
        norm(wx[:, n:], w["input_gamma"]) + r * norm(uh[:, n:], w["recurrent_gamma"]) + w["bias"][n:]
    )
    return [g + z * (h - g)]


def cases(width: int) -> dict[str, tuple[tuple[int, ...], Callable[[], Any], Callable[..., Any]]]:
    """The shape of an example, our layer, and its maths."""
    wrap, filters, units = ours.WeightNormalization, width // 8, width // 4
    return {
        "Highway": ((width,), ours.Highway, highway),
        "WeightNormalization(Dense)": ((width,), lambda: wrap(layers.Dense(width, "relu")), dense),
        "The same, data_init=True": ((width,), lambda: wrap(layers.Dense(width, "relu"), True), dense),
        "WeightNormalization(Conv2D)": (
            (8, 8, filters),
            lambda: wrap(layers.Conv2D(filters, 3, padding="same", activation="relu")),
            convolution,
        ),
        "LayerNormSimpleRNNCell": ((STEPS, units), lambda: ours.LayerNormSimpleRNNCell(units), rnn),
        "LayerNormGRUCell": ((STEPS, units), lambda: ours.LayerNormGRUCell(units), gru),
        "LayerNormLSTMCell": ((STEPS, units), lambda: ours.LayerNormLSTMCell(units), lstm),
    }


def twins(shape: tuple[int, ...], make: Callable[[], Any], maths: Callable[..., Any]) -> list[Any]:
    recurrent = hasattr(make(), "state_size")
    stack = [layers.RNN(make())] if recurrent else [make() for _ in range(DEPTH)]
    model = keras.Sequential([keras.Input(shape), *stack])
    copies = [layers.RNN(CellByHand(maths, one.cell)) if recurrent else ByHand(maths, one) for one in stack]
    return [model, keras.Sequential([keras.Input(shape), *copies])]


def seconds_a_step(models: list[Any], x: Any, seconds: float) -> list[float]:
    y, by_hand = (model.predict_on_batch(x) for model in models)
    np.testing.assert_allclose(y, by_hand, atol=1e-3)
    for model in models:
        model.compile(keras.optimizers.SGD(1e-3), "mse")
        model.train_on_batch(x, -y)
    rounds: list[list[float]] = []
    end = time.perf_counter() + seconds
    while len(rounds) < 3 or time.perf_counter() < end:
        rounds.append([])
        for model in models:
            start = time.perf_counter()
            model.train_on_batch(x, -y)  # waits for the loss
            rounds[-1].append(time.perf_counter() - start)
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main(seconds: int = 6, width: int = 512, batch: int = 128) -> None:
    print(f"Keras {keras.__version__} on {keras.backend.backend()}, width {width}, batch {batch}")
    print("| Layer | Ours | By hand | Ratio |\n| --- | --- | --- | --- |")
    for name, (shape, make, maths) in cases(width).items():
        x = np.random.default_rng(0).normal(size=(batch, *shape)).astype("float32")
        step, by_hand = seconds_a_step(twins(shape, make, maths), x, seconds)
        print(f"| {name} | {step * 1e3:.1f} ms | {by_hand * 1e3:.1f} ms | {step / by_hand:.2f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
