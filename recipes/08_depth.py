"""Eight ways to train a deep MLP, at several depths.

All get the same width, optimizer and learning rate, and one seed. So this shows which methods keep
working as depth grows with nothing retuned, and not which is best when tuned.
"""

from collections.abc import Callable
from typing import Any

import keras
from common import Lab, panels, print_table, run
from keras import layers

import keras_initkit as initkit

WIDTH = 64


def dense(activation: str | None = None) -> Any:
    return layers.Dense(WIDTH, activation, kernel_initializer=initkit.initializers.HeNormal())


def self_normalizing(h: Any) -> Any:
    return layers.Dense(WIDTH, "selu", kernel_initializer=initkit.initializers.LecunNormal())(h)


def residual(h: Any) -> Any:
    # From He's weights each block would double the variance. From zeros it starts as the identity.
    return h + layers.Dense(WIDTH, kernel_initializer="zeros")(keras.ops.relu(h))


BLOCKS: dict[str, Callable[[Any], Any]] = {  # each adds one layer of depth
    "self-normalizing": self_normalizing,
    "plain ReLU": lambda h: dense("relu")(h),
    "batch norm": lambda h: keras.ops.relu(layers.BatchNormalization(momentum=0.9)(dense()(h))),
    "layer norm": lambda h: keras.ops.relu(layers.LayerNormalization()(dense()(h))),
    "weight norm": lambda h: initkit.layers.WeightNormalization(dense("relu"))(h),
    "highway": lambda h: initkit.layers.Highway(gate_bias=-4)(h),  # shut a little further, for depth
    "residual": residual,
    "initialize": lambda h: dense("relu")(h),
}


def main(lab: Lab, depths: tuple[int, ...] = (4, 16, 32), epochs: int = 8) -> dict[str, list[float]]:
    data, depths = lab.vectors, tuple(sorted(depths))
    figure, (depth_axes, epoch_axes) = panels(1, 2, size=(4.8, 3.6), sharey=True)
    accuracies: dict[str, list[float]] = {name: [] for name in BLOCKS}

    for name, block in BLOCKS.items():
        for depth in depths:
            keras.utils.set_random_seed(0)
            inputs = keras.Input(data.x.shape[1:])
            h = layers.Dense(WIDTH, kernel_initializer=initkit.initializers.LecunNormal())(inputs)
            for _ in range(depth):
                h = block(h)
            model = keras.Model(inputs, layers.Dense(10)(h))
            if name == "initialize":
                initkit.initialize(model, data.x[:256], seed=0)
            optimizer = keras.optimizers.SGD(0.003, momentum=0.9)
            label, deepest = f"{name}, depth {depth}", depth == depths[-1]
            history = lab.fit(label, model, data, epochs, optimizer=optimizer, monitor=deepest)
            accuracies[name].append(history["val_accuracy"][-1])
        depth_axes.plot(list(map(str, depths)), accuracies[name], "o-", label=name)
        epoch_axes.plot(range(1, epochs + 1), history["val_accuracy"])

    rows = ([name, *map("{:.1%}".format, row)] for name, row in accuracies.items())
    print_table(f"Test accuracy after {epochs} epochs", ["Depth", *map(str, depths)], rows)
    depth_axes.set(title=f"After {epochs} epochs", xlabel="depth", ylabel="test accuracy")
    epoch_axes.set(title=f"At depth {depths[-1]}", xlabel="epoch")
    figure.legend(loc="outside right center")
    lab.save(figure)
    return accuracies


if __name__ == "__main__":
    run(main)
