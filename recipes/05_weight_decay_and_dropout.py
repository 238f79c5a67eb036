"""Weight decay and dropout on an MLP that overfits.

To give it something to overfit, a quarter of the training labels are redrawn at random. The test
labels stay true. A network that fits all of its training set has learned that noise by heart.
"""

from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run

SETTINGS = {  # the factor on each kernel's sum of squares, and the rate of dropout
    "neither": (0.0, 0.0),
    "weight decay": (0.005, 0.0),
    "dropout": (0.0, 0.6),
    "both": (0.002, 0.4),
}


def network(decay: float, rate: float) -> Any:
    model = keras.Sequential()
    for _ in range(2):
        # Under SGD this penalty is weight decay. Under Adam it is not: use AdamW there.
        model.add(keras.layers.Dense(256, "relu", kernel_regularizer=keras.regularizers.L2(decay)))
        model.add(keras.layers.Dropout(rate))
    model.add(keras.layers.Dense(10, kernel_regularizer=keras.regularizers.L2(decay)))
    return model


def main(lab: Lab, epochs: int = 60) -> dict[str, Any]:
    data, rng = lab.vectors, np.random.default_rng(0)
    redrawn = rng.random(len(data.y)) < 0.25
    data = data._replace(y=np.where(redrawn, rng.integers(10, size=len(data.y), dtype="int32"), data.y))
    figure, (train_axes, test_axes) = panels(1, 2)
    results = {}

    for name, (decay, rate) in SETTINGS.items():
        keras.utils.set_random_seed(0)
        model = network(decay, rate)
        history = lab.fit(name, model, data, epochs, optimizer=keras.optimizers.SGD(0.03, momentum=0.9))
        fitted = model.predict_on_batch(data.x).argmax(axis=1) == data.y  # without dropout
        tested = history["val_accuracy"]
        results[name] = [fitted.mean(), fitted[redrawn].mean(), max(tested), tested[-1]]
        train_axes.plot(range(1, epochs + 1), history["accuracy"], label=name)
        test_axes.plot(range(1, epochs + 1), tested, label=name)

    header = ["", "Training set", "Its redrawn labels", "Test set, at best", "Test set, at the end"]
    print_table("Accuracy", header, ([name, *map("{:.1%}".format, row)] for name, row in results.items()))
    train_axes.set(title="Noisy training set (with dropout on)", xlabel="epoch", ylabel="accuracy")
    test_axes.set(title="Clean test set", xlabel="epoch")
    train_axes.legend()
    lab.save(figure)
    return results


if __name__ == "__main__":
    run(main)
