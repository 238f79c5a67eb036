"""A size that the graph fixes is the only one that the model takes, even if a trace leaves it open."""

import keras
import numpy as np
import pytest
from helpers import BACKEND

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

REFUSAL = "must have the shape|the_graph_fixes_this_shape"
COMPILED = [False, True] if BACKEND == "tensorflow" else ["auto"]


@pytest.mark.parametrize("jit_compile", COMPILED)
@pytest.mark.parametrize("nested", [False, True])
def test_a_short_last_batch_is_refused(jit_compile, nested):
    def centre(x):
        return (x - tf.reduce_sum(x, 0) / 5) * tf.Variable(1.0)

    model = tf1_compat.from_function(centre, keras.Input((1,), batch_size=5))
    if nested:
        model = keras.Sequential([keras.Input((1,)), model])
    model.compile("sgd", "mse", jit_compile=jit_compile)
    x = np.ones((10, 1), "float32")
    np.testing.assert_array_equal(model.predict(x, batch_size=5, verbose=0), 0)
    with pytest.raises(Exception, match=REFUSAL):
        model.fit(x[:7], x[:7], batch_size=5, verbose=0)
    with pytest.raises(Exception, match=REFUSAL):
        model.predict(x[:7], batch_size=5, verbose=0)


def test_a_refusal_leaves_the_weights_in_place():
    model = tf1_compat.from_function(
        lambda x: tf.reduce_sum(x, 0) * x * tf.Variable(2.0), keras.Input((1,), batch_size=5)
    )
    model.compile("adam", "mse")
    x = np.ones((7, 1), "float32")
    model.predict_on_batch(x[:5])
    model.set_weights([np.array(3.0)])
    for call in (lambda: model.fit(x, x), lambda: model.evaluate(x, x), lambda: model.predict(x, 5)):
        with pytest.raises(Exception, match=REFUSAL):
            call()
    model.compile("sgd", "mse")
    assert model.train_on_batch(x[:5], x[:5]) == 14**2


@pytest.mark.parametrize("jit_compile", COMPILED)
@pytest.mark.parametrize("fn", [lambda x: tf.reduce_sum(x, 1) / 3, lambda x: tf.ones(tf.shape(x)[:1])])
def test_another_length_is_refused(fn, jit_compile):
    model = tf1_compat.from_function(fn, keras.Input((3,)))
    model.compile(jit_compile=jit_compile)
    with pytest.raises(Exception, match=REFUSAL):
        model.predict(((np.ones((2, length), "float32"),) for length in (3, 4)), verbose=0)
