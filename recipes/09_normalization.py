"""Where and how to normalize.

Batch norm takes its statistics across examples. It speeds up a CNN on either side of the activation,
but breaks down when a batch is tiny. Layer norm takes them within one example, so it doesn't mind
the batch's size, and it suits an RNN.
"""

from typing import Any

import keras
from common import Lab, panels, print_table, run
from keras import layers

import keras_initkit as initkit


def batch_norm() -> Any:
    # At the default momentum of 0.99, the moving statistics would lag far behind so short a run.
    return layers.BatchNormalization(momentum=0.9)


AFTER_A_CONVOLUTION: dict[str, Any] = {
    "no norm": lambda: [layers.ReLU()],
    "batch norm before ReLU": lambda: [batch_norm(), layers.ReLU()],
    "batch norm after ReLU": lambda: [layers.ReLU(), batch_norm()],
}
NORMS = {"batch norm": batch_norm, "layer norm": layers.LayerNormalization}
CELLS = {"LSTM": layers.LSTMCell, "layer-norm LSTM": initkit.layers.LayerNormLSTMCell}


def main(
    lab: Lab, epochs: int = 8, batch_sizes: tuple[int, ...] = (2, 4, 32), steps: int = 600
) -> dict[str, Any]:
    figure, (cnn_axes, batch_axes, rnn_axes) = panels(1, 3, sharey=True)
    curves = {}

    def train(name: str, hidden: list[Any], data: Any, epochs: int, **options: Any) -> list[float]:
        model = keras.Sequential([keras.Input(data.x.shape[1:]), *hidden, layers.Dense(10)])
        optimizer = keras.optimizers.SGD(0.003, momentum=0.9)
        curves[name] = lab.fit(name, model, data, epochs, optimizer=optimizer, **options)["val_accuracy"]
        return curves[name]

    pictures = lab.images.reshaped(*lab.images.x.shape[1:], 1)
    for name, after in AFTER_A_CONVOLUTION.items():
        hidden = []
        for strides in (1, 2, 1, 2):
            hidden += [layers.Conv2D(16, 3, strides, "same"), *after()]
        cnn_axes.plot(
            range(1, epochs + 1), train(name, [*hidden, layers.Flatten()], pictures, epochs), label=name
        )

    for name, norm in NORMS.items():
        accuracies = []
        for size in batch_sizes:
            # Every size gets the same number of steps, in one epoch of repeated examples.
            order = [index % len(lab.vectors.x) for index in range(steps * size)]
            data = lab.vectors._replace(x=lab.vectors.x[order], y=lab.vectors.y[order])
            hidden = [layer for _ in range(3) for layer in (layers.Dense(64), norm(), layers.ReLU())]
            accuracies += train(f"{name}, batch {size}", hidden, data, 1, batch_size=size)
        batch_axes.plot(list(map(str, batch_sizes)), accuracies, "o-", label=name)

    for name, cell in CELLS.items():  # It reads an image row by row.
        rnn_axes.plot(
            range(1, epochs + 1), train(name, [layers.RNN(cell(64))], lab.images, epochs), label=name
        )

    rows = (
        [name, f"{curve[0]:.1%}" if curve[1:] else "", f"{curve[-1]:.1%}"] for name, curve in curves.items()
    )
    print_table("Test accuracy", ["", "After one epoch", "At the end"], rows)
    cnn_axes.set(title="A CNN", xlabel="epoch", ylabel="test accuracy")
    batch_axes.set(title=f"An MLP after {steps} steps", xlabel="batch size")
    rnn_axes.set(title="An RNN", xlabel="epoch")
    for axes in figure.axes:
        axes.legend()
    lab.save(figure)
    return curves


if __name__ == "__main__":
    run(main)
