"""What switches a model between training and inference is found by what it does."""

import functools
import sys

import keras
import numpy as np
import pytest
from convert.graphs import normal, session_with
from helpers import to_numpy

import tf1_compat
import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

X = normal(40, 50) + 5
REFUSAL = "In inference too.*training_in_inference=True, --training-in-inference"


def from_function(fn, **options):
    return tf1_compat.from_function(fn, keras.Input((50,)), **options)


def from_session(fn, **options):
    with session_with(fn, [X]) as (session, inputs, outputs):
        return tf1_compat.from_session(session, inputs, outputs, **options)


def dropped(model):
    """The shares of units that are zero, in training and in inference."""
    return [round((to_numpy(model(X, training=mode)) == 0).mean(), 1) for mode in (True, False)]


def dropout(x, training):
    return tf.layers.dropout(x, 0.5, training=training)


def default(value, name="switch"):
    return tf.placeholder_with_default(value, [], name)


def moments_norm(x, axes=(0,)):
    mean, variance = tf.nn.moments(x, list(axes), keep_dims=True)
    return (x - mean) / tf.sqrt(variance + 1e-5)


GRAPHS = {
    "no default": lambda x: dropout(x, tf.placeholder(tf.bool)),
    "off by default": lambda x: dropout(x, default(False)),
    "on by default": lambda x: dropout(x, default(True)),
    "is_test": lambda x: dropout(x, ~tf.placeholder(tf.bool, [], "is_test")),
    "misnamed": lambda x: dropout(x, ~tf.placeholder(tf.bool, [], "training_is_over")),
    "integer": lambda x: dropout(x, tf.equal(default(0), 1)),
    "through a rate": lambda x: tf.nn.dropout(x, rate=0.5 * tf.cast(default(False), tf.float32)),
    "variable": lambda x: dropout(x, tf.Variable(False, False).value()),
    "resource variable": lambda x: dropout(x, tf.Variable(False, False, use_resource=True).value()),
    "keep probability": lambda x: tf.nn.dropout(x, default(0.5)),
    "rate": lambda x: tf.nn.dropout(x, rate=default(0.5)),
    "beside an option": lambda x: dropout(x, default(True, "option") & tf.placeholder(tf.bool, [])),
    "in a list": lambda x: dropout(x, tf.placeholder_with_default([False], [1])[0]),
    "string": lambda x: dropout(x, tf.equal(tf.placeholder(tf.string), "train")),
    "string with a default": lambda x: dropout(x, tf.not_equal("eval", default("train"))),
    "learning phase": lambda x: tf.keras.layers.Dropout(0.5)(x),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_s_switch_is_found(name):
    assert dropped(from_session(GRAPHS[name])) == [0.5, 0]


FUNCTIONS = {
    "is_train": lambda x, is_train=True: dropout(x, is_train),
    "on by default": lambda x, flag=True: dropout(x, flag),
    "off by default": lambda x, flag=False, reuse=False: dropout(x, flag),
    "None by default": lambda x, flag=None: dropout(x, bool(flag)),
    "required": lambda x, flag: dropout(x, flag),
    "deterministic": lambda x, *, deterministic=False: dropout(x, not deterministic),
    "for tf.cond": lambda x, phase: tf.cond(phase, lambda: tf.nn.dropout(x, 0.5), lambda: x),
    "mode": lambda x, mode: dropout(x, mode == "train"),
    "mode with a default": lambda x, stage="TEST": dropout(x, stage == "TRAIN"),
    "keep probability": lambda x, p=0.5: tf.nn.dropout(x, p),
    "rate": lambda x, rate=0.5: tf.nn.dropout(x, rate=rate),
    "beside an option": lambda x, training, use_dropout=True: dropout(x, training and use_dropout),
    "keyword": lambda x, **options: dropout(x, options.get("is_training", False)),
    "required keyword": lambda x, **options: dropout(x, not options["deterministic"]),
    "keyword handed on": lambda x, **options: tf.layers.dropout(x, **options),
    "placeholder": GRAPHS["off by default"],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_s_switch_is_found(name):
    assert dropped(from_function(FUNCTIONS[name])) == [0.5, 0]


def test_a_flag_that_also_says_what_is_trainable_leaves_weights_to_train():
    model = from_function(
        lambda x, trainable=True: tf.layers.batch_normalization(x, training=trainable, trainable=trainable)
    )
    assert len(model.trainable_weights) == 2
    assert [round(to_numpy(model(X, training=mode)).mean()) for mode in (False, True)] == [5, 0]


def test_an_option_that_takes_a_layer_away_is_no_flag():
    def fn(x, normalize=False):
        return tf.layers.batch_normalization(x, training=True) if normalize else x

    np.testing.assert_array_equal(to_numpy(from_function(fn)(X, training=True)), X)


@pytest.mark.parametrize(
    ("convert", "fn", "expected"),
    [
        (from_session, lambda x: tf.nn.dropout(x, default(1.0, "keep")), (pytest.raises, ValueError)),
        (from_function, lambda x, keep=1.0: tf.nn.dropout(x, keep), (pytest.warns, UserWarning)),
    ],
)
def test_a_rate_that_is_off_by_default_needs_its_value_in_training(convert, fn, expected):
    expect, kind = expected
    with expect(kind, match=r"default of 'keep' switches dropout.*'keep': \(0\.5, 1\.0\)"):
        assert dropped(convert(fn)) == [0, 0]
    assert dropped(convert(fn, feeds={"keep": (0.7, 1.0)})) == [0.3, 0]
    assert dropped(convert(fn, feeds={"keep": 1.0})) == [0, 0]
    assert dropped(convert(fn, feeds={"keep": 0.5})) == [0.5, 0.5]


def test_a_string_is_fed_as_a_string():
    fn = GRAPHS["string with a default"]
    assert dropped(from_session(fn, feeds={"switch": ("eval", "train")})) == [0, 0.5]
    assert dropped(from_session(fn, feeds={"switch": "eval"})) == [0, 0]
    with pytest.raises(ValueError, match="Pass one string"):
        from_session(fn, feeds={"switch": 1})


def test_a_feed_names_a_keyword_unless_it_names_a_placeholder():
    def with_placeholder(x, **options):
        return tf.nn.dropout(x, tf.placeholder(tf.float32, [], "keep"))

    def with_keyword(x, **options):
        return tf.nn.dropout(x, options["keep"])

    for fn in (with_placeholder, with_keyword):
        assert dropped(from_function(fn, feeds={"keep": (0.7, 1.0)})) == [0.3, 0]


def test_a_float_that_switches_batch_statistics_is_a_flag():
    model = from_session(lambda x: tf.layers.batch_normalization(x, training=default(0.0) > 0.5))
    assert [round(to_numpy(model(X, training=mode)).mean()) for mode in (False, True)] == [5, 0]


def test_a_parameter_without_a_value_is_named():
    with pytest.raises(ValueError, match="`fn` also needs 'keep_prob'"):
        from_function(lambda x, keep_prob: tf.nn.dropout(x, keep_prob))


def as_images(x):
    return tf.reshape(x, [-1, 5, 5, 2])


def recurrent_dropout(x):
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(2), state_keep_prob=0.5)
    return tf.nn.dynamic_rnn(cell, tf.reshape(x, [-1, 5, 10]), dtype=tf.float32)[0]


ALWAYS_ON = {
    "dropout": lambda x: tf.nn.dropout(x, 0.5),
    "spatial": lambda x: tf.keras.layers.SpatialDropout2D(0.5)(as_images(x), training=True),
    "alpha": lambda x: tf.keras.layers.AlphaDropout(0.5)(x, training=True),
    "gaussian": lambda x: tf.keras.layers.GaussianDropout(0.5)(x, training=True),
    "by hand": lambda x: tf.where(tf.random_uniform(tf.shape(x)) < 0.5, x, tf.zeros_like(x)),
    "recurrent": recurrent_dropout,
    "fused norm": lambda x: tf.layers.batch_normalization(as_images(x), training=True),
    "norm": lambda x: tf.layers.batch_normalization(x, training=True),
    "moments": moments_norm,
    "mean square": lambda x: x * tf.rsqrt(tf.reduce_mean(x * x, 0) - tf.reduce_mean(x, 0) ** 2),
    "time-major norm": lambda x: moments_norm(tf.transpose(x), [1]),
}


@pytest.mark.parametrize("name", ALWAYS_ON)
def test_training_ops_in_inference_are_refused(name):
    with pytest.raises(ValueError, match=REFUSAL):
        from_function(ALWAYS_ON[name])


def test_the_user_s_word_keeps_them():
    with pytest.raises(ValueError, match=REFUSAL):
        from_function(functools.partial(dropout, training=True))
    assert dropped(from_function(ALWAYS_ON["dropout"], training_in_inference=True)) == [0.5, 0.5]
    assert dropped(from_session(GRAPHS["on by default"], training_in_inference=True)) == [0.5, 0.5]
    assert dropped(from_session(GRAPHS["off by default"], feeds={"switch": True})) == [0.5, 0.5]


def test_a_feed_is_no_word_for_what_it_does_not_switch():
    with pytest.raises(ValueError, match="uses the batch's statistics"):
        from_session(lambda x: moments_norm(tf.nn.dropout(x, default(1.0))), feeds={"switch": 0.5})


def minibatch_deviation(x):
    deviation = tf.reduce_mean(tf.sqrt(tf.nn.moments(x, [0])[1]))
    return tf.concat([x, tf.fill([tf.shape(x)[0], 1], deviation)], 1)


HARMLESS = {
    "instance norm": lambda x: moments_norm(as_images(x), [1, 2]),
    "layer norm": lambda x: tf.keras.layers.LayerNormalization()(x),
    "time-major instance norm": lambda x: moments_norm(tf.transpose(x), [0]),
    "each example": lambda x: tf.map_fn(moments_norm, x),
    "weight norm": lambda x: x @ moments_norm(tf.get_variable("kernel", [50, 2])),
    "minibatch deviation": minibatch_deviation,
    "VAE": lambda x: x + tf.exp(x) * tf.random_normal(tf.shape(x)),
    "sampled units": lambda x: x * tf.cast(tf.random_uniform(tf.shape(x)) < tf.sigmoid(x), tf.float32),
    "epsilon-greedy": lambda x: tf.where(tf.random_uniform([]) < 0.1, tf.random_uniform(tf.shape(x)), x),
    "an option for more outputs": lambda x, more=False: (x, dropout(x, True)) if more else 2 * x,
    "an option that exits": lambda x, debug=False: sys.exit(1) if debug else 2 * x,
    "dropout that keeps all": lambda x: tf.nn.dropout(x, tf.constant(1.0) + 0),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_other_norms_and_other_noise_need_no_word(name):
    assert np.isfinite(to_numpy(from_function(HARMLESS[name])(X))).all()
