"""`layers=` and `exclude=` reach a layer wherever it lies."""

import re

import keras
import numpy as np
import pytest
from keras import layers

import keras_initkit as initkit

pytestmark = pytest.mark.backends("tensorflow", "torch")  # Picking is the same on every backend.

X = np.random.default_rng(0).standard_normal((32, 4, 6), "float32")


def nested():
    """A model, and the layers deep inside it by name."""
    inside = {
        "deep": layers.Dense(6, name="deep"),
        "timed": layers.Dense(6, name="timed"),
        "wrapped": layers.Dense(6, name="wrapped"),
        "upper_cell": layers.GRUCell(6, name="upper_cell"),
        "backward": layers.LSTM(3, go_backwards=True, name="backward"),
    }
    block = keras.Sequential(
        [layers.Dense(6), keras.Sequential([inside["deep"]], name="inner")], name="block"
    )
    body = [
        block,
        layers.TimeDistributed(inside["timed"]),
        initkit.layers.WeightNormalization(inside["wrapped"]),
        layers.RNN([layers.GRUCell(6), inside["upper_cell"]], return_sequences=True),
        layers.Bidirectional(layers.LSTM(3), backward_layer=inside["backward"]),
        layers.Dense(2),
    ]
    return keras.Sequential([keras.Input((4, 6)), *body]), inside


def changed_kernels(model, **options):
    kernels = [weight for weight in model.weights if weight.ndim > 1 and weight.name != "bias"]
    before = [np.array(keras.ops.convert_to_numpy(kernel)) for kernel in kernels]
    report = initkit.initialize(model, X, **options)
    pairs = zip(kernels, before, strict=True)
    return {id(k) for k, old in pairs if not np.array_equal(keras.ops.convert_to_numpy(k), old)}, report


def kernels(layer):
    return {id(weight) for weight in layer.weights if weight.ndim > 1 and weight.name != "bias"}


@pytest.mark.parametrize("name", ["deep", "timed", "wrapped", "upper_cell", "backward"])
def test_a_nested_layer_is_picked_or_excluded(name):
    model, inside = nested()
    assert changed_kernels(model, layers=name)[0] == kernels(inside[name])
    changed, report = changed_kernels(model, exclude=inside[name])
    assert changed == kernels(model) - kernels(inside[name])
    assert list(report.left_alone.values()).count("in `exclude`") == len(inside[name].weights)


@pytest.mark.parametrize("exclude", ["block/inner", "*/deep", re.compile("inner/"), ["inner"]])
def test_exclude_overrules_layers(exclude):
    model, inside = nested()
    changed, _ = changed_kernels(model, layers="block", exclude=exclude)
    assert changed == kernels(model.get_layer("block")) - kernels(inside["deep"])


def test_a_shared_layer_belongs_to_each_block_that_holds_it():
    shared = layers.Dense(6)
    first, second = (keras.Sequential([layers.Dense(6), shared], name=name) for name in ("first", "second"))
    model = keras.Sequential([keras.Input((4, 6)), first, second])
    assert changed_kernels(model, layers="second")[0] == kernels(second)
    for exclude in ("second", "second/*"):
        assert changed_kernels(model, exclude=exclude)[0] == kernels(first) - kernels(shared)


def test_a_base_model_stands_for_its_layers_in_a_model_built_on_its_output():
    inputs, head = keras.Input((4, 6)), layers.Dense(2)
    base = keras.Model(inputs, layers.Dense(6)(layers.Dense(6)(inputs)))
    assert changed_kernels(keras.Model(inputs, head(base.output)), exclude=base)[0] == kernels(head)


@pytest.mark.parametrize("exclude", ["absent", ["deep", "absent"], layers.Conv2D])
def test_an_exclusion_that_picks_nothing_is_an_error(exclude):
    with pytest.raises(ValueError, match=r"`exclude`: .*It picks no layer"):
        initkit.initialize(nested()[0], X, exclude=exclude)


@pytest.mark.backends("tensorflow")
def test_a_scope_of_a_converted_model_brings_the_scopes_inside_it():
    import tf1_compat
    import tf1_compat.v1 as tf

    def network(x):
        with tf.variable_scope("trunk"):
            x = tf.layers.dense(tf.layers.dense(x, 6), 6)
        return tf.layers.dense(x, 2, name="head")

    model = tf1_compat.from_function(network, keras.Input((4, 6)))
    assert changed_kernels(model, exclude="trunk")[0] == kernels(model.get_layer("head"))
