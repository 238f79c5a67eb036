"""A frozen batch norm is in inference mode, as Keras' own is."""

import keras
import numpy as np
import pytest
from convert.convnet import changed, values_of
from convert.graphs import normal
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = pytest.mark.needs_tensorflow

X = 3 * normal(8, 2, 2, 3) + 1


def by_hand(x, training, scope):
    with tf.variable_scope(scope):
        x = x * tf.get_variable("gamma", initializer=1.0)
        moments = tf.nn.moments(x, [0, 1, 2], keep_dims=True)
        names = ("moving_mean", "moving_variance")
        stored = [tf.get_variable(name, initializer=tf.ones([3]), trainable=False) for name in names]
        if not training:
            return tf.nn.batch_normalization(x, *stored, None, None, 1e-3)
        updates = [
            old.assign(0.9 * old + 0.1 * tf.squeeze(new)) for old, new in zip(stored, moments, strict=True)
        ]
        with tf.control_dependencies(updates):
            return tf.nn.batch_normalization(x, *moments, None, None, 1e-3)


def of_layers(**options):
    return lambda x, training, scope: tf.layers.batch_normalization(
        x, training=training, name=scope, **options
    )


def of_contrib(**options):
    return lambda x, training, scope: tf.contrib.layers.batch_norm(
        x, is_training=training, scope=scope, **options
    )


NORMS = {
    "fused": of_layers(fused=True),
    "plain": of_layers(fused=False),
    "other_axis": of_layers(axis=2),
    "in_place": of_contrib(updates_collections=None),
    "debiased": of_contrib(zero_debias_moving_mean=True, fused=False),
    "by_hand": by_hand,
}


@pytest.mark.parametrize("name", NORMS)
def test_a_frozen_batch_norm_uses_its_stored_statistics(name):
    def fn(x, training):
        return [NORMS[name](x, training, scope) for scope in ("frozen", "free")]

    model = tf1_compat.from_function(fn, keras.Input(X.shape[1:]))
    by_batch = to_numpy(model(X, training=True)[0])
    stored, before = to_numpy(model(X)[0]), values_of(model)
    assert np.abs(by_batch - stored).max() > 0.1

    model.get_layer("frozen").trainable = False
    frozen, free = map(to_numpy, model(X, training=True))
    np.testing.assert_allclose(frozen, stored, atol=1e-5)
    np.testing.assert_allclose(free, by_batch, atol=1e-5)
    assert {key.partition("/")[0] for key in changed(before, model)} == {"free"}

    model.get_layer("frozen").trainable = True
    np.testing.assert_allclose(to_numpy(model(X, training=True)[0]), by_batch, atol=1e-5)
