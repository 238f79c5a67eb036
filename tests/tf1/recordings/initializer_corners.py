"""Corners of TF1's initializers. Runs under TensorFlow 1.15 to record, and under tf1_compat to compare.

Usage: initializer_corners.py OUT.json
"""

import json
import sys

import numpy as np

SEEDS = [0, 1, -1, -5, 2**31 - 2, 2**31 - 1, 2**31, 2**40 + 3, 2**70]
GRAPH_SEEDS = [None, 0, 7, -3, 2**31 - 1, 2**33]
SEEDED = [
    (name, graph_seed, seed)
    for name in ("random_normal", "truncated_normal", "random_uniform")
    for graph_seed in GRAPH_SEEDS
    for seed in SEEDS
]

# An initializer as source text, a shape, a dtype and a number of shards.
CORNERS = [
    ("tf.zeros_initializer", [2], "float32", 1),
    ("tf.ones_initializer", [2, 2], "int32", 1),
    ("tf.ones_initializer(dtype=tf.int64)", [], "float64", 1),
    ("tf.zeros_initializer()", [2], "bool", 1),
    ("tf.constant_initializer()", [3], "float32", 1),
    ("tf.constant_initializer(0.1)", [], "float64", 1),
    ("tf.constant_initializer(np.float64(0.1))", [2], "float32", 1),
    ("tf.constant_initializer(1.5)", [2], "int32", 1),
    ("tf.constant_initializer(True)", [2], "bool", 1),
    ("tf.constant_initializer([1, 2, 3])", [2, 3], "float32", 1),
    ("tf.constant_initializer((1, 2, 3, 4))", [2, 2], "int64", 1),
    ("tf.constant_initializer(np.arange(6.0).reshape(3, 2))", [2, 3], "float32", 1),
    ("tf.constant_initializer(np.arange(3.0))", [5], "float16", 1),
    ("tf.constant_initializer([1, 2, 3])", [2], "float32", 1),
    ("tf.constant_initializer([1, 2], verify_shape=True)", [2], "float32", 1),
    ("tf.constant_initializer([1, 2], verify_shape=True)", [1, 2], "float32", 1),
    ("tf.constant_initializer(None)", [2], "float32", 1),
    ("tf.initializers.identity()", [2, 3], "float32", 1),
    ("tf.initializers.identity(gain=-0.5)", [4, 3], "float64", 2),
    ("tf.initializers.identity()", [2, 2, 2], "float32", 1),
    ("tf.random_normal_initializer(0.5, -2.0, 3)", [5], "float32", 1),
    ("tf.random_normal_initializer(stddev=0, seed=3)", [2], "float32", 1),
    ("tf.random_normal_initializer([0.0, 9.0], [1.0, 0.1], 3)", [3, 2], "float32", 1),
    ("tf.random_normal_initializer(seed=np.int64(3))", [], "float32", 1),
    ("tf.random_normal_initializer(stddev=0.3, seed=3)", [9], "float16", 1),
    ("tf.random_normal_initializer(dtype=tf.int32)", [2], "float32", 1),
    ("tf.truncated_normal_initializer(0.2, np.float64(0.3), 3)", [9], "float16", 1),
    ("tf.truncated_normal_initializer(stddev=tf.sqrt(2.0), seed=3)", [4], "float32", 1),
    ("tf.truncated_normal_initializer(seed=3)", [0, 3], "float32", 1),
    ("tf.random_uniform_initializer(1, -1, 3)", [5], "float32", 1),
    ("tf.random_uniform_initializer(-0.3, 0.3, 3)", [9], "float16", 1),
    ("tf.random_uniform_initializer(-5, 50, 3)", [9], "int32", 1),
    ("tf.random_uniform_initializer(0, 2**40, 3)", [5], "int64", 1),
    ("tf.random_uniform_initializer(seed=3)", [5], "int32", 1),
    ("tf.uniform_unit_scaling_initializer(-1.5, 3)", [4, 3], "float32", 2),
    ("tf.uniform_unit_scaling_initializer(seed=3)", [], "float32", 1),
    ("tf.variance_scaling_initializer(distribution='UNIFORM', seed=3)", [6, 2], "float32", 3),
    ("tf.variance_scaling_initializer(np.float32(0.3), seed=3)", [7, 2], "float64", 1),
    ("tf.variance_scaling_initializer(-1.0)", [2], "float32", 1),
    ("tf.variance_scaling_initializer(mode='FAN_IN')", [2], "float32", 1),
    ("tf.variance_scaling_initializer(distribution='cauchy')", [2], "float32", 1),
    ("tf.glorot_uniform_initializer(3, tf.int32)", [], "float32", 1),
    ("tf.glorot_normal_initializer(3)", [4, 3], "float32", 2),
    ("tf.orthogonal_initializer(seed=3)", [4], "float32", 1),
    ("tf.contrib.layers.xavier_initializer(seed=3)", [4, 3], "float32", 2),
    ("tf.contrib.layers.xavier_initializer(False, 3)", [], "float32", 1),
    ("tf.contrib.layers.xavier_initializer(dtype=tf.int32)", [2], "float32", 1),
    ("tf.contrib.layers.variance_scaling_initializer(0.0, seed=3)", [2], "float32", 1),
    ("tf.contrib.layers.variance_scaling_initializer(-1.0)", [2], "float32", 1),
    ("tf.contrib.layers.variance_scaling_initializer(mode='fan_in')", [2], "float32", 1),
    ("tf.contrib.framework.convolutional_delta_orthogonal()", [3, 4, 2], "float32", 1),
    ("tf.contrib.framework.convolutional_delta_orthogonal()", [2, 2], "float32", 1),
]


def outcome(compute):
    """The values as a list, or the name of the error."""
    try:
        return np.asarray(compute()).tolist()
    except (TypeError, ValueError) as error:
        return type(error).__name__


def in_graph(tf, source, shape, dtype="float32", shards=1, graph_seed=None):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(graph_seed)
        partitioner = tf.fixed_size_partitioner(shards) if shards > 1 else None
        initializer = eval(source, {"tf": tf, "np": np})
        variable = tf.get_variable("w", shape, tf.as_dtype(dtype), initializer, partitioner=partitioner)
        session.run(tf.global_variables_initializer())
        return session.run(tf.convert_to_tensor(variable))


def record(tf):
    return {
        "seeded": [
            in_graph(tf, f"tf.{name}_initializer(seed={seed})", [3], graph_seed=graph_seed).tolist()
            for name, graph_seed, seed in SEEDED
        ],
        "corners": [outcome(lambda corner=corner: in_graph(tf, *corner)) for corner in CORNERS],
    }


if __name__ == "__main__":
    import tensorflow

    with open(sys.argv[1], "w") as out:
        json.dump(record(tensorflow), out)
