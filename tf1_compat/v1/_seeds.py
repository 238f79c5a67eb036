"""TF1's rule for turning a graph seed and an op seed into the two seeds of a random op."""

import secrets

from tf1_compat._tensorflow import eager_mode, tf

_DEFAULT_GRAPH_SEED = 87654321
_MODULUS = 2**31 - 1

# Eager mode has no graph to hold the seed. TensorFlow's global seed can't stand in for it:
# keras.utils.set_random_seed sets that too, and must not change what a seeded initializer draws.
_eager_graph_seed: int | None = None


def set_random_seed(seed: int | None) -> None:
    """Set the graph-level seed, as TF1's `tf.set_random_seed` did."""
    global _eager_graph_seed
    tf.compat.v1.set_random_seed(seed)
    if tf.executing_eagerly():
        _eager_graph_seed = None if seed is None else seed % _MODULUS


def seed_pair(op_seed: int | None) -> tuple[int, int]:
    """The `seed` and `seed2` of a new random op. (0, 0) asks a graph op to seed itself."""
    if op_seed is None:
        return _fresh_pair()
    graph_seed, op_seed = tf.compat.v1.get_seed(op_seed)
    if tf.executing_eagerly() and graph_seed != _eager_graph_seed:
        # get_seed turns (0, 0) into (0, _MODULUS), which the remainder undoes.
        return _DEFAULT_GRAPH_SEED, int(op_seed % _MODULUS)
    return int(graph_seed), int(op_seed)


def _fresh_pair() -> tuple[int, int]:
    graph_seed, op_seed = tf.compat.v1.get_seed(None)
    if graph_seed is None:  # A graph without a seed of its own follows keras.utils.set_random_seed.
        with eager_mode():
            graph_seed, op_seed = tf.compat.v1.get_seed(None)
    if graph_seed is not None:
        # Graphs number their unseeded ops from 0. Keep those clear of the seeds that users choose.
        return int(graph_seed), int(op_seed) + 2**32
    return (secrets.randbits(63), secrets.randbits(63)) if tf.executing_eagerly() else (0, 0)
