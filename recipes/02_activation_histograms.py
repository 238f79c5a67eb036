"""What the first weights do to the activations of a 10-layer network.

tanh collapses to 0 from small weights and saturates at -1 and 1 from large ones. Xavier's variance,
1/n, avoids both. ReLU discards half of the signal at each layer, so it fades under Xavier and needs
He's 2/n.
"""

from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run

import keras_initkit as initkit

DEPTH = 10
SETTINGS: dict[str, Any] = {
    "tanh, N(0, 0.01²)": ("tanh", lambda: keras.initializers.RandomNormal(stddev=0.01)),
    "tanh, N(0, 1)": ("tanh", lambda: keras.initializers.RandomNormal(stddev=1.0)),
    "tanh, Xavier": ("tanh", initkit.initializers.GlorotNormal),
    "ReLU, Xavier": ("relu", initkit.initializers.GlorotNormal),
    "ReLU, He": ("relu", initkit.initializers.HeNormal),
}


def main(lab: Lab, width: int = 500) -> dict[str, Any]:
    x = lab.vectors.x[:500]
    figure, grid = panels(len(SETTINGS), DEPTH, size=(1.1, 1.3), sharey=True)
    activations, rows = {}, []

    for (name, (activation, initializer)), row in zip(SETTINGS.items(), grid, strict=True):
        layers = [
            keras.layers.Dense(width, activation, kernel_initializer=initializer()) for _ in range(DEPTH)
        ]
        model = keras.Sequential([keras.Input(x.shape[1:]), *layers])
        every_layer = keras.Model(model.inputs[0], [layer.output for layer in layers])
        activations[name] = outputs = np.array(every_layer.predict_on_batch(x), "float64")

        span = (-1, 1) if activation == "tanh" else (0, 3)
        for axes, values in zip(row, outputs, strict=True):
            shown = values[values != 0]  # ReLU's zeros would dwarf the rest.
            counts, edges = np.histogram(shown, bins=31, range=span)
            axes.stairs(counts / max(counts.max(), 1), edges, fill=True, color="C0" if span[0] else "C1")
            axes.set(xticks=span, yticks=[])
            axes.set_title(f"sd {values.std():.2g}", fontsize=9)
        row[0].set_ylabel(name.replace(", ", "\n", 1))
        findings = "\n".join(finding.kind for finding in initkit.diagnose(model, x).findings)
        rows.append([name, *(outputs[index].std() for index in (0, 4, 9)), findings])

    print_table("Standard deviation of the activations", ["", "Layer 1", "5", "10", "Findings"], rows)
    for depth, axes in enumerate(grid[-1], start=1):
        axes.set_xlabel(f"layer {depth}")
    figure.suptitle("Activations before training, without exact zeros")
    lab.save(figure)
    return activations


if __name__ == "__main__":
    run(main)
