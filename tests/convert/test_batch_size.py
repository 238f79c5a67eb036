"""A graph with a fixed batch size takes another only if it then does what its code would do at that size."""

import keras
import numpy as np
import pytest
from convert.graphs import normal, session_with
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

SIZE, OTHER = 4, 7  # Every other size below equals the batch's, or is a multiple of it.


def batch(x):
    return x.shape[0].value


def drawn(*shape):
    """Ones that a random op made, so that a result tells how many there were."""
    return tf.cast(tf.random_uniform(shape) >= 0, tf.float32)


def counted(samples):
    return tf.reduce_mean(tf.cumsum(samples), 0)


def recurrent(x):
    steps = tf.transpose(tf.reshape(x, [batch(x), 4, 1]), [1, 0, 2])
    return tf.scan(lambda state, step: tf.tanh(state + step), steps, tf.zeros([batch(x), 4]))[-1]


def summed_in_a_loop(x):
    def add(i, total):
        return i + 1, total + x[i]

    return x + tf.while_loop(lambda i, _: i < batch(x), add, (0, tf.zeros([4])))[1]


FREED = {
    "samples": lambda x: counted(x[None] * drawn(8, 1, 4)),
    "samples_apart": lambda x: x * counted(drawn(4, 4)),
    "samples_and_own_noise": lambda x: counted(x[None] * drawn(8, 1, 4)) * drawn(batch(x), 4),
    "projection": lambda x: tf.matmul(x * drawn(batch(x), 4), drawn(4, 8)),
    "noise_by_feature": lambda x: x * drawn(4),
    "copies": lambda x: counted(tf.tile(x[None], [8, 1, 1])),
    "constant_copies": lambda x: counted(x[None] * tf.ones([4, 1, 1])),
    "token": lambda x: tf.concat([x, tf.tile(tf.Variable([[1.0, 2.0]]), [batch(x), 1])], 1),
    "divisor": lambda x: x / 4 - tf.reduce_mean(x, 0),
    "recurrent": recurrent,
}
KEPT = {
    "mean_to_sum": lambda x: x - tf.reduce_mean(x, 0) * batch(x),
    "bessel": lambda x: x + tf.nn.moments(x, 0)[1] * (batch(x) / (batch(x) - 1)),
    "roll": lambda x: x + tf.roll(x, batch(x) // 2, 0),
    "positions": lambda x: x + tf.range(batch(x), dtype=tf.float32)[:, None],
    "sum_in_a_loop": summed_in_a_loop,
}


def from_function(fn, size=SIZE):
    return tf1_compat.from_function(fn, keras.Input((4,), batch_size=size))


def from_session(fn, size=SIZE):
    with session_with(fn, [normal(size, 4)], free_axes=0) as (session, inputs, outputs):
        return tf1_compat.from_session(session, inputs, outputs)


def assert_follows_its_code(model, fn):
    x = normal(OTHER, 4)
    with session_with(fn, [x], free_axes=0) as (session, (holder,), (y,)):
        expected = session.run(y, {holder: x})
    np.testing.assert_allclose(to_numpy(model(x)), expected, atol=1e-5)


@pytest.mark.parametrize("name", FREED)
def test_only_what_must_follow_the_batch_does(name):
    assert_follows_its_code(from_session(FREED[name]), FREED[name])


@pytest.mark.backends("tensorflow")
@pytest.mark.parametrize("convert", [from_function, from_session])
@pytest.mark.parametrize("name", KEPT)
def test_a_graph_that_counts_on_its_batch_size_keeps_it(name, convert):
    assert convert(KEPT[name]).input_shape == (SIZE, 4)


@pytest.mark.backends("tensorflow")
def test_a_slice_of_a_large_batch_is_not_taken_for_all_of_it():
    assert from_session(lambda x: x[: batch(x)], 128).input_shape == (128, 4)


@pytest.mark.backends("tensorflow")
def test_a_function_shows_which_constants_it_derives_from_the_batch_size():
    def pairs(x):
        return tf.reduce_mean(abs(tf.tile(x[None], [batch(x), 1, 1]) - x[:, None]), 1)

    for fn in (*FREED.values(), pairs, lambda x: counted(x[None] * drawn(4, batch(x), 4))):
        assert_follows_its_code(from_function(fn), fn)
    for fn in (lambda x: x / batch(x), lambda x: x * batch(x) ** 0.5):
        assert from_function(fn).input_shape == (SIZE, 4)


@pytest.mark.backends("tensorflow")
def test_a_loss_and_an_update_keep_their_own_sizes():
    def fn(x):
        total = tf.Variable(0.0, trainable=False, name="total")
        samples = tf.reduce_mean(counted(drawn(8, 4)))
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, total.assign_add(samples * tf.reduce_mean(x)))
        tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, samples * tf.reduce_mean(x))
        return x + total

    model = from_session(fn)
    model(np.ones((OTHER, 4)), training=True)
    assert [to_numpy(x) for x in (*model.losses, *model.weights)] == [4.5, 4.5]


@pytest.mark.backends("tensorflow")
def test_a_state_for_one_example_keeps_the_batch_at_one():
    def fn(x):
        state = tf.Variable(tf.zeros([1, 4]), trainable=False)
        return state.assign_add(x) + x

    assert from_function(fn, 1).input_shape == (1, 4)


@pytest.mark.backends("tensorflow")
def test_a_graph_for_one_example_is_not_made_to_mix_several():
    for fn in (lambda x: x / tf.reduce_max(x), lambda x: tf.cumsum(tf.squeeze(x))[None]):
        assert from_session(fn, 1).input_shape == (1, 4)


def test_a_bare_squeeze_drops_no_batch_of_one():
    x = normal(1, 4)
    inside = from_session(lambda x: tf.cumsum(tf.squeeze(x[:, None]), 1) + tf.squeeze(x)[:, :1])
    np.testing.assert_allclose(to_numpy(inside(x)), np.cumsum(x, 1) + x[:, :1], atol=1e-6)
    assert tf1_compat.from_function(tf.squeeze, keras.Input((4,)))(x).shape == (1, 4)
