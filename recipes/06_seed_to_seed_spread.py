"""Is one initialization really better than another, or was it the seed?

Xavier, He and initialize, with ReLU, PReLU and Mish, each from several seeds. The intervals are
Student's, and the differences get Welch's t-test with Holm's correction for making nine of them.
The seeds set the weights and the order of batches. The data and the learning rate stay fixed, so
the tests speak for those alone.
"""

import itertools
from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run
from scipy import stats

import keras_initkit as initkit

ACTIVATIONS = {
    "ReLU": keras.layers.ReLU,
    "PReLU": lambda: keras.layers.PReLU(keras.initializers.Constant(0.25)),
    "Mish": lambda: keras.layers.Activation("mish"),
}
SCHEMES = {"Xavier": "glorot", "He": "he", "initialize": "auto"}


def holm(p_values: Any) -> Any:
    """Adjusted so that the chance of any false alarm among them is at most the level chosen."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def main(lab: Lab, depth: int = 10, epochs: int = 4, seeds: int = 8) -> dict[tuple[str, ...], Any]:
    if seeds < 2:
        raise SystemExit("--seeds: a spread needs 2 or more.")
    data = lab.vectors
    figure, grid = panels(1, len(ACTIVATIONS), size=(3.2, 3.3), sharey=True)
    accuracies, rows = {}, []

    for (activation, make), axes in zip(ACTIVATIONS.items(), grid, strict=True):
        hidden = [layer for _ in range(depth) for layer in (keras.layers.Dense(64), make())]
        model = keras.Sequential([keras.Input(data.x.shape[1:]), *hidden, keras.layers.Dense(10)])
        for position, (name, scheme) in enumerate(SCHEMES.items()):
            scores = accuracies[activation, name] = np.zeros(seeds)
            for seed in range(seeds):
                keras.utils.set_random_seed(seed)
                initkit.initialize(model, data.x[:256], seed=seed, scheme=scheme)
                # Plain SGD has no memory, so one compiled step serves every run.
                optimizer = None if model.compiled else keras.optimizers.SGD(0.03)
                label = f"{activation}, {name}, seed {seed}"
                history = lab.fit(label, model, data, epochs, optimizer=optimizer, monitor=seed == 0)
                scores[seed] = history["val_accuracy"][-1]
            margin = stats.t.ppf(0.975, seeds - 1) * stats.sem(scores)
            rows.append(
                [activation, name, f"{scores.mean():.1%} ± {margin:.1%}", f"{scores.std(ddof=1):.1%}"]
            )
            axes.plot(np.full(seeds, position - 0.12), scores, ".", color=f"C{position}", alpha=0.6)
            axes.errorbar(position + 0.12, scores.mean(), margin, fmt="o", color=f"C{position}", capsize=4)
        axes.set(title=activation, xticks=range(len(SCHEMES)), xticklabels=SCHEMES, xlim=(-0.5, 2.5))
    print_table("Test accuracy", ["Activation", "Start", "Mean, 95% interval", "Standard deviation"], rows)

    pairs = [(activation, *pair) for activation in ACTIVATIONS for pair in itertools.combinations(SCHEMES, 2)]
    samples = [(accuracies[activation, new], accuracies[activation, old]) for activation, old, new in pairs]
    p_values = holm([stats.ttest_ind(new, old, equal_var=False).pvalue for new, old in samples])
    gains = [new.mean() - old.mean() for new, old in samples]
    differences = dict(zip(pairs, zip(gains, p_values, strict=True), strict=True))
    rows = [
        [activation, f"{new} - {old}", f"{gain:+.1%}", f"{p:.2g}", "yes" if p < 0.05 else "no"]
        for (activation, old, new), (gain, p) in differences.items()
    ]
    print_table("Differences", ["Activation", "Pair", "Gain", "Adjusted p", "Below 0.05"], rows)
    grid[0].set_ylabel("test accuracy")
    figure.suptitle(f"{depth} layers after {epochs} epochs: each seed, and the mean with its 95% interval")
    lab.save(figure)
    return dict([*accuracies.items(), *differences.items()])


if __name__ == "__main__":
    run(main)
