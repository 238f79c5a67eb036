"""Why depth is hard: a chain of L linear layers with weights w I multiplies the signal by w^L.

The gradient meets the same weights on its way back, so it vanishes or explodes by the same law.
"""

from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run

import keras_initkit as initkit


def main(lab: Lab, depth: int = 30) -> dict[float, Any]:
    x = lab.vectors.x[:256]
    crossed = np.arange(depth + 1)
    figure, both_ways = panels(1, 2, sharey=True)
    growth, rows = {}, []

    for w in (1.5, 0.5):
        chain = [
            keras.layers.Dense(
                x.shape[1], use_bias=False, kernel_initializer=keras.initializers.Identity(gain)
            )
            for gain in [1.0] + [w] * depth  # The first layer only shows the input and its gradient.
        ]
        report = initkit.diagnose(keras.Sequential(chain), x)
        forward = np.sqrt(np.array([layer.activation_variance for layer in report.layers]))
        backward = np.sqrt(np.array([layer.gradient_variance for layer in reversed(report.layers)]))
        growth[w] = forward / forward[0], backward / backward[0]

        for axes, measured in zip(both_ways, growth[w], strict=True):
            (line,) = axes.semilogy(crossed, w**crossed, label=f"${w}^L$")
            axes.semilogy(crossed, measured, ".", color=line.get_color(), label=f"measured, {w} I")
        findings = "\n".join(finding.kind for finding in report.findings)
        rows.append([f"{w} I", w**depth, *(measured[-1] for measured in growth[w]), findings])

    header = ["Weights", f"w^{depth}", "Activations", "Gradients", "Findings"]
    print_table(f"Growth of the standard deviation over {depth} layers", header, rows)
    both_ways[0].set(title="Activations", xlabel="layers from the input, L", ylabel="growth of the signal")
    both_ways[1].set(title="Gradients", xlabel="layers from the output, L")
    figure.legend(*both_ways[0].get_legend_handles_labels(), loc="outside right center")
    lab.save(figure)
    return growth


if __name__ == "__main__":
    run(main)
