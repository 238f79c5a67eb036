"""Xavier's two conditions, and the activations that they assume.

Weights of variance v keep the activations' variance if fan_in v = 1, and the gradients' if
fan_out v = 1. Layers of unequal width can't meet both, so Xavier takes the mean of the fans.

The argument needs an activation with value 0 and slope 1 at 0. The sigmoid has 1/2 and 1/4, and
4 sigmoid - 2 mends both.
"""

import itertools
from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run
from keras.layers import Dense

import keras_initkit as initkit

WIDTHS = (2048, 1024, 512, 256, 128, 64)
FANS: dict[str, Any] = {
    "fan_in": lambda n, m: n,
    "fan_out": lambda n, m: m,
    "fan_avg": lambda n, m: (n + m) / 2,
}
ACTIVATIONS = {"sigmoid": "sigmoid", "tanh": "tanh", "4 sigmoid - 2": initkit.activations.scaled_sigmoid}


def variances(model: Any, x: Any) -> tuple[Any, Any]:
    """Of the activations relative to the first layer's, and of the gradients to the last one's."""
    layers = initkit.diagnose(model, x).layers
    forward, backward = np.array([(layer.activation_variance, layer.gradient_variance) for layer in layers]).T
    return forward / forward[0], backward / backward[-1]


def main(lab: Lab, depth: int = 8, epochs: int = 15) -> dict[str, Any]:
    data = lab.vectors
    figure, ((forward_axes, backward_axes), (gradient_axes, accuracy_axes)) = panels(2, 2)

    funnels = {}
    for mode, fan in FANS.items():
        initializer = initkit.initializers.VarianceScaling(mode=mode)
        funnel = keras.Sequential([Dense(width, kernel_initializer=initializer) for width in WIDTHS])
        forward, backward = variances(funnel, data.x[:256])
        in_theory = np.prod([(n / fan(n, m), m / fan(n, m)) for n, m in itertools.pairwise(WIDTHS)], axis=0)
        funnels[mode] = [forward[-1], in_theory[0], backward[0], in_theory[1]]
        forward_axes.semilogy(list(map(str, WIDTHS)), forward, "o-", label=mode)
        backward_axes.semilogy(list(map(str, WIDTHS)), backward, "o-", label=mode)

    stacks = {}
    for name, activation in ACTIVATIONS.items():
        initializer = initkit.initializers.GlorotUniform()
        hidden = [Dense(64, activation, kernel_initializer=initializer) for _ in range(depth)]
        _, backward = variances(keras.Sequential(hidden), data.x[:256])
        model = keras.Sequential([*hidden, Dense(10)])
        history = lab.fit(name, model, data, epochs, optimizer=keras.optimizers.SGD(0.01, momentum=0.9))
        stacks[name] = [backward[0], history["val_accuracy"][-1]]
        gradient_axes.semilogy(range(1, depth + 1), backward, "o-", label=name)
        accuracy_axes.plot(range(1, epochs + 1), history["val_accuracy"], label=name)

    header = ["Mode", "Forward", "in theory", "Backward", "in theory"]
    print_table("Variance through a linear funnel", header, ([k, *row] for k, row in funnels.items()))
    header = ["Activation", "Gradient variance, first / last", "Test accuracy"]
    print_table(f"{depth} layers from Xavier", header, ([k, *row] for k, row in stacks.items()))
    forward_axes.set(title="Funnel: activations", xlabel="width of the layer", ylabel="variance / first")
    backward_axes.set(title="Funnel: gradients", xlabel="width of the layer", ylabel="variance / last")
    gradient_axes.set(title="From Xavier: gradients", xlabel="layer", ylabel="variance / last")
    accuracy_axes.set(title="From Xavier: training", xlabel="epoch", ylabel="test accuracy")
    forward_axes.legend()
    gradient_axes.legend()
    lab.save(figure)
    return funnels | stacks


if __name__ == "__main__":
    run(main)
