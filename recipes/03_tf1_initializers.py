"""TF1's get_variable initializers, beside Keras 3's of the same name and their true equivalents.

Several share a name but not their defaults, so a port by name starts from other weights.
"""

from typing import Any

import keras
import numpy as np
from common import Lab, panels, print_table, run
from keras import initializers as k

import tf1_compat.v1 as tf


def main(lab: Lab, width: int = 400) -> dict[str, Any]:
    kernel, bias = (width, 2 * width), (10 * width,)
    # The shape, TF1's initializer, what a port by name gives, and Keras' true equivalent.
    cases: dict[str, tuple[tuple[int, ...], Any, Any, Any]] = {
        "random_normal": (kernel, tf.random_normal_initializer(), k.RandomNormal(), k.RandomNormal(0, 1)),
        "truncated_normal": (
            kernel,
            tf.truncated_normal_initializer(),
            k.TruncatedNormal(),
            k.TruncatedNormal(0, 1),
        ),
        "random_uniform": (kernel, tf.random_uniform_initializer(), k.RandomUniform(), k.RandomUniform(0, 1)),
        "contrib's variance_scaling": (
            kernel,
            tf.contrib.layers.variance_scaling_initializer(),
            k.VarianceScaling(),
            k.HeNormal(),
        ),
        "a bias, by default": (bias, None, k.Zeros(), k.GlorotUniform()),
        "a kernel, by default": (kernel, None, k.GlorotUniform(), k.GlorotUniform()),
        "xavier": (kernel, tf.contrib.layers.xavier_initializer(), k.GlorotUniform(), k.GlorotUniform()),
        "variance_scaling": (kernel, tf.variance_scaling_initializer(), k.VarianceScaling(), k.LecunNormal()),
        "uniform_unit_scaling": (kernel, tf.uniform_unit_scaling_initializer(), None, k.LecunUniform()),
        "orthogonal": (kernel, tf.orthogonal_initializer(), k.Orthogonal(), k.Orthogonal()),
    }
    figure, grid = panels(2, 5, size=(2.4, 2.2))
    draws, rows = {}, []

    for (name, (shape, original, namesake, equivalent)), axes in zip(cases.items(), grid.flat, strict=True):
        with tf.Graph().as_default(), tf.Session() as session:
            variable = tf.get_variable("weights", shape, initializer=original)
            session.run(variable.initializer)
            draws[name] = draw = {"TF1": session.run(variable)}
        draw["equivalent"] = keras.ops.convert_to_numpy(equivalent(shape))
        if namesake is not None:
            draw["by name"] = keras.ops.convert_to_numpy(namesake(shape))

        everything = np.concatenate(list(draw.values()))
        edges = np.linspace(everything.min(), everything.max(), 42)
        for (label, values), colour in zip(draw.items(), ("0.8", "C0", "C3"), strict=False):
            counts = np.histogram(values, edges)[0]
            axes.stairs(counts / counts.max(), edges, label=label, fill=label == "TF1", color=colour)
        axes.set(title=name, yticks=[])
        axes.locator_params(axis="x", nbins=3)
        tf1, same, *by_name = (float(values.std()) for values in draw.values())
        rows.append([name, tf1, by_name[0] if by_name else "none", describe(equivalent), same])

    print_table("Standard deviations", ["", "TF1", "By name", "Equivalent", "Its sd"], rows)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle("Above, the traps: a port by name draws from another distribution. Below, safe ones.")
    lab.save(figure)
    return draws


def describe(initializer: Any) -> str:
    config = initializer.get_config()
    arguments = [str(config[key]) for key in ("mean", "stddev", "minval", "maxval") if key in config]
    return f"{type(initializer).__name__}({', '.join(arguments)})"


if __name__ == "__main__":
    run(main)
