"""Train one deep network twice, and see why only the second learns.

Usage: python recipes/quickstart.py [LOG_DIR]
"""

import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import keras
from rich.console import Console
from rich.table import Table
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import keras_initkit as initkit
import tf1_compat.v1 as tf

DEPTH, WIDTH, EPOCHS = 12, 128, 15
log_dir = Path(sys.argv[1] if sys.argv[1:] else f"logs/quickstart-{time.strftime('%Y%m%d-%H%M%S')}")

# 1,797 handwritten digits of 8 x 8 pixels (Alpaydin and Kaynak, UCI), shipped with scikit-learn.
images, labels = load_digits(return_X_y=True)
images = (images - images.mean()) / images.std()
x, x_test, y, y_test = train_test_split(images, labels, random_state=0)

initializers = {
    # As in many TF1 programs. Each layer multiplies the variance by about 128 * 0.02^2 / 2 = 0.026.
    "small_normal": tf.random_normal_initializer(stddev=0.02),
    # The variance 2 / 128 makes that factor 1.
    "he": initkit.initializers.HeNormal(),
}


def network(initializer: Any) -> Any:
    hidden = [
        keras.layers.Dense(WIDTH, "relu", kernel_initializer=initializer, name=f"layer_{depth + 1}")
        for depth in range(DEPTH)
    ]
    model = keras.Sequential([keras.Input((64,)), *hidden, keras.layers.Dense(10, name="logits")])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.003, momentum=0.9), loss, metrics=["accuracy"])
    return model


at_the_start, accuracies = [], []
for name, initializer in initializers.items():
    print(f"\nTraining from {name}")
    keras.utils.set_random_seed(0)
    model = network(initializer)
    at_the_start.append(initkit.diagnose(model, x, y).layers)
    monitor = initkit.callbacks.VarianceMonitor(log_dir / name)
    model.fit(x, y, epochs=EPOCHS, callbacks=[monitor], verbose=2)
    accuracies.append(model.evaluate(x_test, y_test, verbose=0)[1])

table = Table("layer", *initializers, title="Variance at the start")
for small, he in zip(*at_the_start, strict=True):
    table.add_row(small.name, f"{small.activation_variance:.1e}", f"{he.activation_variance:.2f}")
table.add_section()
table.add_row("test accuracy", *(f"{accuracy:.0%}" for accuracy in accuracies))
Console().print("", table)

# The one beside this Python, since its environment may not be activated.
tensorboard = shutil.which("tensorboard", path=Path(sys.executable).parent) or "tensorboard"
print(f"\nSee both runs:\n\n    {shlex.join([tensorboard, '--logdir', str(log_dir)])}")
