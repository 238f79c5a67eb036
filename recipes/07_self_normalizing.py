"""Self-normalizing networks (Klambauer et al. 2017): SELU, weights of variance 1/n, alpha dropout.

A layer maps its input's mean and variance to its output's. For SELU that map draws them to (0, 1).
Ordinary dropout inflates the variance at every layer, and so moves the fixed point. Alpha dropout
keeps both moments.
"""

from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run

import keras_initkit as initkit

RATE = 0.2
DROPOUTS = {
    "no dropout": keras.layers.Identity,
    "alpha dropout": lambda: keras.layers.AlphaDropout(RATE),
    "ordinary dropout": lambda: keras.layers.Dropout(RATE),
}


def next_variances(variances: Any, largest_mean: float) -> Any:
    """A row for each variance, over means and over weights that training has moved a little."""
    means = np.linspace(-largest_mean, largest_mean, 5)
    variance, mean, omega, tau = np.ix_(variances, means, np.array([-0.1, 0, 0.1]), np.array([0.8, 1, 1.25]))
    return initkit.variance_map("selu", mean, variance, omega=omega, tau=tau).variance.reshape(
        len(variances), -1
    )


def main(lab: Lab, depth: int = 32, width: int = 256) -> dict[str, Any]:
    figure, (map_axes, bound_axes, depth_axes) = panels(1, 3)

    # One layer, in theory.
    point = initkit.fixed_point("selu")
    mean, variance = np.meshgrid(np.linspace(-0.5, 0.5, 7), np.geomspace(0.15, 6, 9))
    mapped = initkit.variance_map("selu", mean, variance)
    for tail, head in zip(
        zip(mean.flat, variance.flat, strict=True), np.reshape(mapped, (2, -1)).T, strict=True
    ):
        map_axes.annotate("", head, tail, arrowprops={"arrowstyle": "->", "color": "C0", "linewidth": 0.6})
    map_axes.plot(
        point.mean, point.variance, "o", color="C3", zorder=9, label=f"fixed, rate {point.rate:.2f}"
    )
    map_axes.set(title="One layer's map", xlabel="mean", ylabel="variance", yscale="log")
    map_axes.set(xlim=(-0.55, 0.55), ylim=(0.08, 7))

    # Large variances fall and small ones rise, even with imperfect weights.
    ratios = {}
    for name, low, high, largest_mean in (("large", 3, 16, 1.0), ("small", 0.02, 0.16, 0.1)):
        variances = np.geomspace(low, high, 20)
        ratios[name] = ratio = next_variances(variances, largest_mean) / variances[:, None]
        bound_axes.fill_between(variances, ratio.min(axis=1), ratio.max(axis=1), label=f"[{low}, {high}]")
    bound_axes.axhline(1, color="0.5", linestyle=":")
    bound_axes.set(title="With τ in [0.8, 1.25], |ω| ≤ 0.1", xscale="log")
    bound_axes.set(xlabel="variance", ylabel="next variance / variance")

    # A real network, in training mode, on inputs that start far from the fixed point.
    depths = {}
    for name, dropout in DROPOUTS.items():
        model = keras.Sequential()
        for _ in range(depth):
            model.add(
                keras.layers.Dense(width, "selu", kernel_initializer=initkit.initializers.LecunNormal())
            )
            model.add(dropout())
        passed_on = initkit.diagnose(model, 3 * lab.vectors.x[:256]).layers[1::2]
        depths[name] = np.array([layer.activation_variance for layer in passed_on])
        depth_axes.plot(range(1, depth + 1), depths[name], label=name)
    # Dropout divides the mean square by 1 - rate, as longer weights would.
    tau = 1 / (1 - RATE)
    moved = initkit.fixed_point("selu", tau=tau, omega_variance=tau)
    predicted = tau * (moved.variance + moved.mean**2) - moved.mean**2
    depth_axes.hlines([1, predicted], 1, depth, color="0.5", linestyle=":", label="fixed points")
    depth_axes.set(title=f"A network, with dropout of {RATE}", xlabel="layer", ylabel="variance", ylim=0)

    rows: list[list[object]] = [
        ["Fixed point: mean, variance", "0, 1", f"{abs(point.mean):.4f}, {point.variance:.4f}"],
        ["Its rate of contraction", "below 1", point.rate],
        ["Largest next / current variance in [3, 16]", "below 1", ratios["large"].max()],
        ["Smallest next / current variance in [0.02, 0.16]", "above 1", ratios["small"].min()],
    ]
    for (name, variances), expected in zip(depths.items(), (1, 1, predicted), strict=True):
        rows.append([f"Variance at layer {depth}, {name}", expected, variances[-1]])
    print_table("Self-normalization", ["", "Expected", "Found"], rows)
    for axes in figure.axes:
        axes.legend()
    lab.save(figure)
    return {"point": point, "predicted": predicted, **ratios, **depths}


if __name__ == "__main__":
    run(main)
