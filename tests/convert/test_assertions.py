"""The graph's own checks of its data still stop a call."""

import keras
import numpy as np
import pytest
from helpers import to_numpy

import keras_initkit as initkit
import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

GOOD, BAD = np.ones((2, 3), "float32"), -np.ones((2, 3), "float32")


def after(assertion):
    def fn(x):
        with tf.control_dependencies([assertion(x)]):
            return tf.layers.dense(tf.identity(x), 1)

    return fn


CHECKS = {
    "of_floats": after(lambda x: tf.assert_positive(x, message="pixels are wrong")),
    "plain": after(lambda x: tf.Assert(tf.reduce_min(x) > 0, ["pixels are wrong"])),
    "numerics": after(lambda x: tf.check_numerics(tf.log(x), "pixels are wrong")),
}


@pytest.mark.parametrize("name", CHECKS)
def test_a_failed_check_raises_its_message(name):
    model = tf1_compat.from_function(CHECKS[name], keras.Input((3,), batch_size=4))
    model.compile("sgd", "mse")
    model.fit(GOOD, GOOD[:, :1], verbose=0)
    for call in (model, model.predict, lambda x: model.fit(x, x[:, :1])):
        with pytest.raises(Exception, match="pixels are wrong"):
            call(BAD)
    assert model.predict(GOOD).shape == (2, 1)
    initkit.initialize(model, seed=0)


def test_a_check_in_a_branch_that_is_not_taken_raises_nothing():
    def fn(x):
        positive = tf.reduce_min(x) > 0

        def logarithm():
            with tf.control_dependencies([tf.Assert(positive, ["a"]), tf.Assert(positive, [x])]):
                return tf.check_numerics(tf.log(x), "b")

        return tf.cond(positive, logarithm, lambda: x)

    np.testing.assert_array_equal(to_numpy(tf1_compat.from_function(fn, keras.Input((3,)))(BAD)), BAD)


def test_a_condition_that_can_t_be_converted_is_left_out():
    fn = after(lambda x: tf.Assert(tf.reduce_all(tf.digamma(x) > 9), ["a"]))
    assert tf1_compat.from_function(fn, keras.Input((3,)))(GOOD).shape == (2, 1)
