"""An index out of range is an error, as on TF1's CPU, or reads zeros and writes nothing, as on its GPU."""

import keras
import numpy as np
import pytest
from convert.graphs import check
from helpers import BACKEND, to_numpy

import tf1_compat
import tf1_compat.v1 as tf
from tf1_compat.convert.ops import bounds

pytestmark = pytest.mark.needs_tensorflow

ROWS = np.arange(1, 7, dtype="float32").reshape(3, 2)


def written(x, i):
    items = tf.TensorArray(tf.float32, 3, element_shape=[2])
    return items.scatter(i[None], x[:1]).stack()


# Each takes ROWS and one index, and is followed by what is left when that index is out of range.
CASES = {
    "gather": (tf.gather, 0),
    "gather_columns": (lambda x, i: tf.gather(tf.transpose(x), i, axis=1), 0),
    "gather_by_batch": (lambda x, i: tf.gather(tf.transpose(x), tf.fill([2, 1], i), batch_dims=1), 0),
    "gather_nd": (lambda x, i: tf.gather_nd(tf.transpose(x), [[0, i], [1, i]]), 0),
    "slice": (lambda x, i: tf.slice(x, [i, 0], [1, -1]), 0),
    "subscript": (lambda x, i: x[i + 4 * tf.sign(i) * tf.cast(i < 0, tf.int32)], 0),
    "scatter_nd": (lambda x, i: tf.scatter_nd([[i]], x[:1], [3, 2]), 0),
    "update": (lambda x, i: tf.tensor_scatter_nd_update(ROWS.T, [[1, i]], x[2, :1]), ROWS.T),
    "sparse_to_dense": (lambda x, i: tf.sparse_to_dense([[0, i]], [2, 3], x[0, :1]), 0),
    "read": (lambda x, i: tf.TensorArray(tf.float32, 3).unstack(x).read(i), 0),
    "write": (written, 0),
    "length": (lambda x, i: tf.reverse_sequence(tf.transpose(x), [2 * i, 2 * i], 1), 0),
}


def converted(fn):
    inputs = [keras.Input(batch_shape=(None, 2)), keras.Input(batch_shape=(None,), dtype="int32")]
    return tf1_compat.from_function(lambda x, i: fn(x, i[0]), inputs)


def compiled(function):
    if BACKEND == "tensorflow":
        import tensorflow

        return tensorflow.function(function, jit_compile=True, autograph=False)
    if BACKEND == "jax":
        import jax

        return jax.jit(function)
    return bounds.without_errors()(function)  # as on a GPU


@pytest.mark.parametrize("name", CASES)
def test_a_bad_index_reaches_no_other_row(name):
    fn, rest = CASES[name]
    model = converted(fn)

    @compiled
    def run(x, i):
        slopes = keras.ops.grad(lambda x: keras.ops.sum(model([x, i])))(x)
        return model([x, i]), x * 0 + slopes  # The sum makes a sparse gradient dense.

    for index in (-1, 3):
        x, i = map(keras.ops.convert_to_tensor, (ROWS, np.array([index], "int32")))
        y, slopes = run(x, i)
        np.testing.assert_array_equal(to_numpy(y), rest)
        np.testing.assert_array_equal(to_numpy(slopes), 0)
        with pytest.raises(ValueError, match=r"not in \[|not index into|out of bounds"):
            model([x, i])


def test_a_constant_index_or_slice_is_checked():
    for fn in (lambda x, _: x[3], lambda x, _: tf.slice(x, [2, 0], [2, 2])):
        with pytest.raises(ValueError, match=r"not in \[|not within|out of bounds|Expected size"):
            converted(fn)([ROWS, np.zeros(1, "int32")])


def test_the_steps_after_a_loop_s_end_raise_no_error():
    def count_down(x, last):
        def step(i, total):
            return i - 1, total + tf.gather(x, i)

        return tf.while_loop(lambda i, _: i >= 0, step, (last[0], tf.zeros([2])), maximum_iterations=5)[1]

    check(count_down, ROWS, np.array([1], "int32"))


@pytest.mark.backends("tensorflow")
def test_an_embedding_s_gradient_stays_sparse():
    import tensorflow

    model = tf1_compat.from_function(
        lambda ids: tf.nn.embedding_lookup(tf.get_variable("table", [50, 2]), ids),
        keras.Input((3,), dtype="int64"),
    )
    with tensorflow.GradientTape() as tape:
        y = model(np.array([[1, 7, 7]]))
    assert isinstance(tape.gradient(y, model.weights[0]), tensorflow.IndexedSlices)
