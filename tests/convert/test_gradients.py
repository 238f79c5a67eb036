"""What a graph's ops alone don't give away: stopped gradients, skipped steps, seeds and unread attributes."""

import keras
import numpy as np
import pytest
from convert.graphs import check, normal, session_with
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf
from tf1_compat.convert.program import walk

pytestmark = pytest.mark.needs_tensorflow

X = normal(3, 4)


def gradient_of_weight(model, x):
    before = model.get_weights()[0]
    model.compile(keras.optimizers.SGD(1.0), lambda _, y: keras.ops.sum(y))
    model.train_on_batch(x, x)
    return before - model.get_weights()[0]


def without_back_prop(x):
    y = x * tf.get_variable("gain", initializer=2.0)
    nested = tf.cond(x[0, 0] < 9, lambda: tf.map_fn(tf.square, y, back_prop=False), lambda: y)
    unbounded = tf.while_loop(lambda z: tf.reduce_max(z) < 50, lambda z: z * y + 9, [y], back_prop=False)
    return y + nested + unbounded


@pytest.mark.parametrize("source", ["function", "checkpoint"])
def test_no_gradient_passes_a_loop_with_back_prop_off(source, tmp_path):
    x = np.abs(X) + 1
    if source == "function":
        model = tf1_compat.from_function(without_back_prop, keras.Input((4,)))
    else:
        with session_with(without_back_prop, [x]) as (session, (given,), (y,)):
            path = tf.train.Saver().save(session, str(tmp_path / "model"))
        model = tf1_compat.from_checkpoint(path, given.name, y.name)
    np.testing.assert_allclose(gradient_of_weight(model, x), x.sum(), rtol=1e-5)


@pytest.mark.backends("tensorflow")
def test_a_float64_tanh_trains():
    def squashed(x):
        return tf.tanh(x * tf.get_variable("gain", initializer=np.float64(2)))

    model = tf1_compat.from_function(squashed, keras.Input((4,), dtype="float64"))
    np.testing.assert_allclose(gradient_of_weight(model, X), (X / np.cosh(2 * X) ** 2).sum(), rtol=1e-5)


def test_no_gradient_passes_an_assignment():
    def centred(x):
        y = x * tf.get_variable("gain", initializer=2.0)
        return y - tf.assign(tf.get_variable("mean", initializer=0.0, trainable=False), tf.reduce_mean(y))

    model = tf1_compat.from_function(centred, keras.Input((4,)))
    np.testing.assert_allclose(gradient_of_weight(model, X), X.sum(), rtol=1e-5)


def test_a_layer_that_ends_in_a_kink_has_tf1s_slope_at_zero():
    check(
        lambda x: [
            tf.layers.dense(x * 0 + x[:, :1] - x[:1, :1], 2, f) for f in (tf.nn.leaky_relu, tf.nn.selu)
        ],
        X,
    )


def test_a_skipped_step_reads_nothing():
    def total(x, count):
        rows = tf.TensorArray(tf.float32, 3).unstack(x)

        def step(i, y):
            return i + 1, y + rows.read(i) * x[i]

        return tf.while_loop(lambda i, _: i < count[0], step, (0, x[0]), maximum_iterations=7)[1]

    check(total, X, np.array([3], "int32"))


def test_a_random_test_ends_a_loop_for_good():
    def tosses(x):
        def heads(_):
            return tf.while_loop(
                lambda _: tf.random_uniform([]) < 0.5, lambda n: n + 1, [0.0], maximum_iterations=20
            )

        return tf.map_fn(heads, x)

    model = tf1_compat.from_function(tosses, keras.Input(()))
    keras.utils.set_random_seed(0)
    assert to_numpy(model.predict_on_batch(np.zeros(100, "float32"))).mean() == pytest.approx(1, abs=0.6)


@pytest.mark.backends("tensorflow")
def test_a_plain_cell_masks_its_idle_steps_rather_than_branch():
    def encoder(x, lengths):
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.LSTMCell(3), 0.5, 0.5)
        return tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)[0]

    inputs = [keras.Input((5, 4)), keras.Input((), dtype="int32")]
    model = tf1_compat.from_function(encoder, inputs, training_in_inference=True)
    (scan,) = (node for node in walk(model.blueprint.inference.nodes) if node.op == "Scan")
    assert "test" not in scan.attrs


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize(
    ("fn", "reason"),
    [
        (lambda x: tf.raw_ops.Cast(x=x, DstT=tf.float16, Truncate=True), "Truncate=True"),
        (lambda x: tf.nn.max_pool2d(x, 2, 1, [[0, 0], [1, 0], [1, 0], [0, 0]]), "explicit_paddings="),
    ],
)
def test_an_attribute_that_no_lowering_reads_is_refused(fn, reason):
    with pytest.raises(tf1_compat.UnsupportedOpError, match=reason):
        tf1_compat.from_function(fn, keras.Input((4, 4, 2)))


def test_a_gradient_that_the_graph_lacks_is_refused_in_inference_too():
    flipped = tf.custom_gradient(lambda x: (x + 1, lambda dy: -dy))
    model = tf1_compat.from_function(flipped, keras.Input((4,)))
    np.testing.assert_allclose(model.predict_on_batch(X), X + 1)
    with pytest.raises((ValueError, LookupError), match="gradient of its own"):
        keras.ops.grad(model)(keras.ops.array(X))


@pytest.mark.backends("tensorflow")
def test_an_unsorted_top_k_converts_unless_weights_rely_on_its_order():
    def largest(x):
        return tf.nn.top_k(x, 3, sorted=False).values

    check(lambda x: tf.reduce_mean(largest(x), 1), X)
    with pytest.raises(tf1_compat.UnsupportedOpError, match="sorted=False"):
        tf1_compat.from_function(lambda x: tf.layers.dense(tf.tanh(largest(x)), 2), keras.Input((4,)))


def test_random_ops_with_one_seed_draw_alike_and_afresh():
    def augmented(x, is_training):
        masks = [tf.layers.dropout(x, 0.5, seed=seed, training=is_training) for seed in (1, 1, 2)]
        rows = tf.cumsum(x)
        return [*masks, tf.random_shuffle(rows, seed=3), tf.random_shuffle(rows[:, 0], seed=3)]

    model = tf1_compat.from_function(augmented, keras.Input((8,), batch_size=16))
    ones = np.ones((16, 8), "float32")
    (first, twin, other, rows, labels), again = (
        list(map(to_numpy, model(ones, training=True))) for _ in range(2)
    )
    np.testing.assert_array_equal(first, twin)
    np.testing.assert_array_equal(rows[:, 0], labels)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first, again[0])
